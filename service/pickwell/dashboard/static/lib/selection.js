// Which experiments the list shows, and in what order. All of it is kept in the page's address.

export const ORDERS = {
  name: "By name",
  attention: "Needs attention first",
  newest: "Newest first",
  decisions: "Most decisions first",
};

export const STATUS_FILTERS = ["active", "paused", "concluded"];

const DEFAULTS = { q: "", status: "", sort: "name", page: 1 };
const LONGEST_SEARCH = 500;
const LAST_PAGE = 1e6;

/** From an address's query, or from the list's form. What makes no sense is left at its default. */
export function selectionOf(query) {
  const oneOf = (name, allowed) =>
    allowed.includes(query.get(name)) ? query.get(name) : DEFAULTS[name];
  return {
    q: query.get("q")?.slice(0, LONGEST_SEARCH) ?? DEFAULTS.q,
    status: oneOf("status", STATUS_FILTERS),
    sort: oneOf("sort", Object.keys(ORDERS)),
    page: Math.min(Math.max(Number.parseInt(query.get("page")) || 1, 1), LAST_PAGE),
  };
}

export function addressOf(selection) {
  const chosen = Object.entries(selection).filter(([name, value]) => value !== DEFAULTS[name]);
  return `#/${new URLSearchParams(chosen)}`;
}
