// The three questions that an experiment's owner comes with. Ranges here are the likely ones.

import { h } from "../lib/dom.js";
import { couldBeLuck, decisiveFeatures, likelyRange, mainGain } from "../lib/figures.js";
import {
  chance,
  counted,
  duration,
  estimated,
  exactPercent,
  isClickRange,
  NONE,
  roughly,
  share,
  signed,
  signedRange,
  unitsOf,
} from "../lib/format.js";
import { inOwnWords } from "../lib/messages.js";
import { hasRunOut } from "../lib/serving.js";
import { colourOf, named, swatch } from "./parts.js";

const LEAST_SECONDS_FOR_A_PACE = 30;

export const answers = (experiment, report) =>
  h(
    "dl.answers",
    answer("What has this earned?", ...earnings(experiment, report)),
    answer(
      hasRunOut(experiment) ? "Which arm did best?" : "Which arm should I keep?",
      ...armToKeep(experiment, report),
    ),
    answer("Can I stop?", ...stopping(experiment, report)),
  );

const answer = (question, figure, detail) =>
  h("div", h("dt", question), h("dd.figure", figure), h("dd.hint", detail));

function earnings(experiment, report) {
  const gain = mainGain(experiment, report);
  const { estimate, control } = gain;
  if (estimate == null) return [NONE, inOwnWords(gain.reason)];
  const total = report.total_reward;
  // As a share of what the alternative would have earned, which a sum of some outcomes cannot tell.
  const lift = experiment.missing_reward === "zero" && total > estimate ? estimate / (total - estimate) : 0;
  const noun = isClickRange(experiment.reward_range) ? "rewards" : "reward";
  const likely = likelyRange(gain);
  const decisions = counted(report.decisions, "decision");
  return [
    [
      signed(estimate, estimated),
      h("small", estimate < 0 ? " " : " extra ", noun),
      couldBeLuck(gain) && h("span.badge", "could be luck"),
      gain.likely_low > 0 && lift >= 0.01 && h("span.badge.active", signed(lift, share)),
    ],
    [
      likely ? `Likely ${signedRange(...likely)}, compared with ` : "Compared with ",
      control
        ? ["showing ", named(control), ` in the same ${decisions}.`]
        : `an even split of the same ${decisions}.`,
    ],
  ];
}

function armToKeep(experiment, report) {
  const { leader, winner, probability_best: best } = report.verdict;
  if (decisiveFeatures(report).length) return ["More than one", inOwnWords(report.verdict.message)];
  if (!leader) return ["None yet", "It takes two arms on offer and some rewards to tell."];
  const { meanName, mean } = unitsOf(experiment);
  const { estimate } = report.arms.find((arm) => arm.name === leader);
  return [
    [swatch(colourOf(report, leader)), named(leader)],
    [
      `${meanName} ${mean(estimate)}. `,
      winner ? "It is proven the best." : `Its chance of being the best is ${chance(best)}.`,
    ],
  ];
}

function stopping(experiment, report) {
  const { winner, safe_to_conclude: isSafe, decisions_needed: needed, advice } = report.verdict;
  if (experiment.winner) return ["Stopped", "Reopen the experiment to go on learning."];
  if (hasRunOut(experiment)) return ["It is over", "No more decisions can come."];
  if (decisiveFeatures(report).length) return ["Better not", inOwnWords(advice)];
  if (winner) {
    return [
      ["Yes", h("span.badge.active", "proven")],
      "The lead is too large to be luck, however often you have looked.",
    ];
  }
  const loss = lossOfStopping(report);
  const cost = [
    `Stopping now gives up ${share(loss, 2)} of the reward on average, `,
    `and your tolerance is ${exactPercent(experiment.tolerance)}.`,
  ];
  if (isSafe) {
    return [["Yes", h("span.badge.concluded", "a bet, not proof")], loss ? cost : inOwnWords(advice)];
  }
  // Where the cost is not what stands in the way, the report says what is.
  const isTooCostly = needed && loss > experiment.tolerance;
  const obstacle = inOwnWords(advice.replace(/^Not yet: /, ""));
  return ["Not yet", isTooCostly ? [forecast(experiment, report), cost] : obstacle];
}

/** As a share of the leader's mean, which is never nothing. Null unless that mean is positive. */
function lossOfStopping({ verdict, arms }) {
  const mean = arms.find((arm) => arm.name === verdict.leader)?.estimate;
  return mean > 0 ? Math.max(verdict.expected_loss.value / mean, Number.EPSILON) : null;
}

function forecast({ status }, { verdict, decisions, start, as_of: now }) {
  const seconds = (Date.parse(now) - Date.parse(start)) / 1000;
  const wait = (seconds * verdict.decisions_needed) / decisions;
  const hasPace = status === "active" && seconds >= LEAST_SECONDS_FOR_A_PACE;
  return [
    `It takes roughly ${roughly(verdict.decisions_needed)} more decisions`,
    hasPace ? `, or ${duration(wait)} at the pace so far. ` : ". ",
  ];
}
