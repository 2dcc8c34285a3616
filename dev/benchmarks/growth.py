"""Whether a big run costs in proportion to its work. The worker is in this process, so a profiler sees it."""

import asyncio
import contextlib
import gc
import statistics
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Any, NamedTuple

from signoff.agent.core.events import Asked, Event
from signoff.agent.core.state import Run
from signoff.store.runs import Store

from .engine import working
from .results import Row
from .rig import big_runs
from .rig.processes import model_server, redis_server, until

PASSES = 5
CALLS, CHARS, TIMES_SENT = 64, 20_000, 5


class Cost(NamedTuple):
    # Of this process and Redis together.
    cpu_ms: float
    bytes_sent: int


class Meter:
    def __init__(self, store: Store, redis: Any) -> None:
        self.store, self._redis = store, redis
        self._ended = asyncio.Queue[Run]()
        store.observers.append(self._observe)

    def _observe(self, run: Run, events: list[Event]) -> None:
        if any(event.type == "ended" for event in events):
            self._ended.put_nowait(run)

    async def cost(self, asked: Asked, calls: int) -> Cost:
        """What this run takes from start to end, in which it must make that many calls."""
        big_runs.done.clear()
        gc.collect()
        before = await self._so_far()
        await self.store.start(asked)
        run = await asyncio.wait_for(self._ended.get(), 600)
        after = await self._so_far()
        assert (run.ending, len(big_runs.done)) == ("done", calls), (run.error, len(big_runs.done))
        await until("the worker to let go", lambda: not self.store.work.held)
        return Cost(after.cpu_ms - before.cpu_ms, after.bytes_sent - before.bytes_sent)

    async def _so_far(self) -> Cost:
        info = await self._redis.info("cpu", "stats")
        seconds = time.process_time() + info["used_cpu_user"] + info["used_cpu_sys"]
        return Cost(seconds * 1000, info["total_net_input_bytes"])


@contextlib.asynccontextmanager
async def metered() -> AsyncGenerator[Meter]:
    async with redis_server(durable=False) as (url, redis), model_server() as model:
        environment = {"REDIS_URL": url, "OPENAI_BASE_URL": model, "OPENAI_API_KEY": "unused"}
        async with working(big_runs.agents, environment) as (store, _):
            # As `signoff serve` does.
            gc.freeze()
            yield Meter(store, redis)


async def _compared(
    measure: str, run_of: Callable[[int], tuple[Asked, int]], small: int, large: int, target: int, quick: bool
) -> Row:
    """`run_of` gives the first event of a run of some size, and the number of calls that it makes."""
    passes: list[tuple[float, float]] = []
    async with metered() as meter:
        await meter.cost(*run_of(small))
        for _ in range(1 if quick else PASSES):
            # The machine's speed drifts, so the large run stands between two small ones.
            before, big, after = [(await meter.cost(*run_of(size))).cpu_ms for size in (small, large, small)]
            passes.append((big, (before + after) / 2))
    ratio = statistics.median(big / little for big, little in passes)
    big, little = map(statistics.median, zip(*passes, strict=True))
    figure = f"{ratio:.1f} times ({big:,.0f} ms against {little:,.0f} ms)"
    return Row(measure, figure, f"at most {target} times", ratio <= target, {"cpu_ms": passes})


async def steps(quick: bool) -> AsyncIterator[Row]:
    """CPU for a workflow of 1,000 steps against 100."""

    def run_of(total: int) -> tuple[Asked, int]:
        return big_runs.steps.asked({"total": total}, big_runs.REQUESTER), total

    yield await _compared("CPU for a workflow of 1,000 steps against 100", run_of, 100, 1000, 12, quick)


async def inner_steps(quick: bool) -> AsyncIterator[Row]:
    """CPU for 200 steps against 50, whose function is defined inside the workflow."""

    def run_of(total: int) -> tuple[Asked, int]:
        return big_runs.inner_steps.asked({"total": total}, big_runs.REQUESTER), total

    measure = "CPU for 200 steps against 50, whose function is defined inside the workflow"
    yield await _compared(measure, run_of, 50, 200, 5, quick)


async def sub_agents(quick: bool) -> AsyncIterator[Row]:
    """CPU for 16 sub-agents with 16 calls each, against 4 with 4."""
    measure = "CPU for 16 sub-agents with 16 calls each, against 4 with 4"
    yield await _compared(measure, lambda side: (big_runs.square(side), side * side), 4, 16, 20, quick)


async def bytes_sent(quick: bool) -> AsyncIterator[Row]:
    """Bytes sent to Redis for 64 calls of 20 kB in one turn."""
    async with metered() as meter:
        await meter.cost(big_runs.one_turn(1, 1), 1)
        sent = (await meter.cost(big_runs.one_turn(CALLS, CHARS), CALLS)).bytes_sent
    arguments = sum(big_runs.done)
    yield Row(
        f"Bytes sent to Redis for {CALLS} calls of {CHARS // 1000} kB in one turn, against their arguments",
        f"{sent / arguments:.1f} times ({sent / 1e6:.2f} MB against {arguments / 1e6:.2f} MB)",
        f"at most {TIMES_SENT} times",
        sent <= arguments * TIMES_SENT,
        {"bytes": sent, "argument_bytes": arguments},
    )
