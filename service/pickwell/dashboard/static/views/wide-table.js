// What the heat map and the table of metrics share: a wide table, of which the first rows show.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { redraw } from "../lib/live.js";

const FIRST_ROWS = 8;

/** `noun` names a row. The table scrolls sideways under its first column, by keyboard too. */
export function wideTable(noun) {
  let showsAll = false;

  function onclick() {
    showsAll = !showsAll;
    redraw();
  }

  return (selector, label, headings, rows, cellsOf) => [
    h(
      "div.wide",
      { key: label, tabindex: 0, role: "group", "aria-label": label },
      h(
        selector,
        h(
          "thead",
          h(
            "tr",
            headings.map((heading) => h("th", { scope: "col" }, heading)),
          ),
        ),
        h(
          "tbody",
          (showsAll ? rows : rows.slice(0, FIRST_ROWS)).map((row) => h("tr", cellsOf(row))),
        ),
      ),
    ),
    rows.length > FIRST_ROWS &&
      h(
        "button.quiet.more",
        { onclick },
        showsAll ? "Show fewer" : `Show all ${counted(rows.length, noun)}`,
      ),
  ];
}
