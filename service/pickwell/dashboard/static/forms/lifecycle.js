// Pausing, concluding, resetting and deleting an experiment.

import { get, pathOf } from "../lib/api.js";
import { changeAtOnce } from "../lib/changes.js";
import { openChangeDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { listAddress } from "../lib/list-place.js";
import { activeArms, standbyArm } from "../lib/serving.js";
import { named, notice } from "../views/parts.js";
import { changed, select } from "./fields.js";
import { silenceField, silenceOf } from "./options.js";

export const setStatus = ({ name }, status) =>
  changeAtOnce(async (send) => {
    const served = standbyArm(await send("PATCH", pathOf(name), { status }));
    if (!served) return `${name} has no active arm, so its requests are refused.`;
    return status === "active"
      ? `${name} is running, and shares its traffic among the arms again.`
      : `${name} is paused. Everyone gets ${served.name}.`;
  });

/** How far the evidence backs this choice, where that is short of proof. */
function caution(arm, { winner, leader, safe_to_conclude: isSafe }) {
  if (arm === winner) return null;
  return isSafe && arm === leader
    ? notice("info", "This is a bet, not a proof.", "Such bets cost little on average.")
    : notice("warning", "This arm is not proven best.", "Another arm could earn more.");
}

export function conclude(experiment, report) {
  const verdict = report?.verdict ?? {};
  const options = activeArms(experiment).map((arm) => [arm.name, arm.name]);
  openChangeDialog({
    title: "Conclude the experiment",
    action: "Conclude",
    fields: (values) => [
      h("p", "Everyone then gets one arm, with no change to your app. You can reopen it later."),
      select("winner", "Arm to serve", { options, value: verdict.leader }),
      caution(values.winner, verdict),
    ],
    async change(send, values) {
      await send("PATCH", pathOf(experiment.name), values);
      return `Concluded. Everyone gets ${values.winner}.`;
    },
  });
}

function effectsOfReset({ status, winner, sticky }) {
  return [
    h(
      "p",
      "Pickwell forgets what it has learned, and refuses rewards for earlier decisions.",
      sticky && " Returning visitors may get another arm.",
      status === "paused" && " The experiment stays paused.",
    ),
    h("p", "The arms, the settings and the log stay. This cannot be undone."),
    status === "concluded" &&
      notice(
        "warning",
        "This also reopens the experiment.",
        ["Everyone gets ", named(winner), " now. "],
        "After a reset, the traffic is shared among all active arms again.",
      ),
  ];
}

export const resetExperiment = (experiment) =>
  openChangeDialog({
    title: ["Reset ", named(experiment.name), "?"],
    action: experiment.status === "concluded" ? "Reset and reopen" : "Reset",
    danger: true,
    fields: () => [effectsOfReset(experiment), silenceField(experiment)],
    async change(send, values, { first, signal }) {
      const { status } = await get(pathOf(experiment.name), { signal });
      if (status === "concluded" && experiment.status !== status) {
        throw new Error("It has just been concluded, and a reset would reopen it. Look again.");
      }
      const edits = changed(silenceOf(first), silenceOf(values)) ?? {};
      await send("POST", pathOf(experiment.name, "reset"), edits);
      return `Learning starts afresh${status === "concluded" ? ", and it is running again" : ""}.`;
    },
  });

export const deleteExperiment = ({ name, status }) =>
  openChangeDialog({
    title: ["Delete ", named(name), "?"],
    action: "Delete",
    danger: true,
    fields: () => [
      h(
        "p",
        "Your app's requests for it will be refused.",
        status !== "concluded" && " To stop safely, conclude it instead.",
      ),
      h("p", "The log stays, but this cannot be undone."),
    ],
    async change(send) {
      await send("DELETE", pathOf(name));
      location.hash = listAddress();
      return `${name} is deleted.`;
    },
  });
