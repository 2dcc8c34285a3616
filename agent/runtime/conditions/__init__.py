"""The one list of conditions for starting a call. docs/architecture.md says how to add one.

They are asked in order, just before the start is stored and at each look at a hold, and the first answer other than
`Go` counts. So those that refuse come first, then those that hold, then those that ask people again.
"""

from ...core.errors import Transient
from . import account, budget, check, edits, enabled, lapse, preview, replicas, users, votes
from .answers import Answer, Condition, Go, Start, cannot_tell

CONDITIONS: list[Condition] = [
    Condition(account.is_open),
    Condition(users.still_listed),
    Condition(enabled.is_enabled),
    Condition(edits.still_allowed),
    Condition(check.passes),
    Condition(replicas.can_confirm, for_cleanups=True),
    Condition(preview.is_unchanged),
    Condition(votes.pass_the_policy),
    Condition(lapse.is_fresh),
    # Last, so that little time passes between reading a budget and charging it.
    Condition(budget.has_room),
]


async def ask(start: Start) -> Answer:
    """May this call start now? A `Go` has all that the conditions want of the write."""
    go = Go()
    for condition in CONDITIONS:
        if start.call.role == "cleanup" and not condition.for_cleanups:
            continue
        try:
            answer = await condition.ask(start)
        except Transient as error:
            return cannot_tell(str(error))
        if not isinstance(answer, Go):
            return answer
        go = Go({**go.pins, **answer.pins}, [*go.charged, *answer.charged])
    return go
