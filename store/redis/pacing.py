"""Rate limits that all replicas share."""

from typing import NamedTuple

from .connection import Connection


class Pace(NamedTuple):
    interval: float
    burst: int


async def turn(connection: Connection, bucket: str, pace: Pace, *, book: bool = False, closed_for: float = 0) -> float:
    """Seconds until it is the caller's turn. See pace.lua."""
    wait_ms = await connection.script(
        "redis/pace",
        [connection.key("pace", bucket)],
        interval_ms=int(pace.interval * 1000),
        burst=pace.burst,
        book=book,
        closed_ms=int(closed_for * 1000),
    )
    return wait_ms / 1000
