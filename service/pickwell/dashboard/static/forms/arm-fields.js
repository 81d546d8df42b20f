// An arm's link and payload, as the forms for an arm and for a new experiment both ask for them.

import { parseJson } from "../lib/api.js";
import { labelOf } from "../lib/words.js";
import { input, textArea } from "./fields.js";

export const payloadText = (payload) => (payload == null ? "" : JSON.stringify(payload, null, 2));

export const linkField = (name, options) =>
  input(name, labelOf("url"), { type: "url", placeholder: "https://", ...options });

export const payloadField = (name, { value, ...options }) =>
  textArea(name, labelOf("payload"), {
    class: "code",
    value: payloadText(value),
    placeholder: '{"headline": "Free shipping"}',
    ...options,
  });

/** `whose` starts the sentence that tells what is wrong. */
export function payloadOf(typed, whose = "The payload") {
  try {
    return parseJson(typed.trim() || "null");
  } catch (error) {
    throw new Error(`${whose} is not JSON, where text needs "double quotes". ${error.message}`);
  }
}
