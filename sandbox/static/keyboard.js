// Keyboard navigation. Each list is one stop for Tab, and the arrow keys move within it.

import { $ } from "./dom.js";

const ROWS = { "#people": "button", "#sidebar": "button", "#suggestions": "button", "[role=log]": "article" };
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const shown = (selector) => [...document.querySelectorAll(selector)].findLast((one) => one.checkVisibility());

function rows() {
  return Object.entries(ROWS).flatMap(([row, item]) =>
    [...document.querySelectorAll(row)].map((element) => [...element.querySelectorAll(item)]),
  );
}

function placeStops() {
  for (const items of rows()) {
    const stop =
      items.find((item) => item.contains(document.activeElement)) ??
      items.find((item) => item.matches("[aria-pressed=true], [aria-current], article:last-child")) ??
      items[0];
    for (const item of items) {
      for (const one of [item, ...item.querySelectorAll(".tools button, .replies")]) one.tabIndex = item === stop ? 0 : -1;
    }
  }
}

/** Runs `redraw`. If that hides or removes what had the focus, the focus goes to the conversation in view. */
export function keepingFocus(redraw) {
  const had = document.activeElement !== document.body;
  redraw();
  placeStops();
  const lost = document.activeElement === document.body || !document.activeElement.checkVisibility();
  if (had && lost) shown("#panes .scroll")?.focus({ preventScroll: true });
}

document.addEventListener("focusin", placeStops);
document.addEventListener("keydown", (event) => {
  const items = event.key in STEPS && !event.altKey && rows().find((row) => row.includes(event.target));
  if (!items) return;
  event.preventDefault();
  items[items.indexOf(event.target) + STEPS[event.key]]?.focus();
});
$("skip").onclick = () => (shown(".composer textarea") ?? $("home")).focus();
