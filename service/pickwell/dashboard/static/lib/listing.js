// Every experiment, and the reports that the list has needed. Each load reads only a bounded part,
// and what is known outlives the page, so the list is there at once when one comes back to it.

import { get, pageQuery, pathOf, storedKey } from "./api.js";

const EXPERIMENTS_PER_READ = 100;
// Warnings come with time alone, as when rewards stop, so even an idle experiment is read again.
const REPORT_LIFE_MS = 60_000;

let current;

/** The listing of whoever is signed in. Another key may not see the same experiments. */
export function listing() {
  if (current?.key !== storedKey()) current = { key: storedKey(), listing: newListing() };
  return current.listing;
}

function newListing() {
  const [experiments, reports] = [new Map(), new Map()];
  let cursor = null;
  let seenThisRound = new Set();
  let [isStarted, isWhole, fitsOneRead] = [false, false, false];

  function update(experiment) {
    experiments.set(experiment.name, experiment);
    seenThisRound.add(experiment.name);
  }

  function forget(name) {
    experiments.delete(name);
    reports.delete(name);
  }

  /** Reads the next hundred, and starts over after the last. */
  async function readOn() {
    const from = cursor;
    const { items, next } = await get(`/experiments?${pageQuery(EXPERIMENTS_PER_READ, from)}`);
    if (from !== cursor) return; // A page that has since been left was reading the same ones.
    if (!from) seenThisRound = new Set();
    items.forEach(update);
    [cursor, isStarted, fitsOneRead] = [next, true, !from && !next];
    if (next) return;
    for (const name of experiments.keys()) if (!seenThisRound.has(name)) forget(name);
    isWhole = true;
  }

  const unlessDeleted = (name, reading) =>
    reading.catch((error) => {
      if (error.code !== "unknown_experiment") throw error;
      forget(name);
    });

  /** Reads one again, unless `readOn` reads them all each time. */
  const readAgain = ({ name }) =>
    fitsOneRead || unlessDeleted(name, get(pathOf(name)).then(update));

  const stampOf = ({ version, arms }) =>
    [version, arms.reduce((sum, arm) => sum + arm.pulls + arm.rewards, 0)].join();

  const reportAge = ({ name }) => Date.now() - (reports.get(name)?.readAt ?? 0);
  const isReportOld = (experiment) => reportAge(experiment) > REPORT_LIFE_MS;

  async function readReport(experiment) {
    const [{ name }, stamp] = [experiment, stampOf(experiment)];
    if (reports.get(name)?.stamp === stamp && !isReportOld(experiment)) return;
    // The list draws no chart, and the charts' points are most of a report.
    const keep = ({ curve, traffic: { arms }, ...rest }) =>
      reports.set(name, { stamp, readAt: Date.now(), report: { ...rest, traffic: { arms } } });
    await unlessDeleted(name, get(pathOf(name, "regret")).then(keep));
  }

  return {
    all: () => [...experiments.values()],
    isStarted: () => isStarted,
    isWhole: () => isWhole,
    reportOf: ({ name }) => reports.get(name)?.report,
    /** Those of `among` whose report is missing or old, the most overdue first. */
    dueReports: (among) => among.filter(isReportOld).sort((a, b) => reportAge(b) - reportAge(a)),
    update,
    readOn,
    readAgain,
    readReport,
  };
}
