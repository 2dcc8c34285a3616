"""What the reviewers were shown, the preview and the arguments, is what today's code would show them."""

from .. import gate
from .answers import Answer, Ask, Go, Start


async def is_unchanged(start: Start) -> Answer:
    if (approval := start.approval) is None:
        return Go()
    gate.require_stable(start.callee, start.checked)
    if await start.is_as_shown(approval):
        return Go()
    # The card marks what has changed, so it needs no reason.
    return Ask(await start.required())
