// The options that the forms for a new experiment, its settings and its reset share.

import { labelOf } from "../lib/words.js";
import { durationInput, secondsOf, textArea, tick } from "./fields.js";

export const optionFields = (current) => [
  durationInput("window", labelOf("reward_window_seconds"), {
    value: current.reward_window_seconds,
    required: true,
    hint: "How long after a decision its reward still counts.",
  }),
  durationInput("half-life", labelOf("half_life_seconds"), {
    value: current.half_life_seconds,
    hint: "If tastes change: a decision this old counts half. Leave it empty to forget nothing.",
  }),
  tick("sticky", "Returning visitors keep their arm", {
    checked: current.sticky,
    hint: "Your app must then send the visitor's id with every request, or it is refused.",
  }),
  textArea("description", labelOf("description"), { value: current.description, rows: 2 }),
];

export const optionsOf = (values) => ({
  reward_window_seconds: Math.round(secondsOf(values, "window")),
  half_life_seconds: secondsOf(values, "half-life"),
  sticky: Boolean(values.sticky),
  description: values.description,
});

/** `missing_reward`, which changes only with a reset. */
export const silenceField = (current) =>
  tick("ignore", "My app posts every outcome, zeros too", {
    checked: current.missing_reward === "ignore",
    hint: "A decision with no reward is then left out, not counted as 0.",
  });

export const silenceOf = (values) => ({ missing_reward: values.ignore ? "ignore" : "zero" });
