"""A worker in this process, with no Slack."""

import contextlib
from collections.abc import AsyncGenerator, Mapping, Sequence

from signoff.agent.define.tools import Callee
from signoff.agent.models.openai_model import OpenAIModel
from signoff.agent.runtime.host import Host
from signoff.bot.leases.crash_loops import Suspects
from signoff.bot.replica.worker import Worker
from signoff.store.runs import Store


@contextlib.asynccontextmanager
async def working(served: Sequence[Callee], environment: Mapping[str, str]) -> AsyncGenerator[tuple[Store, Host]]:
    """Drives whatever is started in the store at the environment's REDIS_URL."""
    model, store = OpenAIModel(environment), Store(environment["REDIS_URL"])
    host = Host({callee.name: callee for callee in served}, model)
    model.connect()
    await store.prepare()
    worker = Worker(store, host, Suspects(store))
    worker.start()
    try:
        yield store, host
    finally:
        await worker.stop(0)
        await model.close()
        await store.close()
