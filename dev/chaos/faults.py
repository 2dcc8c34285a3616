"""Every fault, by name. Each returns once it has really happened."""

import asyncio
import contextlib
import random
import signal
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from signoff.sandbox import Hang, Raw, Sandbox
from signoff.store.redis.replication import CONFIRM_SECONDS

from .fleet import Fleet, Redis
from .jobs import Jobs
from .ledger import Ledger
from .operator import EVERYTHING, Operator

LEASE_SECONDS = 1
# Long enough for another replica to take over, and for people to decide its doubt card.
STALL_SECONDS = 3.5 * LEASE_SECONDS
WRITES = ("asked", "model_replied", "wait_opened", "voted", "call_started", "call_finished", "call_lost", "ended")
BOUNDARIES = [f"{side} {what}" for what in (*WRITES, "lease", "effect", "post", "edit") for side in ("before", "after")]
BOUNDARIES.append("after claim")
STALLS = ["before call_started", "after call_started", "before effect", "after effect", "after lease", "after post"]
# Longer than a replica goes by an old reading of the freezes.
FREEZE_SECONDS = 1.2
# Tools, an agent, a workflow, a permit, a clean-up and a pattern.
FREEZABLE = ["pay", "note", "billing", "onboard", "ship", "revoke", "?[ei]*"]
# The groups of faults that are the operator's doing, and come one at a time.
OPERATORS = ("a freeze", "an offboarding")
_ERROR = {"error": {"message": "Try again.", "type": "server_error"}}

Fault = Callable[[], Awaitable[None]]


class NoSuchFault(LookupError):
    pass


