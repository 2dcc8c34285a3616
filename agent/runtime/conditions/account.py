"""The requester's account is not known to be closed."""

from .answers import Answer, Go, Refuse, Start


async def is_open(start: Start) -> Answer:
    async def look() -> Answer:
        if await start.bound.host.directory.is_closed(start.run.requester, fresh=start.is_gated):
            return Refuse(f"The requester's account is closed, so {start.call.tool} was not started.", ends_run=True)
        return Go()

    return await start.looked_up(look)
