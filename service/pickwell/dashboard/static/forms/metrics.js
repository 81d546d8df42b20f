// The reward's name and the metrics, as a section of the forms for an experiment.

import { h } from "../lib/dom.js";
import { GUARDRAILS, labelOf, metricRules } from "../lib/words.js";
import { input, select } from "./fields.js";

const MOST_METRICS = 20;
const KINDS = {
  event: { label: "It happens or not", range: [0, 1], repeat: "first", missing: "zero" },
  amount: { label: "An amount that adds up", range: null, repeat: "sum", missing: "zero" },
  score: { label: "A score, such as a rating", range: [1, 5], repeat: "first", missing: "ignore" },
};
const NEW_METRIC = { name: "", guardrail: null, ...KINDS.event };

/** Rules that were set through the API, and fit none of the kinds, are "kept". */
function kindOf({ range, repeat, missing }) {
  const fits = ([kind, rules]) =>
    rules.repeat === repeat &&
    rules.missing === missing &&
    (kind === "score" ? range : String(range) === String(rules.range));
  return Object.entries(KINDS).find(fits)?.[0] ?? "kept";
}

export function outcomeSection({ reward_name: rewardName, metrics = [] }) {
  // A metric's inputs are named by its place here, so one that is removed keeps its place.
  const rows = [...metrics];
  const removed = new Set();

  function metricFields(metric, place, values, remove) {
    const [id, first] = [`metric-${place}`, kindOf(metric)];
    const kinds = Object.entries(KINDS).map(([kind, { label }]) => [kind, label]);
    const [low, high] = first === "score" ? metric.range : KINDS.score.range;
    const bound = (end, label, value) =>
      input(`${id}-${end}`, label, { type: "number", step: "any", required: true, value });
    return h(
      "fieldset.metric",
      { key: place, "aria-label": "Metric" },
      input(`${id}-name`, "Metric name", { value: metric.name, required: true }),
      select(`${id}-kind`, "Kind", {
        options: first === "kept" ? [...kinds, ["kept", metricRules(metric)]] : kinds,
        value: first,
      }),
      (values[`${id}-kind`] ?? first) === "score" && [
        bound("low", "Lowest score", low),
        bound("high", "Highest score", high),
      ],
      select(`${id}-guardrail`, "Guardrail", {
        options: [["", "None"], ...Object.entries(GUARDRAILS)],
        value: metric.guardrail,
      }),
      h("button.quiet", { type: "button", onclick: remove }, "Remove"),
    );
  }

  function fields(values, { refresh }) {
    const focus = (selector) => document.querySelector(`dialog ${selector}`).focus();
    function add() {
      rows.push(NEW_METRIC);
      refresh();
      focus(`[name="metric-${rows.length - 1}-name"]`);
    }
    function remove(place) {
      removed.add(place);
      refresh();
      focus(".add-metric");
    }
    return h(
      "details",
      { key: "outcomes" },
      h("summary", "Metrics: more outcomes than the reward"),
      h(
        "div.fields",
        input("reward-name", labelOf("reward_name"), {
          value: rewardName,
          placeholder: "purchase",
          hint: "What your app or an uploaded file calls the outcome that Pickwell learns from.",
        }),
        h(
          "p.hint",
          "A metric, such as refunds, is shown for each arm but never learned from. A guardrail ",
          "warns when an arm is worse on it beyond doubt, and pauses nothing.",
        ),
        rows.map(
          (metric, place) =>
            !removed.has(place) && metricFields(metric, place, values, () => remove(place)),
        ),
        rows.length - removed.size < MOST_METRICS &&
          h("button.add-metric", { type: "button", onclick: add }, "Add a metric"),
      ),
    );
  }

  function metricOf(values, place) {
    const typed = (part) => values[`metric-${place}-${part}`];
    if (typed("name") === undefined) return [];
    const { range, repeat, missing } = KINDS[typed("kind")] ?? rows[place];
    return {
      name: typed("name").trim(),
      range: typed("kind") === "score" ? [Number(typed("low")), Number(typed("high"))] : range,
      repeat,
      missing,
      guardrail: typed("guardrail") || null,
    };
  }

  const read = (values) => ({
    reward_name: values["reward-name"].trim() || null,
    metrics: rows.flatMap((_, place) => metricOf(values, place)),
  });

  return { fields, read };
}
