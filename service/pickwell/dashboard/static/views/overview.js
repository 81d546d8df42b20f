// All experiments at a glance, a page at a time.

import { get, pageQuery, pathOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { couldBeLuck, mainGain } from "../lib/figures.js";
import {
  count,
  counted,
  estimated,
  NONE,
  share,
  signed,
  tellingApart,
  unitsOf,
} from "../lib/format.js";
import { redraw } from "../lib/live.js";
import { AD_SLOT, isSample } from "../lib/samples.js";
import { createExperiment } from "../forms/create.js";
import { badges, blank, colourOf, linkTo, named, notice } from "./parts.js";
import { outlook } from "./verdict.js";

const PAGE_SIZE = 24;
const ARMS_ON_A_TILE = 3;
// Warnings come with time alone, as when rewards stop, so even an idle experiment is read again.
const REPORT_LIFE_MS = 60_000;

export function overviewPage(after) {
  const reports = new Map();
  let listing;

  async function loadReport({ name, version, arms }) {
    const progress = arms.reduce((sum, arm) => sum + arm.pulls + arm.rewards, 0);
    const stamp = [version, progress, Math.floor(Date.now() / REPORT_LIFE_MS)].join();
    if (reports.get(name)?.stamp === stamp) return;
    redraw();
    try {
      reports.set(name, { stamp, report: await get(pathOf(name, "regret")) });
    } catch (error) {
      if (error.code !== "unknown_experiment") throw error;
    }
  }

  return {
    title: "Experiments",
    async load() {
      listing = await get(`/experiments?${pageQuery(PAGE_SIZE, after)}`);
      for (const experiment of listing.items) await loadReport(experiment);
    },
    view: (mayManage) => listing && overview(listing, reports, after, mayManage),
  };
}

function overview({ items, next }, reports, after, mayManage) {
  const create = mayManage && h("button.primary", { onclick: createExperiment }, "New experiment");
  if (!items.length && !after) {
    const pitch = [
      "Give Pickwell a few versions of an ad, a headline or an offer. It shows each to some ",
      "visitors, and moves the traffic to what works. To watch it learn first, start it with ",
      h("code", "pickwell serve --demo"),
      ".",
    ];
    return blank("No experiments yet", pitch, create);
  }
  const isPaged = Boolean(next || after);
  return [
    h("header.heading", h("h1", "Experiments"), h("div.buttons", isPaged && finder(), create)),
    items.some((item) => item.name === AD_SLOT && isSample(item)) &&
      notice(
        "info",
        "The samples get simulated visitors while the demo runs.",
        "Open one to watch it learn, reset it to start over, or be a visitor yourself on ",
        h("a", { href: "demo" }, "the sample page"),
        ".",
      ),
    h(
      "ul.tiles",
      items.map((item) => tile(item, reports.get(item.name)?.report)),
    ),
    isPaged &&
      h(
        "nav.buttons",
        { "aria-label": "Pages" },
        after && h("a.button", { href: "#/" }, "First page"),
        next && h("a.button", { href: `#/${new URLSearchParams({ after: next })}` }, "Next page"),
      ),
  ];
}

function finder() {
  function onsubmit(event) {
    event.preventDefault();
    location.hash = linkTo(new FormData(event.target).get("name"));
  }
  const label = "Open by name";
  const input = {
    type: "search",
    name: "name",
    required: true,
    placeholder: label,
    "aria-label": label,
  };
  return h("form", { onsubmit }, h("input", input));
}

function tile(experiment, report) {
  const { name, arms } = experiment;
  const decisions = arms.reduce((sum, arm) => sum + arm.pulls, 0);
  const { tone, headline } = report
    ? outlook(experiment, report)
    : { headline: "Reading the report…" };
  const gain = decisions && report ? mainGain(experiment, report) : null;
  const warnings = report?.warnings.length;
  const figure = (term, value) => h("div", h("dt", term), h("dd", value));
  return h(
    "li.card.tile",
    { key: name, class: tone },
    h("h2", h("a", { href: linkTo(name) }, name)),
    h(
      "div.badges",
      badges(experiment),
      warnings > 0 && h("span.badge.paused", counted(warnings, "warning")),
    ),
    h("p.outlook", h("span.mark"), h("span", headline)),
    h("ol.top", report && mostServed(experiment, report)),
    h(
      "dl",
      figure("Arms", count(arms.filter((arm) => arm.status !== "retired").length)),
      figure("Decisions", count(decisions)),
      figure(
        gain?.control ? "Gain over control" : "Gain over even split",
        gain?.estimate == null
          ? NONE
          : [signed(gain.estimate, estimated), couldBeLuck(gain) && h("small", " could be luck")],
      ),
    ),
  );
}

function mostServed(experiment, report) {
  const { meanName, mean } = unitsOf(experiment);
  const shown = report.arms
    .filter((arm) => arm.status !== "retired")
    .sort((a, b) => b.pulls - a.pulls)
    .slice(0, ARMS_ON_A_TILE);
  const estimates = shown.map((arm) => arm.estimate);
  const writeMean = tellingApart(estimates, mean);
  const line = (arm) =>
    h(
      "li",
      { key: arm.name },
      named(arm.name),
      h(
        "span.track",
        h("span", {
          style: { width: `${arm.share * 100}%`, background: colourOf(report, arm.name) },
        }),
      ),
      h("span", arm.pulls ? share(arm.share) : NONE),
      h("span", arm.pulls ? writeMean(arm.estimate) : NONE),
    );
  return [
    h("li.columns", h("span", "Most served"), h("span", "Traffic"), h("span"), h("span", meanName)),
    shown.map(line),
  ];
}
