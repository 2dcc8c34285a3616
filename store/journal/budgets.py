"""How much of each budget is used, across runs and replicas, at a cost that does not grow with its charges.

A budget has two keys for each name and `per`. Neither has an expiry, since Redis could evict such a key and so hand the
budget out again.

- A sorted set has its charges, each named `VERSION:AMOUNT` and scored by its time. Turns of a model are charged side
  by side on one version, so theirs have a random word in its place.
- A hash has its `version`, and the `sum` of the charges that are later than `since`. Lua cannot add decimals, so a
  write only leaves a mark there: `+CHARGE` for a new one, or `-CHARGE` for one that is given back.

A reader adds the marks to the sum, and corrects it by the charges between `since` and the start of its own window. When
those are more than a few, it stores its result as the new sum.
"""

import secrets
from decimal import Decimal

from ...agent.core import clock
from ...agent.core import events as ev
from ...agent.runtime.budgets import first_room
from ..redis.connection import Command, Connection

# A deploy may lengthen a window, so charges are kept this long even where it is shorter.
KEPT_SECONDS = 31 * 86_400
FOLDED_AT = 8
SWEPT_AT_ONCE = 1000
# How many charges are read to find when there is room. The second number is needed only after a deploy has lowered a
# limit.
LOOKED_AHEAD = (16, 2000)


def _keys(connection: Connection, budget: ev.Allowance) -> list[str]:
    total = connection.key(budget.key)
    return [total.removesuffix(":total"), total]


def _member(charge: ev.Allowance) -> str:
    return f"{charge.version}:{charge.amount}"


def _amount(member: bytes) -> Decimal:
    return Decimal(member.partition(b":")[2].decode())


async def spent(connection: Connection, budget: ev.Allowance) -> tuple[Decimal, int]:
    """What is used within the window, and the version."""
    keys, now = _keys(connection, budget), clock.now()
    start = round(now - budget.window, 3)
    version, folds, stored, since, marks, between = await connection.script("journal/spent", keys, start)
    used, since = Decimal(stored.decode()), float(since)
    used += sum(_amount(mark) * (1 if mark[:1] == b"+" else -1) for mark, at in marks if float(at) > since)
    given_back = {mark[1:] for mark, _ in marks if mark[:1] == b"-"}
    used += sum(_amount(member) for member in between if member not in given_back) * (1 if start < since else -1)
    if len(marks) + len(between) >= FOLDED_AT:
        oldest = min(start, now - KEPT_SECONDS)
        await connection.script("journal/fold", keys, folds, str(used), start, oldest, *(mark for mark, _ in marks))
    return used, int(version)


async def room_at(connection: Connection, budget: ev.Allowance) -> float | None:
    """When a budget that is used up will next be under its limit. None if never, or if that is too far to look."""
    used, start = (await spent(connection, budget))[0], round(clock.now() - budget.window, 3)
    span = (_keys(connection, budget)[0], f"({start}", "+inf", "BYSCORE", "WITHSCORES")
    for most in LOOKED_AHEAD:
        flat = await connection.command("ZRANGE", *span, "LIMIT", 0, most)
        if at := first_room(budget, used, zip(map(float, flat[1::2]), map(_amount, flat[::2]), strict=True)):
            return at
    return None


def commands(connection: Connection, taken: list[ev.Allowance], event: ev.Event) -> list[Command]:
    found: list[Command] = []
    for charge in taken:
        (charges, total), member = _keys(connection, charge), _member(charge)
        if isinstance(event, ev.GivenBack):
            found.append(["HSET", total, f"-{member}", ""])
        elif isinstance(event, ev.ModelReplied | ev.TurnLost):
            member = f"{secrets.token_hex(8)}:{charge.amount}"
            found += [["ZADD", charges, event.at, member], ["HSET", total, f"+{member}", ""]]
        else:
            # The version is taken from the time, so that a budget which was swept away never has one of its old
            # versions again.
            version = max(charge.version + 1, int(event.at * 1000))
            found += [["ZADD", charges, event.at, member], ["HSET", total, f"+{member}", "", "version", version]]
        found.append(["ZADD", connection.key("budgets"), "GT", event.at + max(charge.window, KEPT_SECONDS), charges])
    return found


async def sweep(connection: Connection) -> None:
    """Delete the budgets whose last charge is no longer kept."""
    await connection.script("journal/sweep", [connection.key("budgets")], clock.now(), SWEPT_AT_ONCE)
