"""What is unusual about an open card, which stands right under its heading: why it is asked, and what would hold it."""

from collections.abc import Sequence

from ...agent.core.oversight.freezes import Frozen
from ...agent.core.views import MaskedWait
from ..kit import text as t
from .budget import budget_use
from .progress import window_change
from .verdict import editor

MOST_FREEZES = 3


def lines(waits: Sequence[MaskedWait], frozen: Frozen, now: float) -> list[str]:
    """As mrkdwn, for one wait or for those of a batch. Most cards have none."""
    wait = waits[0]
    found = [*_asked_anew(wait), *budget_use(waits), *frozen_lines(wait, frozen), *_window(wait, now)]
    if wait.run.paused and wait.kind != "pause":
        found.append("⏸️ The run is paused. You can decide now, and it goes on once it is resumed.")
    return found


def _asked_anew(wait: MaskedWait) -> list[str]:
    if wait.editor:
        return [f"✏️ Edited by {editor(wait)}. Earlier approvals no longer count."]
    if wait.revision:
        return ["🔄 The details changed after this was approved, so those approvals no longer count."]
    if wait.asked_because:
        return [f"🔄 Asked again. {t.escape(wait.asked_because)}"]
    if wait.after_refusal:
        was_rejected = any((row.tool, row.outcome) == (wait.call.tool, "rejected") for row in wait.run.tally)
        became = "was rejected" if was_rejected else "was not approved"
        return [f"🚫 An earlier one in this run {became}, so each now needs approval."]
    return []


def frozen_lines(wait: MaskedWait, frozen: Frozen) -> list[str]:
    """For an open approval whose call a freeze would hold."""
    lines = [
        f"🧊 {t.escaped_line(freeze.who, 80)} froze {'everything' if freeze.name == '*' else t.inert(freeze.name, 64)}"
        + (f": {t.inert(freeze.reason, 200)}" if freeze.reason else ".")
        for freeze in (wait.call.frozen_by(frozen) if wait.kind in ("approval", "doubt") else ())
    ]
    return [*t.at_most(lines, MOST_FREEZES), "It can be decided now, and starts only after the thaw."] if lines else []


def _window(wait: MaskedWait, now: float) -> list[str]:
    match window_change(wait, now):
        case True, until:
            return [f"🕒 It runs only in its window, which is open until {t.when(until)}."]
        case False, until:
            return [f"🕒 Once approved, it runs {t.when(until)}, when its window opens."]
        case _:
            return []
