// The search, the filter and the order of the list of experiments, and its links between pages.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { addressOf, ORDERS, selectionOf, STATUS_FILTERS } from "../lib/selection.js";
import { dropDown } from "../forms/fields.js";
import { statusName } from "./parts.js";

/** Calls `onchange(selection)` as the user types, and `onenter()` on Enter. */
export function listTools({ q, status, sort }, { onchange, onenter }) {
  const statuses = [["", "Any status"], ...STATUS_FILTERS.map((each) => [each, statusName(each)])];
  function onsubmit(event) {
    event.preventDefault();
    onenter();
  }
  const oninput = ({ target }) => onchange(selectionOf(new FormData(target.form)));
  return h(
    "form.list-tools",
    { role: "search", oninput, onsubmit },
    h("input", {
      type: "search",
      name: "q",
      value: q,
      autocomplete: "off",
      placeholder: "Search names and descriptions",
      "aria-label": "Search",
    }),
    dropDown(statuses, status, { name: "status", "aria-label": "Show only" }),
    dropDown(Object.entries(ORDERS), sort, { name: "sort", "aria-label": "Order" }),
  );
}

export function pageLinks(selection, page, pages) {
  const link = (to, label) =>
    h("a.button", { key: label, href: addressOf({ ...selection, page: to }) }, label);
  return h(
    "nav.buttons.pages",
    { "aria-label": "Pages" },
    page > 1 && link(page - 1, "Previous page"),
    h("span.hint", `Page ${count(page)} of ${count(pages)}`),
    page < pages && link(page + 1, "Next page"),
  );
}
