"""The tool's `enabled` is still true for this requester and these arguments."""

from .answers import Answer, Go, Refuse, Start


async def is_enabled(start: Start) -> Answer:
    if await start.bound.enabled(start.callee, start.call, start.checked.native):
        return Go()
    return Refuse(f"{start.call.tool} is no longer available to this requester.")
