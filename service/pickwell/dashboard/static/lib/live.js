// Keeps the open page up to date. One load runs at a time, so an old answer never replaces a new.

import { isOverdue } from "./api.js";

const PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 10_000;
const OVERDUE = new Error("Pickwell has not answered for some seconds.");

let watched;
let nextLoad = Promise.withResolvers();

/** Calls `load` now and from then on, and `show` after each, until the next call of `watch`. */
export async function watch(load, show) {
  const current = (watched = { show });
  while (watched === current) {
    const { promise: woken, resolve: wake } = Promise.withResolvers();
    current.wake = wake;
    const thisLoad = nextLoad;
    nextLoad = Promise.withResolvers();
    const started = performance.now();
    current.failure = await load().then(
      () => null,
      (error) => error,
    );
    if (watched === current) redraw();
    thisLoad.resolve();
    // A service that is slow to answer is asked less often. A hidden tab asks nothing.
    const pause = Math.min(Math.max(PAUSE_MS, performance.now() - started), LONGEST_PAUSE_MS);
    setTimeout(() => document.hidden || wake(), pause);
    await woken;
  }
}

export const redraw = () => watched?.show(watched.failure ?? (isOverdue() ? OVERDUE : null));

/** Loads at once. Resolves when the page shows what was read after this call. */
export function reload() {
  watched?.wake();
  return nextLoad.promise;
}

addEventListener("overdue", redraw);
document.addEventListener("visibilitychange", () => document.hidden || reload());
