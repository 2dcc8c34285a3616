"""Standing votes on a card: what one would cover, and what has come of those that were given there."""

from collections.abc import Sequence

from ...agent.core import clock
from ...agent.core.events import StandingEnd, StandingTerms
from ...agent.core.redaction import MASK
from ...agent.core.state import Standing
from ...agent.core.values import as_duration, as_text
from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, button
from ..kit.refs import Ref

MOST_NAMED = 5
MOST_GIVERS = 4
_ENDS: dict[StandingEnd, str] = {
    "stopped": "That was stopped",
    "rejection": "That ended with a rejection",
    "doubt": "That ended when a call’s outcome was in doubt",
    "policy": "That ended when the policy changed",
    "voter": "That ended when they could no longer vote",
}


def is_offered(waits: Sequence[MaskedWait]) -> bool:
    """Whether the card offers a standing vote. A batch does only if its calls agree in the `same` parameters."""
    if not ((terms := waits[0].stage.standing) and all(wait.offers_standing for wait in waits)):
        return False
    values = {as_text([wait.call.arguments.get(name) for name in terms.same]) for wait in waits}
    return not waits[1:] or (len(values) == 1 and MASK not in values.pop())


def offer(waits: Sequence[MaskedWait]) -> list[str]:
    if not (is_offered(waits) and (terms := waits[0].stage.standing)):
        return []
    return [f"*Allow more* gives your vote to {_covered(waits[0], terms)}, for {as_duration(terms.within)}."]


def _covered(wait: MaskedWait, terms: StandingTerms) -> str:
    named = t.in_words([t.inert(name, 40) for name in terms.same], MOST_NAMED)
    same = f"the same {named}" if named else "any arguments"
    return f"up to {t.count(terms.times, 'more call')} of {t.inert(wait.call.tool, 64)} with {same} in this run"


def given_on(waits: Sequence[MaskedWait]) -> list[tuple[MaskedWait, Standing]]:
    return [(wait, given) for wait in waits for given in wait.run.standing if given.wait == wait.id]


def _holds(wait: MaskedWait, given: Standing, now: float | None) -> bool:
    """A standing vote outlasts the end of its run, which a follow-up may continue, unless the run was cancelled."""
    return given.holds(clock.now() if now is None else now) and wait.run.ending != "cancelled"


def granted(waits: Sequence[MaskedWait], now: float | None) -> list[str]:
    """A line for each standing vote that was given on this card."""
    return t.at_most([_told(wait, given, now) for wait, given in reversed(given_on(waits))], MOST_GIVERS)


def _told(wait: MaskedWait, given: Standing, now: float | None) -> str:
    who, used = t.user(given.by), f"{given.used} of {given.terms.times}"
    if _holds(wait, given, now):
        return f"⏩ {who} allows {_covered(wait, given.terms)}, until {t.when(given.until)}. *{used} used.*"
    if given.ended:
        end = _ENDS[given.ended] + (f" by {t.user(given.ended_by)}" if given.ended_by else "")
    elif given.used >= given.terms.times:
        end = "No more are allowed"
    else:
        end = "That ended with the run" if wait.run.ending == "cancelled" else f"That ended {t.when(given.until)}"
    return f"{who} allowed more like this, and {used} were used. {end}."


def stop_button(waits: Sequence[MaskedWait], now: float | None) -> list[Block]:
    """For all of the card's standing votes that still hold."""
    held = tuple(dict.fromkeys(wait.id for wait, given in given_on(waits) if _holds(wait, given, now)))
    return [button("Stop allowing", "stop_allowing", Ref(waits[0].run.id, held[0], items=held))] if held else []
