// The demo's page: an ad slot that uses /pickwell.js as a publisher would, and a look behind it.

import { call, get, pathOf, storedKey } from "./lib/api.js";
import { h, render } from "./lib/dom.js";
import { counted, share } from "./lib/format.js";
import { redraw, watch } from "./lib/live.js";
import { AD_SLOT, isSample } from "./lib/samples.js";
import "./lib/theme.js";
import { colourAt, linkTo, named, notice } from "./views/parts.js";

const pickwell = new Pickwell({ key: storedKey() });
const FALLBACK = {
  payload: { headline: "Your ad here", text: "This is the page's own fallback." },
};
const ADVICE = {
  401: ["Sign in on ", h("a", { href: "./" }, "the dashboard"), " first."],
  404: ["It needs the samples of ", h("code", "pickwell serve --demo"), "."],
};

const UNCOUNTED = {
  paused: "the experiment is paused",
  concluded: "the experiment is concluded",
  degraded: "Redis is away",
  fallback: "Pickwell gave the page no ad, so it shows its own",
};
const OUTCOMES = {
  applied: "Your click was counted as this ad's reward.",
  duplicate: "Your click on this ad was counted already, and counts only once.",
  late: "Your click came after the reward window, so it was not counted.",
};

let experiment, choice, clickOutcome;

async function visit() {
  choice = await pickwell.choose({ experiment: AD_SLOT }, { fallback: FALLBACK, timeoutMs: 5000 });
  clickOutcome = null;
  redraw();
}

// A publisher would call pickwell.reward(choice), which does not wait to hear what became of it.
async function click() {
  const clicked = choice;
  if (!clicked.counted) return;
  const body = { decision_id: clicked.decision_id };
  const outcome = await call("POST", "/reward", { body, key: null }).then(
    ({ status }) => OUTCOMES[status],
    ({ code, message }) => `Your click ${code ? "was not" : "may not be"} counted. ${message}`,
  );
  if (choice === clicked) clickOutcome = outcome;
  redraw();
}

async function load() {
  experiment = await get(pathOf(AD_SLOT));
  if (!isSample(experiment))
    throw new Error(`${AD_SLOT} is not a sample, so this page leaves it alone.`);
  if (!choice) await visit();
}

const colourOf = (name) => colourAt(experiment.arms.findIndex((arm) => arm.name === name));

const ad = ({ arm, payload }) =>
  h(
    "button.ad",
    { onclick: click, style: { "--tone": colourOf(arm) } },
    h("span.hint", "Advertisement"),
    h("strong", String(payload?.headline ?? arm)),
    h("span", String(payload?.text ?? "")),
    h("span.call", clickOutcome ? "Thank you" : "Take a look"),
  );

function story({ arm, counted: isCounted, probability, reason }) {
  if (!isCounted) {
    return h("li", `This ad is not counted${UNCOUNTED[reason] ? `: ${UNCOUNTED[reason]}` : ""}.`);
  }
  return [
    h("li", "The page asked Pickwell which ad to show."),
    h("li", "It drew ", h("strong", named(arm)), `, whose chance was ${share(probability)}.`),
    h("li", clickOutcome ?? "Click the ad to reward it. No click counts as a miss."),
  ];
}

const odds = (arm) =>
  h(
    "li",
    { key: arm.name },
    named(arm.name),
    h("strong", share(arm.probability)),
    h("span.bar", {
      style: { width: `${arm.probability * 100}%`, background: colourOf(arm.name) },
    }),
    h("span.hint", `${counted(arm.rewards, "click")} in ${counted(arm.pulls, "view")}`),
  );

function show(failure) {
  if (failure) {
    const advice = ADVICE[failure.status] ?? failure.message;
    render(document.querySelector("aside"), notice("failure", "The slot is not running.", advice));
    return;
  }
  if (!choice) return;
  render(document.querySelector("#slot"), ad(choice));
  render(
    document.querySelector("aside"),
    h("h2", "What just happened"),
    h("ol.story", { "aria-live": "polite" }, story(choice)),
    h("button.primary", { onclick: visit }, "Come back as a new visitor"),
    h("h2", "What the next visitor gets"),
    h("ul.odds", experiment.arms.filter((arm) => arm.status === "active").map(odds)),
    h("a", { href: `./${linkTo(AD_SLOT)}` }, "See this experiment on the dashboard"),
  );
}

watch(load, show);
