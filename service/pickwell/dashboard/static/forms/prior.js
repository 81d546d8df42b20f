// An arm's prior, as the form for an arm asks for it.

import { input } from "./fields.js";

export const priorFields = (prior) => [
  input("prior-mean", "Earlier reward per decision", {
    type: "number",
    step: "any",
    value: prior?.mean,
    hint: "Optional head start, from results you had before: 0.02 for a click rate of 2%.",
  }),
  input("prior-pulls", "Earlier decisions", {
    type: "number",
    min: 1,
    value: prior?.pulls,
    hint: "How many decisions that figure rests on. They count in no result.",
  }),
];

export function priorOf({ "prior-mean": mean, "prior-pulls": pulls }) {
  if (mean === "" && pulls === "") return null;
  if (mean === "" || pulls === "") {
    throw new Error("Give both the earlier reward and the earlier decisions, or neither.");
  }
  return { mean: Number(mean), pulls: Number(pulls) };
}
