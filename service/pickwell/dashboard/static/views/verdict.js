// The top of an experiment's page: where it stands, what to do next, and the three answers.

import { changeButton } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { breachesOf, decisiveFeatures, mayStop } from "../lib/figures.js";
import { counted } from "../lib/format.js";
import { hasRunOut, standbyArm, standbyArms, whyNotStandby } from "../lib/serving.js";
import { beatenArms, retireBeatenArms } from "../forms/arm-status.js";
import { conclude } from "../forms/lifecycle.js";
import { switchToProve } from "../forms/prove.js";
import { answers } from "./answers.js";
import { certainty, obstacle } from "./certainty.js";
import { allNamed, named } from "./parts.js";

const CURED_BY_PROVE = ["too_close", "needs_traffic", "not_comparable", "too_few_rewards"];

/** The verdict's `headline` and its `tone`. */
export function outlook(experiment, report) {
  const { verdict, decisions } = report;
  const { winner, leader, reason } = verdict;
  const says = (tone, ...headline) => ({ tone, headline });
  if (experiment.winner) {
    const served = standbyArm(experiment);
    return served ? says("done", "Everyone gets ", named(served.name)) : says("idle", "It is over");
  }
  if (hasRunOut(experiment)) {
    return leader
      ? says("done", named(leader), winner ? " was the winner" : " led at the end")
      : says("idle", "It is over");
  }
  const features = decisiveFeatures(report);
  if (features.length) return says("won", "The best arm depends on ", allNamed(features));
  const breaches = breachesOf(report, leader);
  if (breaches.length) {
    return says("warning", named(leader), " leads, but is worse on ", allNamed(breaches));
  }
  if (winner) return says("won", named(winner), " is the winner");
  if (verdict.safe_to_conclude) return says("won", named(leader), " is a safe bet");
  if (reason === "no_real_difference") return says("open", "The best arms are about equal");
  if (leader) return says("open", named(leader), " leads so far");
  if (reason === "one_arm") return says("idle", "There is nothing to compare");
  return says("idle", decisions ? "Waiting for rewards" : "Waiting for the first visitor");
}

export function verdictCard(experiment, report, mayManage) {
  const { tone, headline } = outlook(experiment, report);
  const isOpen = !experiment.winner && !hasRunOut(experiment);
  const steps = mayManage && isOpen ? nextSteps(experiment, report) : [];
  return h(
    "section.card.verdict",
    { class: tone, "aria-label": "Verdict" },
    h(
      "header",
      h("span.mark"),
      h("div", h("h2", { "aria-live": "polite" }, headline), h("p", summary(experiment, report))),
      steps.length > 0 && h("div.buttons", { role: "group", "aria-label": "Next steps" }, steps),
    ),
    report.decisions > 0 && [answers(experiment, report), certainty(experiment, report, mayManage)],
  );
}

function summary(experiment, report) {
  const { verdict, decisions } = report;
  const { winner, status, arms } = experiment;
  if (winner && winner !== standbyArm(experiment)?.name) {
    const why = whyNotStandby(arms.find((arm) => arm.name === winner));
    return ["The experiment is concluded with ", named(winner), `, which ${why}.`];
  }
  if (winner) {
    const isSafe = verdict.safe_to_conclude && verdict.leader === winner;
    const unproven = isSafe ? "a safe bet, though not proven" : "not proven";
    const backing = verdict.winner === winner ? "proven" : unproven;
    return `The experiment is concluded, and counts no new decisions. This choice is ${backing}.`;
  }
  if (hasRunOut(experiment)) {
    return "Every active arm has ended or reached its cap. To go on, move an end or raise a cap.";
  }
  if (breachesOf(report, verdict.leader).length) {
    return "Pickwell learns from the reward alone. Weigh the metrics below before you conclude.";
  }
  if (mayStop({ verdict }) && !canServeLeader(experiment, verdict)) {
    return "To keep only this arm, pause the others. Concluding counts nothing, so it keeps no cap.";
  }
  if (verdict.winner) return "It has beaten every other arm on offer, so you can conclude.";
  if (verdict.safe_to_conclude) {
    return "You can conclude. Another arm could still be better, but likely not by much.";
  }
  if (status === "paused") return "It counts no visitors until you resume it.";
  if (verdict.reason === "depends_on_visitor") {
    return "Each visitor mostly gets the arm that is best for those like them. Keep it running.";
  }
  if (verdict.reason === "still_counting") return `${verdict.message} ${verdict.advice}`;
  if (verdict.reason === "no_data" && !decisions) {
    return "Paste the code below into your app. This page fills in as decisions arrive.";
  }
  return [obstacle(verdict), CURED_BY_PROVE.includes(verdict.reason) && " Keep it running."];
}

const canServeLeader = (experiment, { leader }) =>
  standbyArms(experiment).some((arm) => arm.name === leader);

function nextSteps(experiment, report) {
  const step = (selector, key, label, open) =>
    changeButton(selector, label, () => open(experiment, report), { key });
  const { winner, leader, reason } = report.verdict;
  const mayConclude = mayStop(report) && !breachesOf(report, leader).length;
  const beaten = winner ? 0 : beatenArms(experiment, report).length;
  const mayProve =
    experiment.status === "active" &&
    experiment.policy.type !== "prove" &&
    !experiment.features.length &&
    CURED_BY_PROVE.includes(reason);
  return [
    mayProve && step("button", "prove", "Get proof sooner", switchToProve),
    beaten && step("button", "retire", `Retire ${counted(beaten, "beaten arm")}`, retireBeatenArms),
    mayConclude &&
      canServeLeader(experiment, report.verdict) &&
      step("button.primary", "conclude", "Serve it to everyone", conclude),
  ].filter(Boolean);
}
