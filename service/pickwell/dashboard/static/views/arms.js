// The card of arms: which of them are shown, and in what order.

import { changeButton } from "../lib/changes.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { redraw } from "../lib/live.js";
import { inOwnWords } from "../lib/messages.js";
import { isOver } from "../lib/serving.js";
import { addArm } from "../forms/arms.js";
import { armsTable, isMeasured } from "./arms-table.js";
import { card } from "./parts.js";

const FIRST_ROWS = 10;
const MORE_ROWS = 100;
const STATUS_ORDER = ["active", "paused", "retired"];
const UNREPORTED = { pulls: 0, rewards: 0, total_reward: 0, share: 0 };

// A touch screen keeps :hover on whatever was tapped last, though no finger rests there.
let isMouse = false;
for (const type of ["pointerdown", "pointermove"]) {
  addEventListener(type, (event) => (isMouse = event.pointerType === "mouse"));
}

export function armsCard() {
  let [places, filter, limit] = [new Map(), "", FIRST_ROWS];

  function ranked(experiment, report) {
    const reported = new Map(report.arms.map((arm) => [arm.name, arm]));
    const rows = experiment.arms.map((arm) => ({ arm, ...UNREPORTED, ...reported.get(arm.name) }));
    // A row must not move away from under a pointer that is about to click it.
    if (!(isMouse && document.querySelector("table.arms:hover"))) {
      places = new Map(
        rows.toSorted(byRank(report.verdict.leader)).map((row, place) => [row.arm.name, place]),
      );
    }
    const placeOf = ({ arm }) => places.get(arm.name) ?? rows.length;
    return rows.sort((a, b) => placeOf(a) - placeOf(b));
  }

  function oninput(event) {
    filter = event.target.value.trim().toLowerCase();
    redraw();
  }

  function moreButton(arms) {
    const hidden = arms - limit;
    function onclick() {
      limit = hidden > 0 ? limit + MORE_ROWS : FIRST_ROWS;
      redraw();
    }
    const more = hidden > MORE_ROWS ? `Show ${MORE_ROWS} more of` : "Show all";
    return h(
      "button.quiet.more",
      { onclick },
      hidden > 0 ? `${more} ${counted(arms, "arm")}` : "Show fewer",
    );
  }

  function view(experiment, report, mayManage) {
    const rows = ranked(experiment, report);
    const matching = rows.filter(({ arm }) => arm.name.toLowerCase().includes(filter));
    const shown = matching.slice(0, limit);
    const label = "Find an arm";
    const tools = h(
      "div.buttons",
      rows.length > FIRST_ROWS &&
        h("input", { type: "search", placeholder: label, "aria-label": label, oninput }),
      mayManage && changeButton("button", "Add arm", () => addArm(experiment)),
    );
    const hint = [
      "The dot is the best guess",
      experiment.missing_reward === "zero" && ", and allows for rewards still on their way",
      ". The bar is the 95% range, which narrows with traffic. ",
      inOwnWords(report.arms_caveat),
    ];
    return card(
      "Arms",
      { hint, tools },
      shown.length
        ? armsTable(experiment, report, shown, mayManage)
        : h("p.empty", "No arm has such a name."),
      matching.length > FIRST_ROWS && moreButton(matching.length),
    );
  }

  return { view };
}

const byRank = (leader) => (a, b) =>
  STATUS_ORDER.indexOf(a.arm.status) - STATUS_ORDER.indexOf(b.arm.status) ||
  isOver(a.arm) - isOver(b.arm) ||
  (b.arm.name === leader) - (a.arm.name === leader) ||
  isMeasured(b) - isMeasured(a) ||
  b.estimate - a.estimate;
