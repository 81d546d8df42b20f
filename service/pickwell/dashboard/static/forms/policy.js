// Choosing a policy and its parameters.

import { get } from "../lib/api.js";
import { inOwnWords } from "../lib/messages.js";
import { labelOf, policyName } from "../lib/words.js";
import { input, select } from "./fields.js";

// Those who pick any other policy know it, and get the API's own description.
const HINTS = {
  auto:
    "Earns the most, by moving the traffic to what works. Proof can take long. " +
    "It alone can learn the best arm for each visitor, from features.",
  prove: "Aims to name a winner soonest, and earns less until you conclude.",
  uniform: "The classic A/B test: each arm gets the same traffic, whatever it earns.",
};

/** Each policy's schema, by name, from the OpenAPI document: a new policy needs no change here. */
export async function readPolicies(signal) {
  const { schemas } = (await get("/openapi.json", { signal })).components;
  const { mapping } = schemas.ExperimentState.properties.policy.discriminator;
  return new Map(
    Object.entries(mapping).map(([type, path]) => [type, schemas[path.split("/").pop()]]),
  );
}

const parametersOf = (schema) =>
  Object.entries(schema.properties).filter(([name]) => name !== "type");

export function policyFields(policies, current, values) {
  const type = values.policy ?? current.type;
  const parameter = ([name, schema]) =>
    input(`${type}-${name}`, labelOf(name), {
      type: "number",
      step: "any",
      value: type === current.type ? current[name] : schema.default,
      hint: inOwnWords(schema.description),
    });
  return [
    select("policy", labelOf("policy"), {
      options: [...policies.keys()].map((name) => [name, policyName(name)]),
      value: current.type,
      hint: HINTS[type] ?? inOwnWords(policies.get(type).description),
    }),
    parametersOf(policies.get(type)).map(parameter),
  ];
}

export function policyOf(policies, values) {
  const type = values.policy;
  const parameters = parametersOf(policies.get(type)).map(([name, schema]) => {
    const typed = values[`${type}-${name}`];
    return [name, typed === "" ? (schema.default ?? null) : Number(typed)];
  });
  return { type, ...Object.fromEntries(parameters) };
}
