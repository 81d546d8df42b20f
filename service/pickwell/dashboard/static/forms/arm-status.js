// Pausing, retiring and bringing back arms.

import { changeAtOnce } from "../lib/changes.js";
import { openChangeDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { activeArms, servesNothing, standbyArm } from "../lib/serving.js";
import { named, notice } from "../views/parts.js";
import { armPath } from "./arms.js";
import { tick } from "./fields.js";

const settingStatus = (experiment, arm, status) => async (send) => {
  await send("PATCH", armPath(experiment, arm), { status });
  return `${arm.name} is ${status}.`;
};

/** What else follows when these arms are no longer served, or null. */
function warningOnLosing(experiment, lost) {
  const left = { ...experiment, arms: experiment.arms.filter((arm) => !lost.includes(arm)) };
  if (servesNothing(left) && !servesNothing(experiment)) {
    return notice(
      "failure",
      `This is the last ${activeArms(left).length ? "arm on offer" : "active arm"}.`,
      "Your app's requests for a decision will be refused until there is another.",
    );
  }
  const [before, after] = [standbyArm(experiment), standbyArm(left)];
  if (before === after || !after) return null;
  const isInUse = experiment.status === "paused" || before.name === experiment.default_arm;
  if (!isInUse) return null;
  return notice(
    "warning",
    "The default arm changes.",
    ["While the experiment is paused, everyone will get ", named(after.name)],
    [" instead of ", named(before.name), "."],
  );
}

export const activateArm = (experiment, arm) =>
  changeAtOnce(settingStatus(experiment, arm, "active"));

export function pauseArm(experiment, arm) {
  const change = settingStatus(experiment, arm, "paused");
  const warning = warningOnLosing(experiment, [arm]);
  if (!warning) return changeAtOnce(change);
  const title = ["Pause ", named(arm.name), "?"];
  return openChangeDialog({ title, action: "Pause", fields: () => warning, change });
}

export const retireArm = (experiment, arm) =>
  openChangeDialog({
    title: ["Retire ", named(arm.name), "?"],
    action: "Retire",
    fields: () => [
      h("p", "It is no longer served. Its results stay in the report, and you can restore it."),
      arm.name === experiment.control &&
        h("p", "It is the control, so the gain over it cannot be measured from here on."),
      warningOnLosing(experiment, [arm]),
    ],
    change: settingStatus(experiment, arm, "retired"),
  });

/** The control is left out: it is kept for comparison, however badly it does. */
export function beatenArms(experiment, report) {
  const beaten = new Set(report.arms.filter((arm) => arm.beaten).map((arm) => arm.name));
  return activeArms(experiment).filter(({ name }) => beaten.has(name) && name !== experiment.control);
}

export function retireBeatenArms(experiment, report) {
  const beaten = beatenArms(experiment, report);
  const ticked = (values) => beaten.filter((_, place) => values[`arm-${place}`]);
  openChangeDialog({
    title: "Retire the beaten arms?",
    action: "Retire",
    fields: (values) => [
      h(
        "p",
        "Another arm is proven better than each of these, so their traffic is better spent on the ",
        "rest. Their results stay in the report, and you can restore them.",
      ),
      h(
        "fieldset",
        { "aria-label": "Arms to retire" },
        beaten.map((arm, place) => tick(`arm-${place}`, named(arm.name), { checked: true })),
      ),
      warningOnLosing(experiment, ticked(values)),
    ],
    async change(send, values) {
      for (const arm of ticked(values)) await settingStatus(experiment, arm, "retired")(send);
      return `Retired ${counted(ticked(values).length, "arm")}.`;
    },
  });
}
