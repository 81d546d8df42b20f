// Which experiments the list shows, and in what order. All of it is kept in the page's address.

import { decisionsOf, mayStop } from "./figures.js";
import { standbyArm } from "./serving.js";

const { compare } = new Intl.Collator(undefined, { numeric: true });

/** Lower is more urgent. */
function urgency(experiment, report) {
  if (!standbyArm(experiment)) return 0;
  if (experiment.status === "concluded") return 5;
  if (report?.warnings.length) return 1;
  if (report && mayStop(report)) return 2;
  return experiment.status === "active" ? 3 : 4;
}

/** Each order's `label`, and the `rank` by which it sorts. Names break ties. */
export const ORDERS = {
  name: { label: "By name", rank: () => 0 },
  attention: { label: "Needs attention first", rank: urgency, needsReports: true },
  newest: { label: "Newest first", rank: (experiment) => -Date.parse(experiment.started_at) },
  decisions: { label: "Most decisions first", rank: (experiment) => -decisionsOf(experiment) },
};

export const STATUS_FILTERS = ["active", "paused", "concluded"];

const DEFAULTS = { q: "", status: "", sort: "name", page: 1 };

/** From an address's query, or from the list's form. What makes no sense is left at its default. */
export function selectionOf(query) {
  const oneOf = (name, allowed) =>
    allowed.includes(query.get(name)) ? query.get(name) : DEFAULTS[name];
  return {
    q: query.get("q") ?? DEFAULTS.q,
    status: oneOf("status", STATUS_FILTERS),
    sort: oneOf("sort", Object.keys(ORDERS)),
    page: Math.max(Number.parseInt(query.get("page")) || 1, 1),
  };
}

export function addressOf(selection) {
  const chosen = Object.entries(selection).filter(([name, value]) => value !== DEFAULTS[name]);
  return `#/${new URLSearchParams(chosen)}`;
}

/** Without case and accents, so that "cafe" finds "Café". */
const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

/** The experiments with that status and every word of `q` in their name or description, sorted. */
export function selected(experiments, { q, status, sort }, reportOf) {
  const words = folded(q).match(/\S+/g) ?? [];
  function isFound({ name, description }) {
    const text = words.length ? folded(`${name} ${description ?? ""}`) : "";
    return words.every((word) => text.includes(word));
  }
  return experiments
    .filter((experiment) => (!status || experiment.status === status) && isFound(experiment))
    .map((experiment) => ({ experiment, rank: ORDERS[sort].rank(experiment, reportOf(experiment)) }))
    .sort((a, b) => a.rank - b.rank || compare(a.experiment.name, b.experiment.name))
    .map(({ experiment }) => experiment);
}
