// Which arms an experiment serves, by the service's own rules.

export const activeArms = ({ arms }) => arms.filter((arm) => arm.status === "active");

/** What everyone gets while it is paused or concluded. Undefined with no active arm. */
export function standbyArm(experiment) {
  const active = activeArms(experiment);
  const wanted = experiment.winner ?? experiment.default_arm;
  return active.find((arm) => arm.name === wanted) ?? active[0];
}
