"""The one list of conditions for starting a call. CONTRIBUTING.md says how to add one.

They are asked in order, just before the start is stored and at each look at a hold, and the first answer other than
`Go` counts. A freeze comes first, since it must hold while everything else is down. Then come those that refuse, those
that hold, and those that ask people again. A window comes after those, so that people are asked before it opens.
"""

from ...core.errors import Transient
from . import account, budget, check, edits, enabled, freeze, lapse, preview, replicas, spend, users, votes, window
from .answers import Answer, Condition, Go, Start, cannot_tell

CONDITIONS: list[Condition] = [
    Condition(freeze.is_thawed, for_cleanups=True, for_turns=True),
    Condition(account.is_open),
    Condition(users.still_listed),
    Condition(enabled.is_enabled),
    Condition(edits.still_allowed),
    Condition(check.passes),
    Condition(replicas.can_confirm, for_cleanups=True),
    Condition(preview.is_unchanged),
    Condition(votes.pass_the_policy),
    Condition(lapse.is_fresh),
    Condition(window.is_open),
    Condition(spend.has_room, for_calls=False, for_turns=True),
    # Last, so that little time passes between reading a budget and charging it.
    Condition(budget.has_room),
]


async def ask(start: Start) -> Answer:
    """May this call start now? A `Go` has the pins and charges of all the conditions."""
    go = Go()
    for condition in CONDITIONS:
        if not condition.is_about(start.call):
            continue
        try:
            answer = await condition.ask(start)
        except Transient as error:
            return cannot_tell(str(error))
        if not isinstance(answer, Go):
            return answer
        if any(answer):
            go = Go({**go.pins, **answer.pins}, [*go.charged, *answer.charged])
    return go
