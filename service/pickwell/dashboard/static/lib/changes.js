// The one way to change anything: one change at a time, each made on a page that shows the last.

import { guardedCall } from "./conflicts.js";
import { h } from "./dom.js";
import { redraw, reload } from "./live.js";
import { toast } from "./toast.js";

// Longer than a double click or tap, whose second half would meet "Resume" where "Pause" was.
export const DOUBLE_PRESS_MS = 600;
const UNCERTAIN = "The change may have been made all the same: see the history.";

let running = 0;

/**
 * Runs `change(send)`, which makes its requests with `send(method, path, body)` and returns the
 * words that tell what it did. Once `signal` is aborted, no further request is sent. `call` is from
 * the moment at which the user looked at the page.
 */
export async function makeChange(change, signal, call = guardedCall()) {
  let isSent = false;
  function send(method, path, body) {
    isSent = true;
    return call(method, path, { body, signal }).catch((error) => {
      // Only Pickwell's own refusal, which has a code, tells what became of a request.
      throw error.code ? error : new Error(`${error.message} ${UNCERTAIN}`);
    });
  }
  const settled = new Promise((resolve) => setTimeout(resolve, DOUBLE_PRESS_MS));
  running += 1;
  redraw();
  try {
    const done = await change(send);
    toast(isSent ? done : "Nothing was changed.");
  } catch (error) {
    if (signal?.aborted && isSent) toast(`Stopped. ${UNCERTAIN}`);
    throw error;
  } finally {
    Promise.all([reload(), settled]).then(() => {
      running -= 1;
      redraw();
    });
  }
}

// Enter, held down, would press its button again and again.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) {
    event.preventDefault();
  }
});

/** Makes a change that needs no form. */
export const changeAtOnce = (change) =>
  makeChange(change).catch((error) => toast(error.message, "failure"));

/** A button that leads to a change. It waits, keeping its focus, while another is being made. */
export const changeButton = (selector, label, onpress, attributes) =>
  h(
    selector,
    {
      ...attributes,
      "aria-disabled": running > 0 && "true",
      onclick: (event) => running || event.detail > 1 || onpress(),
    },
    label,
  );
