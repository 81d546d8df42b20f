// All experiments at a glance, a page at a time.

import { h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { rememberPlace, resumePlace } from "../lib/list-place.js";
import { listing } from "../lib/listing.js";
import { redraw, reload } from "../lib/live.js";
import { AD_SLOT, isSample } from "../lib/samples.js";
import { addressOf, ORDERS, selected, selectionOf } from "../lib/selection.js";
import { createExperiment } from "../forms/create.js";
import { listTools, pageLinks } from "./list-tools.js";
import { blank, linkTo, notice } from "./parts.js";
import { tile } from "./tile.js";

const PAGE_SIZE = 24;
const UNSHOWN_REPORTS_PER_LOAD = 12;

export function overviewPage(query) {
  const known = listing();
  let selection = selectionOf(query);

  /** The experiments `found`, those `shown` on this `page`, and those whose report sets the order. */
  function results() {
    const found = selected(known.all(), selection, known.reportOf);
    const pages = Math.max(Math.ceil(found.length / PAGE_SIZE), 1);
    const page = Math.min(selection.page, pages);
    const shown = found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
    const ranked = ORDERS[selection.sort].needsReports
      ? found.filter(({ status }) => status !== "concluded")
      : [];
    return { found, shown, ranked, page, pages };
  }

  const unread = (experiments) => experiments.filter((each) => !known.reportOf(each));

  async function load() {
    await known.readOn();
    if (known.isWhole()) await Promise.all(results().shown.map(known.readAgain));
    const { shown, ranked } = results();
    const due = known.dueReports(ranked).slice(0, UNSHOWN_REPORTS_PER_LOAD);
    for (const experiment of [...shown, ...due]) {
      if (unread([experiment]).length) redraw();
      await known.readReport(experiment);
    }
    // Until everything has been read once, there is no pause between loads.
    if (!known.isWhole() || unread(results().ranked).length) reload();
  }

  function onchange(changed) {
    selection = changed;
    history.replaceState(null, "", addressOf(selection));
    rememberPlace();
    redraw();
    reload();
  }

  function onenter() {
    const { found } = results();
    const named = found.find(({ name }) => name === selection.q.trim());
    const meant = found.length === 1 && known.isWhole() ? found[0] : named;
    if (meant) location.hash = linkTo(meant.name);
  }

  function tally({ found, ranked }) {
    const total = known.all().length;
    const all = counted(total, "experiment");
    const waiting = unread(ranked).length;
    return [
      found.length < total ? `${count(found.length)} of ${all}` : all,
      !known.isWhole() && " so far",
      waiting > 0 && `. The order may still change: ${count(waiting)} to check.`,
    ];
  }

  function view(mayManage) {
    if (!known.isStarted()) return null;
    const create = mayManage && h("button.primary", { onclick: createExperiment }, "New experiment");
    if (!known.all().length) return welcome(create);
    const { shown, page, pages, ...rest } = results();
    return [
      h(
        "header.heading",
        h("div", h("h1", "Experiments"), h("p.hint.tally", { "aria-live": "polite" }, tally(rest))),
        create,
      ),
      shown.some((each) => each.name === AD_SLOT && isSample(each)) && aboutTheSamples(),
      listTools(selection, { onchange, onenter }),
      h(
        "ul.tiles",
        { onclick: rememberPlace },
        shown.map((experiment) => tile(experiment, known.reportOf(experiment))),
      ),
      !shown.length &&
        known.isWhole() &&
        notice("info", "No experiment matches.", h("a", { href: "#/" }, "Show them all")),
      pages > 1 && pageLinks(selection, page, pages),
    ];
  }

  return { title: "Experiments", scroll: resumePlace(), load, view };
}

function welcome(create) {
  const pitch = [
    "Give Pickwell a few versions of an ad, a headline or an offer. It shows each to some ",
    "visitors, and moves the traffic to what works. To watch it learn first, start it with ",
    h("code", "pickwell serve --demo"),
    ".",
  ];
  return blank("No experiments yet", pitch, create);
}

const aboutTheSamples = () =>
  notice(
    "info",
    "The samples get simulated visitors while the demo runs.",
    "Open one to watch it learn, reset it to start over, or be a visitor yourself on ",
    h("a", { href: "demo" }, "the sample page"),
    ".",
  );
