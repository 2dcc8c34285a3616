"""Whether a call under a budget costs more as the budget's window fills."""

import statistics
from collections.abc import AsyncIterator
from decimal import Decimal

from signoff.agent.core import clock
from signoff.agent.core import events as ev
from signoff.store.journal import budgets
from signoff.store.redis.connection import Connection

from .growth import metered
from .results import Row
from .rig import big_runs

FEW, MANY, STEPS, TARGET = 500, 50_000, 100, 1.2


async def _charge(connection: Connection, owner: str, count: int) -> None:
    """Write this many charges, as the starts of calls do."""
    budget = big_runs.SPENDING
    allowance = ev.Allowance(name=budget.name, per=owner, amount=Decimal(1), limit=budget.limit, window=budget.window)
    for _ in range(count):
        _, allowance.version = await budgets.spent(connection, allowance)
        started = ev.CallStarted(call=0, at=clock.now(), excused=[ev.Stage(budget=allowance)])
        await connection.together(*budgets.commands(connection, started.charges, started))


async def full_window(quick: bool) -> AsyncIterator[Row]:
    """CPU of a worker and Redis for a call under a budget, with few and with many charges in its window."""
    many, costs = MANY // 10 if quick else MANY, list[tuple[float, float]]()
    async with metered() as meter:
        await _charge(meter.store.connection, "many", many)
        for number in range(2 if quick else 10):
            await _charge(meter.store.connection, few := f"few {number}", FEW)
            low, high = [await meter.cost(big_runs.spending(owner, STEPS), STEPS) for owner in (few, "many")]
            costs.append((low.cpu_ms / STEPS, high.cpu_ms / STEPS))
    # The first pass warms the process up.
    ratio = statistics.median(high / low for low, high in costs[1:])
    low, high = (statistics.median(column) for column in zip(*costs[1:], strict=True))
    yield Row(
        f"CPU of a call under a budget with {many:,} charges in its window, against {FEW:,}",
        f"{ratio:.2f} times ({high:.1f} ms and {low:.1f} ms)",
        f"At most {TARGET} times",
        ratio <= TARGET,
    )
