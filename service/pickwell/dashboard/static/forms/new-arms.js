// The arms of a new experiment: their names, one a line, and a link and payload for each.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { named } from "../views/parts.js";
import { linkField, payloadField, payloadOf } from "./arm-fields.js";
import { textArea, tick } from "./fields.js";

export const armNames = ({ arms = "" }) =>
  arms
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function newArms() {
  let [arms, lastId] = [[], 0];

  /** An arm keeps its id, and so what was typed for it, when its line is moved or retyped. */
  function follow(names) {
    const spare = Map.groupBy(arms, (arm) => arm.name);
    const same = names.map((name) => spare.get(name)?.shift());
    const retyped = [...spare.values()].flat();
    arms = names.map((name, line) => ({
      name,
      id: (same[line] ?? retyped.shift())?.id ?? ++lastId,
    }));
  }

  const contentFields = ({ name, id }) =>
    h(
      "fieldset.arm",
      { key: id },
      h("legend", named(name)),
      linkField(`url-${id}`),
      payloadField(`payload-${id}`, { rows: 1 }),
    );

  function fields(values) {
    follow(armNames(values));
    const soFar = arms.length ? ` ${counted(arms.length, "arm")} so far.` : "";
    return [
      textArea("arms", "Arms", {
        required: true,
        rows: 4,
        placeholder: "red\nblue",
        hint: `The versions to compare, one a line.${soFar}`,
      }),
      tick("content", "Say what each one shows and where it leads", {
        hint: "Your app then gets that with every decision. You can also add it later.",
      }),
      values.content && h("div.fields", { key: "content" }, arms.map(contentFields)),
    ];
  }

  const read = (values) =>
    arms.map(({ name, id }) => ({
      name,
      url: values[`url-${id}`] || null,
      payload: payloadOf(values[`payload-${id}`] ?? "", `The payload of “${name}”`),
    }));

  return { fields, read };
}
