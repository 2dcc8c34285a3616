"""How much of each budget is used, across runs and replicas.

A budget is a sorted set, one for each name and `per`. A member is a charge, scored by its time. One more member holds
the version, as a negative score, and commit.lua takes a charge only on top of the version that it was measured
against. These keys have no expiry, since Redis could evict such a key and so hand the budget out again.
"""

from decimal import Decimal

from ...agent.core import clock
from ...agent.core import events as ev
from ...agent.core.values import digest
from ..redis.connection import Command, Connection

VERSION = "version"
SWEPT_AT_ONCE = 1000


def key(connection: Connection, budget: ev.Allowance) -> str:
    return connection.key("budget", budget.name, digest(budget.per))


def _member(charge: ev.Allowance) -> str:
    return f"{charge.version}:{charge.amount}"


async def spent(connection: Connection, budget: ev.Allowance) -> tuple[Decimal, int]:
    """What is used within the window, and the version."""
    words = ("ZRANGE", key(connection, budget), 0, -1, "WITHSCORES")
    scores: dict[bytes, float] = dict(await connection.command(*words, withscores=True))
    version, since = -int(scores.pop(VERSION.encode(), 0)), clock.now() - budget.window
    amounts = (Decimal(member.partition(b":")[2].decode()) for member, at in scores.items() if at > since)
    return sum(amounts, Decimal(0)), version


def commands(connection: Connection, event: ev.CallStarted | ev.GivenBack) -> list[Command]:
    if isinstance(event, ev.GivenBack):
        return [["ZREM", key(connection, charge), _member(charge)] for charge in event.charges]
    found: list[Command] = []
    for charge in event.charges:
        # Taken from the time, so that a budget which was swept away never comes back with a version that it has had.
        name, version = key(connection, charge), max(charge.version + 1, int(event.at * 1000))
        found += [
            ["ZREMRANGEBYSCORE", name, 0, event.at - charge.window],
            ["ZADD", name, event.at, _member(charge), -version, VERSION],
            ["ZADD", connection.key("budgets"), "GT", event.at + charge.window, name],
        ]
    return found


async def sweep(connection: Connection) -> None:
    """Delete the budgets whose last charge has left its window."""
    await connection.script("journal/sweep", [connection.key("budgets")], clock.now(), SWEPT_AT_ONCE)
