// What stands at the top of an experiment's page when something needs attention.

import { counted } from "../lib/format.js";
import { inOwnWords } from "../lib/messages.js";
import { standbyArm } from "../lib/serving.js";
import { named, notice } from "./parts.js";

const WARNINGS = {
  late_rewards: "Many rewards come too late.",
  no_rewards: "No reward has arrived.",
  rewards_stopped: "Rewards have stopped.",
  only_successes: "Only successes are posted.",
  poor_policy_fit: "The policy is a poor fit.",
  many_choice_sets: "The arms on offer vary too much.",
};

export function notices(experiment, report) {
  const behind = report?.events_behind;
  const served = standbyArm(experiment);
  return [
    experiment.degraded &&
      notice("failure", "Redis is away.", "Visitors still get an arm, but nothing is counted."),
    behind > 0 &&
      notice("info", "The log is catching up.", `It lacks ${counted(behind, "event")}.`),
    experiment.status === "paused" &&
      served &&
      notice("info", "Paused.", "Everyone gets ", named(served.name), ", and nothing is counted."),
    !served &&
      notice(
        "failure",
        "No arm is active.",
        "Requests for a decision are refused. Resume or add an arm.",
      ),
    report?.warnings.map(({ code, message }) =>
      notice("warning", WARNINGS[code] ?? "Check the setup.", inOwnWords(message)),
    ),
  ];
}
