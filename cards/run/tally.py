"""What came of a run's gated calls, according to the journal and not to the model's account of them."""

from typing import NamedTuple

from ...agent.core.state import Tally
from ...agent.core.views import MaskedRun
from ..kit import text as t
from ..wait.naming import short_values

# The gravest first.
MARKS = ("⚠️", "🚫", "⌛", "⏹️", "✅")
TROUBLE, REJECTED, EXPIRED, NOT_RUN, FINE = MARKS
# An outcome that came this shortly before the run's end needs no time of its own.
SAME_TIME_SECONDS = 600


class _Ending(NamedTuple):
    mark: str
    # The words that follow the name of the calls, such as "ran".
    words: str


def mark(run: MaskedRun) -> str:
    """The green tick only if nothing was rejected, failed, expired or unknown."""
    return min((ending.mark for _, ending in _rows(run)), key=MARKS.index, default=FINE)


def happened(run: MaskedRun, *, naming: bool = True) -> list[str]:
    """A few words of mrkdwn for each outcome, the gravest first. Without `naming`, they mention nobody."""
    lines: list[str] = []
    for row, ending in sorted(_rows(run), key=lambda pair: (MARKS.index(pair[1].mark), -pair[0].at)):
        by = f" by {t.user(row.by)}" if naming and row.by and row.outcome == "rejected" else ""
        when = "" if run.ended and run.ended - row.at < SAME_TIME_SECONDS else f", {t.when(row.at)}"
        lines.append(f"{_name(row)} {ending.words}{by}{_which(row)}{when}")
    return lines


def _rows(run: MaskedRun) -> list[tuple[Tally, _Ending]]:
    """The tally's rows with their wording. A `ctx.approve` that passed is left out, since its steps are listed."""
    rows = [row for row in run.tally if (row.kind, row.outcome) != ("approve", "ok")]
    latest = {row.tool: row for row in rows}
    return [(row, _ending(row, asked_again=latest[row.tool] is not row)) for row in rows]


def _is_answer(row: Tally) -> bool:
    """Whether the row is about an agent's answer. Once an agent has started, only its answer can be refused."""
    return row.kind == "agent" and row.started and bool(row.outcome in ("rejected", "expired") or row.turned_down)


def _which(row: Tally) -> str:
    """The arguments that tell a call without a title from others of its tool."""
    values = (
        [] if row.title or row.count > 1 or row.kind == "approve" or _is_answer(row) else short_values(row.arguments)
    )
    return f" ({t.inert(', '.join(values), 80)})" if values else ""


def _name(row: Tally) -> str:
    if _is_answer(row):
        return f"the answer of {t.inert(row.tool, 64)}"
    if row.cleanup:
        return f"{'the clean-up' if row.count == 1 else t.count(row.count, 'clean-up')} {t.inert(row.tool, 64)}"
    if row.title and row.count == 1:
        return t.inert(row.title, 100)
    if row.kind == "approve":
        return "the request" if row.count == 1 else f"{row.count:,} requests"
    return t.inert(row.tool, 64) if row.count == 1 else f"{row.count:,} calls of {t.inert(row.tool, 64)}"


def _ending(row: Tally, *, asked_again: bool) -> _Ending:
    if row.turned_down == "invalid":
        # A model that has mended its arguments has done no harm.
        return _Ending(FINE if asked_again else TROUBLE, "turned down as not valid")
    if row.turned_down == "unstaffed":
        return _Ending(TROUBLE, "had nobody who could approve")
    if row.cleanup and not row.started:
        return _Ending(TROUBLE, "did not run")
    if row.cleanup and row.outcome == "ok":
        return _Ending(FINE, "ran early")
    if row.unclaimed:
        return _Ending(EXPIRED, "allowed, but its caller never came back for it")
    match row.outcome:
        case "ok" if row.permit:
            return _Ending(FINE, "reported as done")
        case "error" | "partial" if row.permit and row.started:
            return _Ending(TROUBLE, "reported as failed" + ", and may have taken effect" * (row.outcome == "partial"))
        case "ok":
            return _Ending(FINE, "ran")
        case "rejected":
            return _Ending(REJECTED, "rejected")
        case "expired":
            return _Ending(EXPIRED, "expired without a decision")
        case "unknown":
            return _Ending(TROUBLE, "may or may not have taken effect")
        case "partial":
            return _Ending(TROUBLE, "failed, and may have taken effect")
        case "error":
            return _Ending(TROUBLE, "failed" if row.started else "did not run")
        case "skipped" | "cancelled":
            return _Ending(NOT_RUN, "stopped part of the way" if row.started else "did not run")
