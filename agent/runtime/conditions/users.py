"""The `users` of each agent and workflow above the call still include the requester."""

from ...core.holds import Hold
from .answers import Answer, Go, Refuse, Start


async def still_listed(start: Start) -> Answer:
    above = (frame for frame in start.run.lineage(start.call) if frame.kind in ("agent", "workflow"))
    frames = [frame for frame in above if not start.run.is_triggered(frame)]
    callees, directory = [await start.bound.resolve(frame) for frame in frames], start.bound.host.directory

    async def look() -> Answer:
        for callee in callees:
            if await directory.includes(callee.users, start.run.requester):
                continue
            # The requester may be in a group that was renamed or disabled, so the call is held and not refused.
            if missing := await directory.unknown_groups(callee.users or ()):
                return Hold(f"The `users` of {callee.name} name {', '.join(missing)}, which cannot be found.")
            return Refuse(f"The requester may no longer use {callee.name}, so {start.call.tool} was not started.")
        return Go()

    return await start.looked_up(look)
