// Keeps two people from overwriting each other: a change names the version that its author saw.

import { call, pageQuery, pathOf } from "./api.js";
import { labelOf } from "./words.js";

const CHANGES_TOLD = 5;
const list = new Intl.ListFormat("en");

let shown;

export function setShownExperiment(experiment) {
  shown = experiment;
}

/**
 * A `call` whose changes to the experiment on screen hold only for the version that is shown now,
 * and then for the versions that they make. Otherwise it throws an Error that tells what someone
 * else has changed. Since the user has then been told, the next try holds for that version.
 */
export function guardedCall() {
  if (!shown) return call;
  const { name } = shown;
  let { version } = shown;
  return async (method, path, options) => {
    const isGuarded = `${path}/`.startsWith(`${pathOf(name)}/`);
    if (!isGuarded) return call(method, path, options);
    try {
      const answer = await call(method, path, { ...options, ifMatch: `"${version}"` });
      version = answer?.version ?? version;
      return answer;
    } catch (error) {
      if (error.code !== "precondition_failed") throw error;
      const missed = await changesSince(name, version, options.signal);
      version = missed[0]?.version ?? version;
      throw Object.assign(error, { message: conflictMessage(missed), tone: "warning" });
    }
  };
}

/** Newest first. None where they cannot be read. */
const changesSince = (name, version, signal) =>
  call("GET", `${pathOf(name, "changes")}?${pageQuery(CHANGES_TOLD)}`, { signal }).then(
    ({ items }) => items.filter((change) => change.version > version),
    () => [],
  );

function conflictMessage(missed) {
  const inOrder = (values) => list.format(new Set(values.toReversed()));
  const who = inOrder(missed.map(({ actor }) => (actor ? `“${actor}”` : "someone else")));
  const more = missed.length === CHANGES_TOLD ? ", and maybe more" : "";
  const what = missed.length ? `${who} ${inOrder(missed.map(deed))}${more}` : "someone changed it";
  return `Not saved: since you opened this, ${what}. Check that, and try again if you still want to.`;
}

function deed({ kind, details }) {
  if (kind === "arm_added") return `added the arm “${details.name}”`;
  if (kind === "arm_changed") return `changed the arm “${details.name}”`;
  if (kind !== "changed") return `${kind} the experiment`;
  if (details.winner) return `concluded the experiment with “${details.winner}”`;
  const fields = Object.keys(details).map((field) => labelOf(field).toLowerCase());
  return `changed the ${list.format(fields)}`;
}
