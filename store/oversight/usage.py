"""The tokens that models have used, summed by the hour. The sums are kept apart from the runs, and so outlive them.

Each day has a hash, named by its number since the epoch, so no turn has to keep an index. A field is a letter for what
is counted, and then the hour, the agent, the requester and the model as a JSON array.
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from pydantic_core import from_json, to_json

from ...agent.core import clock
from ...agent.core import events as ev
from ...agent.core.state import Run
from ..redis.connection import Command, Connection

HOUR, DAY = 3600, 86_400
KEPT_DAYS = 400
AT_ONCE = 500
# A sweep catches up on this many days on which no replica ran. Any older sums stay, and are never read.
SWEPT_DAYS = 60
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


def _key(connection: Connection, day: int) -> str:
    return connection.key("usage", str(day))


def commands(connection: Connection, run: Run, use: ev.Use, at: float) -> list[Command]:
    """What the write that stores a turn adds to the sums."""
    key, whose = _key(connection, int(at // DAY)), to_json([hour_of(at), use.agent, run.requester.id, use.model])
    found: list[Command] = [
        ["HINCRBY", key, b"i" + whose, use.input_tokens],
        ["HINCRBY", key, b"o" + whose, use.output_tokens],
    ]
    if use.estimated:
        found.append(["HINCRBY", key, b"e" + whose, use.input_tokens + use.output_tokens])
    return found


async def sums(connection: Connection, since: float) -> AsyncIterator[Sum]:
    """The sums of the hour that `since` is in, and of each later one. Only one day is in memory at a time."""
    today = int(clock.now() // DAY)
    # A replica's clock may be ahead of ours.
    for day in range(max(int(since // DAY), today - KEPT_DAYS), today + 2):
        # A scan may give a field twice.
        fields: dict[bytes, bytes] = {}
        cursor = None
        while cursor != 0:
            cursor, page = await connection.command("HSCAN", _key(connection, day), cursor or 0, "COUNT", AT_ONCE)
            fields.update(page)
        for field, tokens in fields.items():
            hour, agent, requester, model = from_json(field[1:])
            if hour >= hour_of(since):
                yield Sum(agent, requester, model, _COUNTS[field[:1]], int(tokens))


async def sweep(connection: Connection) -> None:
    """Delete the days that are no longer kept."""
    oldest = int(clock.now() // DAY) - KEPT_DAYS
    await connection.command("UNLINK", *(_key(connection, day) for day in range(oldest - SWEPT_DAYS, oldest)))