class Faults:
    def __init__(
        self, slack: Sandbox, fleet: Fleet, redis: Redis, jobs: Jobs, ledger: Ledger, operator: Operator
    ) -> None:
        self._operator = operator
        self._slack, self._fleet, self._redis, self._jobs, self._ledger = slack, fleet, redis, jobs, ledger
        self._chance = random.Random(jobs.seed)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        slack_faults = {"429": 429, "500": 500, "nothing": "hang", "nothing, having acted": "drop_after"}
        model_faults = {"429": Raw(_ERROR, 429, {"retry-after": "1"}), "500": Raw(_ERROR, 500), "nothing": Hang()}
        # The part of a name before the colon is its group in the report.
        self.named: dict[str, Fault] = {
            "kill -9 at random": partial(self._kill, None),
            **{f"kill -9 at a boundary: {point}": partial(self._kill, point) for point in BOUNDARIES},
            "a stall past the lease: at random": partial(self._stall, None),
            **{f"a stall past the lease: {point}": partial(self._stall, point) for point in STALLS},
            "SIGTERM": self._terminate,
            "a rolling deploy of another agents file": self._deploy,
            "Redis killed: at random": self._kill_redis,
            **{f"Redis killed: {p}": partial(self._kill_redis_at, p) for p in ("before voted", "after effect")},
            "Redis stalled or full: stalled": self._stall_redis,
            "Redis stalled or full: full": self._fill_redis,
            "Redis's replica promoted: at once": partial(self._promote, 0),
            "Redis's replica promoted: after it has lagged": partial(self._promote, CONFIRM_SECONDS + 1),
            "Redis's replica promoted: before claim": partial(self._promote_at, "before claim"),
            "a freeze: of two names": self._freeze_two,
            "a freeze: of everything, before call_started": partial(self._freeze_at, "before call_started"),
            "a freeze: of everything, before claim": partial(self._freeze_at, "before claim"),
            "an offboarding": operator.offboard,
            "sockets dropped or silent: dropped": partial(self._cut, slack.drop_sockets),
            "sockets dropped or silent: silent": partial(self._cut, slack.silence_sockets),
            "a tool raises after its effect": self._raise,
            **{
                f"Slack fails: {method} answers {name}": partial(self._fail_slack, method, how)
                for method in ("chat.postMessage", "chat.update")
                for name, how in slack_faults.items()
            },
            **{f"the model fails: {name}": partial(self._fail_model, how) for name, how in model_faults.items()},
        }

    def schedule(self, count: int | None, only: str, without: Sequence[str]) -> list[str]:
        """Shuffled rounds of every fault whose name holds `only`. One round if there is no count."""
        names = [name for name in self.named if only.lower() in name.lower()]
        if "started" in without:
            # A call that is not known to have started is never counted as lost.
            names = [name for name in names if "call_lost" not in name]
        if "permit" not in self._jobs.shapes:
            names = [name for name in names if not name.endswith("claim")]
        if not names:
            raise NoSuchFault(f"No fault has {only!r} in its name. They are:\n" + "\n".join(self.named))
        count = len(names) if count is None else count
        rounds = [self._chance.sample(names, len(names)) for _ in range(0, count, len(names))]
        return [name for shuffled in rounds for name in shuffled][:count]

    async def _victim(self, point: str | None) -> int:
        """Any replica, or the next to reach a point, which has stopped there."""
        if point is None:
            await asyncio.sleep(self._chance.random() / 4)
            return self._chance.choice(await self._slack.until(lambda: self._fleet.pids, 60))
        async with self._locks[point]:
            start = len(self._ledger.entries())
            try:
                while True:
                    # Armed anew now and then, since a replica may be killed as it takes the trap.
                    self._ledger.arm(point)
                    if point.endswith("call_lost"):
                        self._ledger.arm("raise")
                    for _ in range(200):
                        await asyncio.sleep(0.005)
                        for entry in self._ledger.entries()[start:]:
                            if (entry.kind, entry.point) == ("trapped", point):
                                return entry.pid
            finally:
                self._ledger.disarm(point)

    async def _kill(self, point: str | None) -> None:
        await self._fleet.end(await self._victim(point))

    async def _terminate(self) -> None:
        # One at a time, since a second signal would end the same replica at once.
        async with self._locks["SIGTERM"]:
            await self._fleet.end(await self._victim(None), signal.SIGTERM)

    async def _deploy(self) -> None:
        async with self._locks["SIGTERM"]:
            self._ledger.count_deploy()
            await self._fleet.roll(LEASE_SECONDS)

    async def _stall(self, point: str | None) -> None:
        async with self._fleet.stalled(await self._victim(point)):
            await asyncio.sleep(STALL_SECONDS)

    async def _raise(self) -> None:
        await self._victim("raise")

    async def _kill_redis(self) -> None:
        async with self._locks["redis"]:
            self._redis.kill()
            await asyncio.sleep(self._chance.uniform(0.2, 2) * LEASE_SECONDS)
            await self._redis.start()

    async def _kill_redis_at(self, point: str) -> None:
        """The replica goes on from the point to find Redis gone."""
        async with self._locks["redis"]:
            async with self._fleet.stalled(await self._victim(point)):
                self._redis.kill()
            await asyncio.sleep(LEASE_SECONDS / 2)
            await self._redis.start()

    async def _stall_redis(self) -> None:
        async with self._locks["redis"]:
            self._redis.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(STALL_SECONDS)
            self._redis.process.send_signal(signal.SIGCONT)

    async def _fill_redis(self) -> None:
        async with self._locks["redis"]:
            await self._redis.fill()
            await asyncio.sleep(1.5 * LEASE_SECONDS)
            await self._redis.fill(False)

    async def _promote(self, lag: float) -> None:
        async with self._locks["redis"]:
            await self._redis.hand_over(lag)

    async def _promote_at(self, point: str) -> None:
        """The replica goes on from the point to find that its primary is one no longer."""
        async with self._locks["redis"], contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(self._fleet.stalled(await self._victim(point)))
            await self._redis.hand_over(0, promoted=stack.aclose)

    async def _freeze_two(self) -> None:
        async def freeze(name: str) -> None:
            async with self._operator.frozen(name):
                await asyncio.sleep(FREEZE_SECONDS)

        await asyncio.gather(*map(freeze, self._chance.sample(FREEZABLE, 2)))

    async def _freeze_at(self, point: str) -> None:
        """The replica has found nothing frozen, and stores its start only when the freeze has answered."""
        async with contextlib.AsyncExitStack() as stack:
            victim = await self._victim(point)
            # The others stall too, or they would take its run or its permit while the command is at work.
            async with contextlib.AsyncExitStack() as others:
                for pid in set(self._fleet.pids) - {victim}:
                    await others.enter_async_context(self._fleet.stalled(pid))
                async with self._fleet.stalled(victim):
                    await stack.enter_async_context(self._operator.frozen(EVERYTHING))
                await asyncio.sleep(0.1)
            await asyncio.sleep(FREEZE_SECONDS / 2)

    async def _cut(self, cut: Callable[[], None]) -> None:
        await self._slack.until(lambda: self._slack.connections, 60)
        cut()

    async def _fail_slack(self, method: str, how: str | int) -> None:
        start, error = len(self._slack.calls), "ratelimited" if how == 429 else str(how)
        self._slack.fail(method, how, 3)
        while not any((call.method, call.error) == (method, error) for call in self._slack.calls[start:]):
            await asyncio.sleep(0.05)

    async def _fail_model(self, how: Raw | Hang) -> None:
        self._jobs.mishaps.extend([how] * 3)
        while self._jobs.mishaps:
            await asyncio.sleep(0.05)
