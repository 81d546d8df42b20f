// A page of experiments at a time, and their reports. What was read last outlives the list, so that
// it is there at once when one comes back to it.

import { get, pathOf, storedKey } from "./api.js";
import { addressOf } from "./selection.js";

const PAGE_SIZE = 24;
// Warnings come with time alone, as when rewards stop, so even an idle experiment is read again.
const REPORT_LIFE_MS = 60_000;

let current;

/** The listing of whoever is signed in. Another key may not see the same experiments. */
export function listing() {
  if (current?.key !== storedKey()) current = { key: storedKey(), listing: newListing() };
  return current.listing;
}

/** The service's answer, with its `page` and the number of `pages`. Past the end comes the last. */
export async function readPage({ page, ...search }) {
  const query = new URLSearchParams({ ...search, offset: (page - 1) * PAGE_SIZE, limit: PAGE_SIZE });
  const found = await get(`/experiments?${query}`);
  const pages = Math.max(Math.ceil(found.total / PAGE_SIZE), 1);
  return page > pages ? readPage({ ...search, page: pages }) : { ...found, page, pages };
}

/** Changes whenever the report may have. */
const stampOf = ({ version, arms }) =>
  [version, arms.map((arm) => [arm.pulls, arm.rewards, arm.availability])].join();

function newListing() {
  const reports = new Map();
  let last;

  async function readReport(experiment) {
    const [{ name }, stamp] = [experiment, stampOf(experiment)];
    const known = reports.get(name);
    if (known?.stamp === stamp && Date.now() - known.readAt < REPORT_LIFE_MS) return;
    try {
      // The list draws no chart, and the charts' points are most of a report.
      const { curve, traffic, ...rest } = await get(pathOf(name, "regret"));
      const report = { ...rest, traffic: { arms: traffic.arms } };
      reports.set(name, { stamp, readAt: Date.now(), report });
    } catch (error) {
      if (error.code !== "unknown_experiment") throw error;
    }
  }

  return {
    keep: (selection, found) => (last = { address: addressOf(selection), found }),
    kept: (selection) => (last?.address === addressOf(selection) ? last.found : null),
    reportOf: ({ name }) => reports.get(name)?.report,
    readReport,
  };
}
