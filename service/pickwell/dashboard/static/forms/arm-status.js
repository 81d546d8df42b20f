// Pausing, retiring and bringing back arms.

import { changeAtOnce } from "../lib/changes.js";
import { openChangeDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { standbyArm } from "../lib/serving.js";
import { named, notice } from "../views/parts.js";
import { armPath } from "./arms.js";

const settingStatus = (experiment, arm, status) => async (send) => {
  await send("PATCH", armPath(experiment, arm), { status });
  return `${arm.name} is ${status}.`;
};

/** What else follows when these arms are no longer served, or null. */
export function warningOnLosing(experiment, lost) {
  const before = standbyArm(experiment);
  const after = standbyArm({
    ...experiment,
    arms: experiment.arms.filter((arm) => !lost.includes(arm)),
  });
  if (before === after) return null;
  if (!after) {
    return notice(
      "failure",
      "This is the last active arm.",
      "Your app's requests for a decision will be refused until an arm is active again.",
    );
  }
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
      warningOnLosing(experiment, [arm]),
    ],
    change: settingStatus(experiment, arm, "retired"),
  });
