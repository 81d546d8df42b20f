// What an owner came for: which arm is winning, whether to stop, and what it has earned.

import { h } from "../lib/dom.js";
import { amount, chance, counted, estimated, NONE, share, signed, unitsOf } from "../lib/format.js";
import { inOwnWords } from "../lib/messages.js";
import { lacksFloors, setFloors } from "../forms/floors.js";
import { conclude } from "../forms/lifecycle.js";
import { colourOf, named, swatch } from "./parts.js";

const CURED_BY_FLOORS = ["needs_traffic", "not_comparable", "too_few_rewards"];
const SEEMS_SURE = 0.95;

// The report's messages name fields of the API. These speak of what the page offers.
const OBSTACLES = {
  too_close: (leader, rival) => [
    [leader, " leads, but ", rival, " could still be better. "],
    "Keep running.",
  ],
  needs_traffic: (leader, rival) => [
    [leader, " leads, but ", rival, " gets too little traffic to be ruled out soon. "],
    "That costs you little. Leave it running, or set traffic floors if you need proof.",
  ],
  not_comparable: (leader, rival) => [
    [leader, " and ", rival, " have not yet been served side by side. "],
    "Keep running, or set traffic floors.",
  ],
  too_few_rewards: () => [
    "An arm has had too few rewards to show how large they can be. ",
    "Keep running, or give it a traffic floor.",
  ],
  lead_changed: (leader, rival) => [
    [leader, " and ", rival, " have each been ahead at different times. "],
    "If tastes change, set a half-life in the settings. For a fresh comparison, reset.",
  ],
};

/** The verdict's `headline`, its `tone`, and the answer to "can I `stop`?". */
export function outlook(experiment, { verdict, decisions }) {
  const { winner, leader, reason } = verdict;
  const says = (tone, stop, ...headline) => ({ tone, stop, headline });
  if (experiment.winner) return says("done", "Stopped", "Everyone gets ", named(experiment.winner));
  if (winner) return says("won", "Yes", named(winner), " is the winner");
  if (reason === "no_real_difference") return says("won", "Yes", "The best arms are about equal");
  if (leader) return says("open", "Not yet", named(leader), " leads, but it is not proven");
  if (reason === "one_arm") return says("idle", "Not yet", "There is nothing to compare");
  return says(
    "idle",
    "Not yet",
    decisions ? "Waiting for rewards" : "Waiting for the first visitor",
  );
}

export function verdictCard(experiment, report, mayManage) {
  const { tone, headline, stop } = outlook(experiment, report);
  // The advice below names the leader already.
  const title = tone === "open" ? "No proven winner yet" : headline;
  return h(
    "section.card.verdict",
    { class: tone, "aria-label": "Verdict" },
    h(
      "header",
      h("span.mark"),
      h("div", h("h2", { "aria-live": "polite" }, title), h("p", advice(experiment, report))),
      mayManage && nextStep(experiment, report, tone),
    ),
    report.decisions > 0 &&
      h(
        "dl.answers",
        answer("Which arm is winning?", ...leading(experiment, report)),
        answer("Can I stop?", stop, costOfStopping(experiment, report)),
        answer("What has it earned?", ...earnings(experiment, report)),
      ),
  );
}

function nextStep(experiment, report, tone) {
  const { winner, reason } = report.verdict;
  if (tone === "won") {
    const onclick = () => conclude(experiment, report);
    return h("button.primary", { onclick }, winner ? "Serve it to everyone" : "Settle on one");
  }
  const floorsHelp = tone === "open" && CURED_BY_FLOORS.includes(reason) && lacksFloors(experiment);
  return floorsHelp && h("button", { onclick: () => setFloors(experiment) }, "Set traffic floors");
}

const answer = (question, figure, detail) =>
  h("div", h("dt", question), h("dd.figure", figure), h("dd.hint", detail));

function advice({ winner, status }, { verdict, decisions }) {
  if (winner) {
    const backing =
      verdict.winner === winner ? "The evidence backs" : "The evidence does not prove";
    return `The experiment is concluded, and counts no new decisions. ${backing} this choice.`;
  }
  if (verdict.winner) return "It has beaten every other active arm, so you can conclude.";
  if (status === "paused") return "It counts no visitors until you resume it.";
  if (verdict.reason === "no_data" && !decisions) {
    return "Paste the code below into your app. This page fills in as decisions arrive.";
  }
  const explain = OBSTACLES[verdict.reason];
  return explain ? explain(named(verdict.leader), named(verdict.rival)) : inOwnWords(verdict.message);
}

function leading(experiment, report) {
  const { leader, probability_best: best } = report.verdict;
  if (!leader) return ["None yet", "It takes two active arms and some rewards to tell."];
  const { meanName, mean } = unitsOf(experiment);
  const { estimate } = report.arms.find((arm) => arm.name === leader);
  return [
    [swatch(colourOf(report, leader)), named(leader)],
    `${meanName} ${mean(estimate)}. Its chance of being the best is ${chance(best)}.`,
  ];
}

function costOfStopping(experiment, { verdict, arms }) {
  if (experiment.winner) return "Reopen the experiment to go on learning.";
  if (verdict.winner) return "The lead is too large to be luck, however often you have looked.";
  const loss = verdict.expected_loss.value;
  if (loss == null) return "There is nothing to go by.";
  const { estimate } = arms.find((arm) => arm.name === verdict.leader);
  const cost =
    estimate > 0
      ? `${share(Math.max(loss / (estimate + loss), Number.MIN_VALUE))} of the reward`
      : `${amount(loss)} a decision`;
  const seemsProven =
    verdict.probability_best >= SEEMS_SURE && verdict.reason !== "no_real_difference";
  return [
    seemsProven && "A high chance is not yet proof. ",
    `If you settle on the leader now, expect to give up ${cost}.`,
  ];
}

export const couldBeLuck = ({ estimate, low, high }) => estimate !== 0 && !(low > 0 || high < 0);

/** The gain as a share of what an even split would have earned, where that is sound. */
function lift(experiment, { gain_over_even_split: { estimate }, total_reward: total }) {
  const isSound =
    experiment.missing_reward === "zero" && estimate != null && total > Math.max(estimate, 0);
  return isSound ? estimate / (total - estimate) : null;
}

function earnings(experiment, report) {
  const { estimate, low, high, reason } = report.gain_over_even_split;
  if (estimate == null) return [NONE, inOwnWords(reason)];
  const total = estimated;
  const more = lift(experiment, report);
  const range =
    low == null || high == null
      ? "It is too early to give a range."
      : `95% range: ${signed(low, total)} to ${signed(high, total)}.`;
  const noun = experiment.reward_range?.[1] === 1 ? "rewards" : "reward";
  return [
    [
      signed(estimate, total),
      h("small", estimate < 0 ? " " : " extra ", noun),
      couldBeLuck(report.gain_over_even_split) && h("span.badge", "could be luck"),
      low > 0 && more >= 0.01 && h("span.badge.active", signed(more, share)),
    ],
    `Compared with an even split of the same ${counted(report.decisions, "decision")}. ${range}`,
  ];
}
