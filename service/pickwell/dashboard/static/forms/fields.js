// Labelled inputs. A `value` is only the first one: from then on the input holds what was typed.

import { h } from "../lib/dom.js";
import { inUnits, SECONDS_IN } from "../lib/format.js";

function field(name, label, hint, control, ...beside) {
  const id = `field-${name}`;
  Object.assign(control.properties, { id, name, "aria-describedby": hint && `${id}-hint` });
  return h(
    "div.field",
    { key: name },
    h("label", { for: id }, label),
    h("div.control", control, beside),
    hint && h("p.hint", { id: `${id}-hint` }, hint),
  );
}

export const input = (name, label, { hint, unit, ...attributes } = {}) =>
  field(name, label, hint, h("input", { autocomplete: "off", ...attributes }), unit);

export const textArea = (name, label, { hint, value, ...attributes }) =>
  field(name, label, hint, h("textarea", { rows: 3, ...attributes }, value));

/** `options` are [value, label] pairs. */
export const dropDown = (options, chosen, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) =>
      h("option", { key: value, value, selected: value === chosen }, label),
    ),
  );

export const select = (name, label, { options, value, hint }) =>
  field(name, label, hint, dropDown(options, value, { required: options[0]?.[0] !== "" }));

export const tick = (name, label, { hint, type = "checkbox", ...attributes } = {}) =>
  h(
    "label.tick",
    h("input", { name, type, ...attributes }),
    h("span", label, hint && h("span.hint", hint)),
  );

/** `options` are [value, label, hint]. The first is chosen. */
export const radios = (name, legend, options) =>
  h(
    "fieldset",
    h("legend", legend),
    options.map(([value, label, hint], place) =>
      tick(name, label, { type: "radio", value, hint, checked: !place }),
    ),
  );

export const percentInput = (name, label, { value = 0, hint }) =>
  input(name, label, {
    type: "number",
    min: 0,
    max: 100,
    step: "any",
    value: tidy(value * 100),
    hint,
    unit: "%",
  });

export const percentOf = (values, name) => tidy(values[name] / 100);

export function durationInput(name, label, { value, ...rest }) {
  const [number, chosen] = value ? inUnits(value, Number.isInteger) : ["", "day"];
  const units = Object.keys(SECONDS_IN).map((unit) => [unit, `${unit}s`]);
  const unit = dropDown(units, chosen, { name: `${name}-unit`, "aria-label": "Unit" });
  return input(name, label, { type: "number", min: 0, step: "any", value: number, unit, ...rest });
}

export const secondsOf = (values, name) =>
  values[name] === "" ? null : tidy(values[name] * SECONDS_IN[values[`${name}-unit`]]);

/** The fields that the user changed, or null. Only they are sent, so nobody else's is undone. */
export function changed(first, last) {
  const edits = Object.entries(last).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(first[name]),
  );
  return edits.length ? Object.fromEntries(edits) : null;
}

/** Without the residue that arithmetic leaves, as in 0.07 * 100. */
export const tidy = (number) => Number(number.toPrecision(15));
