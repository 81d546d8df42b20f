// One step below the answers: what is proven, and each figure's two ranges side by side.

import { changeButton } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { guaranteedRange, likelyRange } from "../lib/figures.js";
import { estimated, NONE, range, signed, signedRange, unitsOf } from "../lib/format.js";
import { inOwnWords } from "../lib/messages.js";
import { lacksFloors, setFloors } from "../forms/floors.js";
import { named } from "./parts.js";

const CURED_BY_TRAFFIC = ["needs_traffic", "not_comparable", "too_few_rewards"];
const RANGES = [
  ["Likely range", likelyRange],
  ["Guaranteed range", guaranteedRange],
];

// The report's messages tell a programmer what to send. These leave that to the page's buttons.
const OBSTACLES = {
  too_close: (leader, rival) => [rival, " could still be better than ", leader, "."],
  needs_traffic: (_, rival) => [rival, " gets too little traffic to be ruled out soon."],
  not_comparable: (leader, rival) => [leader, " and ", rival, " have not been served side by side."],
  too_few_rewards: () => "An arm has had too few rewards to show how large they can be.",
  lead_changed: (leader, rival) => [
    [leader, " and ", rival, " have each been ahead at different times. "],
    "If tastes change, set a half-life in the settings. For a fresh comparison, reset.",
  ],
};

/** Why no winner is proven. */
export const obstacle = ({ reason, leader, rival, message }) =>
  OBSTACLES[reason]?.(named(leader), named(rival)) ?? inOwnWords(message);

export function certainty(experiment, report, mayManage) {
  const { winner, reason } = report.verdict;
  const floorsHelp =
    experiment.status === "active" && CURED_BY_TRAFFIC.includes(reason) && lacksFloors(experiment);
  return h(
    "details.certainty",
    h("summary", "How sure is this? See what is guaranteed"),
    h(
      "div.proof",
      winner
        ? h("p", h("strong", "Proven. "), named(winner), " has beaten every arm it was up against.")
        : h("p", h("strong", "No winner is proven. "), obstacle(report.verdict)),
      mayManage &&
        floorsHelp &&
        changeButton("button", "Set traffic floors", () => setFloors(experiment)),
    ),
    h(
      "table.figures",
      h("thead", h("tr", h("td"), h("th", "Best guess"), RANGES.map(([label]) => h("th", label)))),
      h("tbody", rowsOf(experiment, report).map(row)),
    ),
    h(
      "p.hint",
      "A likely range assumes that the arms differ about as much as arms usually do. A guaranteed ",
      "one makes no such assumption, so it is wider: it holds in 95% of experiments, however often ",
      "you look.",
    ),
  );
}

/** Rows of [label, figure, how to write its estimate, how to write a range]. */
function rowsOf(experiment, report) {
  const { control } = experiment;
  const { rival, lead } = report.verdict;
  const { mean, meanRange } = unitsOf(experiment);
  const asGain = [(value) => signed(value, estimated), signedRange];
  return [
    control && [["Gain over ", named(control)], report.gain_over_control, ...asGain],
    ["Gain over an even split", report.gain_over_even_split, ...asGain],
    ["Cost of learning", report.regret, estimated, range],
    rival && [["Lead over ", named(rival)], lead, (value) => signed(value, mean), meanRange],
  ].filter(Boolean);
}

function row([label, figure, write, writeRange]) {
  const cell = (column, text) => h("td", { "data-label": column }, text);
  return h(
    "tr",
    h("th", { scope: "row" }, label, figure.reason && h("p.hint", inOwnWords(figure.reason))),
    cell("Best guess", write(figure.estimate)),
    RANGES.map(([column, of]) => cell(column, of(figure) ? writeRange(...of(figure)) : NONE)),
  );
}
