"""The store's replicas confirm writes, so that a failover could not repeat the start."""

from .answers import Answer, Go, Start


async def can_confirm(start: Start) -> Answer:
    """Only a tool that is already held is tested here. Any other is confirmed after its start has been stored."""
    is_held = start.call.kind == "tool" and start.run.wait_on(start.call)
    return (await start.bound.journal.try_confirming() if is_held else None) or Go()
