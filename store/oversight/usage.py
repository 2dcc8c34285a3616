"""The tokens that models have used, summed by the hour. The sums are kept apart from the runs, and so outlive them.

Each hour has a hash, which a sorted set lists by its start. A field is a letter for what is counted, and then the
agent, the requester and the model as a JSON array.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from pydantic_core import from_json, to_json

from ...agent.core import clock
from ...agent.core import events as ev
from ...agent.core.state import Run
from ..redis.connection import Command, Connection

HOUR = 3600
KEPT_DAYS = 400
AT_ONCE = 500
_COUNTS = {b"i": "input_tokens", b"o": "output_tokens", b"e": "estimated_tokens"}


class Sum(NamedTuple):
    """One count of one hour. `estimated_tokens` is the input and output of the turns that hold an estimate."""

    agent: str
    requester: str
    model: str
    kind: str
    tokens: int


def hour_of(at: float) -> int:
    return int(at // HOUR) * HOUR


def commands(connection: Connection, run: Run, use: ev.Use, at: float) -> list[Command]:
    """What the write that stores a turn adds to the sums."""
    hour, whose = hour_of(at), to_json([use.agent, run.requester.id, use.model])
    key = connection.key("usage", str(hour))
    found: list[Command] = [
        ["HINCRBY", key, b"i" + whose, use.input_tokens],
        ["HINCRBY", key, b"o" + whose, use.output_tokens],
        ["ZADD", connection.key("usage"), hour, key],
    ]
    if use.estimated:
        found.append(["HINCRBY", key, b"e" + whose, use.input_tokens + use.output_tokens])
    return found


async def sums(connection: Connection, since: float) -> AsyncIterator[Sum]:
    """Those of the hour that `since` is in, and of each later one. Only one hour is in memory at a time."""
    for key in await connection.command("ZRANGE", connection.key("usage"), hour_of(since), "+inf", "BYSCORE"):
        # A scan may give a field twice.
        fields: dict[bytes, bytes] = {}
        cursor = None
        while cursor != 0:
            cursor, page = await connection.command("HSCAN", key, cursor or 0, "COUNT", AT_ONCE)
            fields.update(page)
        for field, tokens in fields.items():
            agent, requester, model = from_json(field[1:])
            yield Sum(agent, requester, model, _COUNTS[field[:1]], int(tokens))


async def sweep(connection: Connection) -> None:
    """Delete the hours that are no longer kept."""
    await connection.script("journal/sweep", [connection.key("usage")], clock.now() - KEPT_DAYS * 86_400, AT_ONCE)
