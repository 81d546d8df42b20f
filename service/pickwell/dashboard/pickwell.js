/* Pickwell's client for web pages.
 *
 *   const pickwell = new Pickwell({ key: "pw_browser_..." });
 *   const choice = await pickwell.choose({ experiment: "banner" }, { fallback: { arm: "red" } });
 *   button.onclick = () => pickwell.reward(choice);
 */
(() => {
  "use strict";

  const scriptUrl = document.currentScript?.src;

  const standIn = (request, fallback) => ({
    experiment: request.experiment,
    arm: null,
    payload: null,
    click_url: null,
    ...fallback,
    decision_id: null,
    probability: null,
    counted: false,
    reason: "fallback",
  });

  // Text that was cut in the middle of an emoji ends in half a character, which is not JSON in UTF-8.
  // JSON.stringify escapes just those halves, in names and values alike.
  const wellFormedJson = (value) =>
    JSON.stringify(value).replace(/\\(?:\\|ud[89a-f]..)/g, (escape) =>
      escape.length === 2 ? escape : "\ufffd",
    );

  window.Pickwell = class Pickwell {
    #key;
    #url;
    #context;

    /** `url` is the service's address; by default, where this script came from. `context`
     * describes the visitor, and goes with every request, whose own keys win. */
    constructor({ key, context, url = new URL(".", scriptUrl) } = {}) {
      this.#key = key;
      this.#context = context;
      this.#url = String(url).replace(/\/+$/, "");
    }

    /** The answer of POST /choose, or else the fallback in the same shape. Never rejects. */
    async choose(request, { timeoutMs, fallback } = {}) {
      return (await this.#ask("/choose", request, timeoutMs)) ?? standIn(request, fallback);
    }

    /** The same for POST /choose/batch, as an array. `fallback` is one for all, or one a slot. */
    async chooseBatch(request, { timeoutMs, fallback } = {}) {
      const answer = await this.#ask("/choose/batch", request, timeoutMs);
      const fallbackOf = (slot) => (Array.isArray(fallback) ? fallback[slot] : fallback);
      return request.items.map((item, slot) => {
        const choice = answer?.items[slot];
        // With `partial`, a slot that could not be filled holds its refusal.
        return choice && !choice.error ? choice : standIn(item, fallbackOf(slot));
      });
    }

    /** Posts a click for a choice or a decision id, even as the page unloads. True if queued. */
    reward(choice, { metric } = {}) {
      const id = typeof choice === "string" ? choice : choice?.decision_id;
      if (!id) return false;
      return navigator.sendBeacon(`${this.#url}/reward`, JSON.stringify({ decision_id: id, metric }));
    }

    /** On a landing page: the same for the decision whose id is in this page's address. */
    convert({ metric, parameter = "decision_id" } = {}) {
      return this.reward(new URLSearchParams(location.search).get(parameter), { metric });
    }

    #withContext(request) {
      if (!this.#context) return request;
      if (request.items) {
        return { ...request, items: request.items.map((item) => this.#withContext(item)) };
      }
      return { ...request, context: { ...this.#context, ...request.context } };
    }

    async #ask(path, request, timeoutMs = 1000) {
      const patience = new AbortController();
      const timer = setTimeout(() => patience.abort(), timeoutMs);
      try {
        const response = await fetch(this.#url + path, {
          method: "POST",
          headers: this.#key ? { authorization: `Bearer ${this.#key}` } : {},
          body: wellFormedJson(this.#withContext(request)),
          credentials: "omit",
          signal: patience.signal,
        });
        const answer = await response.json();
        if (!response.ok) throw new Error(answer.detail);
        return answer;
      } catch (error) {
        const cause = patience.signal.aborted ? `No answer in ${timeoutMs} ms.` : error.message;
        console.warn(`Pickwell is using the fallback: ${cause}`);
        return null;
      } finally {
        clearTimeout(timer);
      }
    }
  };
})();
