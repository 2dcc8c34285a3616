"""What an action asks of Redis, as the server counts it, with the commands that scripts run."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import NamedTuple

from signoff.agent.models.openai_model import OpenAIModel
from signoff.bot.replica.service import serving
from signoff.bot.setup.settings import Settings
from signoff.slack_api.backend import Backend
from signoff.store.journal.queues import Lease, Queue
from signoff.store.runs import Store

from .rig.agents import agents
from .rig.installation import Installation
from .rig.processes import until


class Traffic(NamedTuple):
    commands: tuple[tuple[str, int], ...]
    size: int

    @property
    def total(self) -> int:
        return sum(calls for _, calls in self.commands)


class _Unread(Queue):
    async def take_new(self, most: int) -> list[Lease]:
        return await asyncio.Future[list[Lease]]()

    async def take_abandoned(self, most: int) -> list[Lease]:
        return []


@contextlib.asynccontextmanager
async def handlers_only(site: Installation) -> AsyncGenerator[Backend]:
    """A replica in this process that takes nothing from its queues, so that what follows an action is not counted."""
    given = {name.lower(): value for name, value in site.environment.items()}
    settings = Settings.model_validate({name: value for name, value in given.items() if name in Settings.model_fields})
    store = Store(site.environment["REDIS_URL"])
    store.work, store.mail = _Unread(store.connection, "work", 30), _Unread(store.connection, "mail", 30)
    try:
        async with serving(settings, store, agents, OpenAIModel(site.environment)) as service:
            service.grace = 0
            store.work.taker = None
            await until("the handlers to connect", lambda: site.slack.connections)
            yield service.backend
    finally:
        await store.close()


async def usual(site: Installation, backend: Backend, trials: Iterable[Callable[[], Awaitable[object]]]) -> Traffic:
    """The commonest traffic of these trials. A few also catch the scheduler's tick, or a new connection."""
    seen: list[Traffic] = []
    for trial in trials:
        await site.redis.config_resetstat()
        await trial()
        await until("the handler's follow-up", lambda: not backend.background, every=0.001)
        info = await site.redis.info("commandstats", "stats")
        calls = {name.removeprefix("cmdstat_"): stats["calls"] for name, stats in info.items() if "cmdstat_" in name}
        del calls["config|resetstat"]
        size = info["total_net_input_bytes"] + info["total_net_output_bytes"]
        seen.append(Traffic(tuple(sorted(calls.items())), size))
    [(commonest, _)] = Counter(traffic.commands for traffic in seen).most_common(1)
    alike = sorted(traffic for traffic in seen if traffic.commands == commonest)
    return alike[len(alike) // 2]
