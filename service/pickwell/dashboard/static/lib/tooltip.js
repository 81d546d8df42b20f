// The charts' tooltip. plotly.js draws its own inside the chart, which cuts a long one off.

import { render } from "./dom.js";

const GAP = 14;
const EDGE = 6;

const tooltip = Object.assign(document.createElement("div"), { className: "tooltip" });
tooltip.setAttribute("role", "tooltip");

/** Shows `content` beside a point of the window, and wholly within it. */
export function showTooltip(content, { clientX: x, clientY: y }) {
  render(document.body.appendChild(tooltip), content);
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const { clientWidth, clientHeight } = document.documentElement;
  const within = (start, room) => `${Math.max(Math.min(start, room - EDGE), EDGE)}px`;
  const left = x > clientWidth / 2 ? x - GAP - width : x + GAP;
  tooltip.style.left = within(left, clientWidth - width);
  tooltip.style.top = within(y - height / 2, clientHeight - height);
}

export const hideTooltip = () => tooltip.remove();

// A finger never leaves a chart as a mouse does.
for (const type of ["touchstart", "scroll", "hashchange"]) addEventListener(type, hideTooltip);
