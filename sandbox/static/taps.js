// The second half of a double tap must not land on something that the first half brought there.

import { go } from "./session.js";

const DOUBLE_TAP_MS = 600;
const FINGER_PX = 24;
let last;
let timer;

/** Whether a card's button has just been tapped. The conversation then stays as it is until the double tap is over. */
export const isUnderFinger = () => Boolean(last?.onCard);

function onTap(event) {
  // A click that came from the keyboard has no place on the screen.
  if (!event.detail) return;
  const control = event.target.closest("a, button");
  if (last && Math.hypot(event.x - last.x, event.y - last.y) < FINGER_PX) {
    // The first tap has pressed a card's button, or has opened or closed a thread or a form.
    if (control && (last.onCard || control !== last.control)) {
      event.preventDefault();
      event.stopPropagation();
    }
    return;
  }
  last = { x: event.x, y: event.y, control, onCard: control?.matches("#panes button.button") };
  clearTimeout(timer);
  timer = setTimeout(() => {
    last = null;
    go({});
  }, DOUBLE_TAP_MS);
}

addEventListener("click", onTap, { capture: true });
