// What a dry run says of a file of outcomes.

import { h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { allNamed, facts, named, notice } from "./parts.js";

// Why a row does not count, as [label, explanation].
const STATUSES = {
  duplicate: ["Already counted", "Sent before, or their decision keeps only its first value."],
  late: ["Too late", "They happened after the reward window. They are logged, but not counted."],
  unmatched: ["No decision", "These visitors had not been shown an arm by then."],
  // A row with no id and no time is known only by its file, so in a mended file it would count again.
  refused: [
    "Cannot be used",
    "Mend them before you import, or send them later in a file of their own.",
  ],
};

export const unusedRows = (result) =>
  Object.keys(STATUSES).reduce((sum, status) => sum + result[status], 0);

/** The service's words name the file's own columns, so only those for options are changed. */
const forTheForm = (detail) =>
  detail
    .replace(/et (?:date_order|decimal_mark) [^.]+/, "ay below which it is")
    .replace("neither the reward_name", "neither the reward")
    .replace(/ Nothing was imported\.$/, "")
    .replace("set timezone", "pick its time zone above");

export function refusalOf({ status, detail, message }) {
  const isAboutTheFile = status === 422 && detail;
  return notice("failure", "Nothing was imported.", isAboutTheFile ? forTheForm(detail) : message);
}

export function previewOf(result) {
  const { applied, problems, ignored_columns: ignored } = result;
  const rows = applied + unusedRows(result);
  const reasons = Object.entries(STATUSES).filter(([status]) => result[status] > 0);
  const explained = new Set(problems.map(({ row }) => row)).size;
  const unexplained = unusedRows(result) - result.duplicate - explained;
  return [
    notice(
      applied > 0 && applied === rows ? "info" : "warning",
      rows ? `${count(applied)} of ${counted(rows, "row")} would count.` : "The file has no rows.",
      "This is a preview: nothing has changed yet.",
    ),
    reasons.length > 0 &&
      facts(reasons.map(([status, [label, why]]) => [label, count(result[status]), why])),
    problems.length > 0 &&
      h(
        "ol.problems",
        { tabindex: 0, "aria-label": "Problem rows" },
        problems.map(({ row, detail }) =>
          h("li", h("strong", `Row ${row}`), named(forTheForm(detail))),
        ),
      ),
    unexplained > 0 && h("p.hint", `${counted(unexplained, "more row")} could not be listed.`),
    ignored.length > 0 && h("p.hint", "Columns that are not read: ", allNamed(ignored), "."),
  ];
}
