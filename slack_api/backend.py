"""What every handler has to hand, and how it answers within Slack's three seconds."""

import asyncio
import logging
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..agent.core.errors import Transient
from ..agent.core.redaction import describe
from ..agent.define.triggers import Trigger
from ..agent.runtime.bound_run import BoundRun
from ..agent.runtime.host import Host
from ..store.redis.connection import Unavailable
from ..store.runs import Store
from ..store.slack.outbox import Outbox
from .directory import SlackDirectory
from .web_client import Slack, SlackFailure

log = logging.getLogger("signoff")
T = TypeVar("T")
# Bolt's AsyncApp, whose decorators are not fully typed.
App = Any
# Slack gives an acknowledgement three seconds, of which the network needs some.
ACK_SECONDS = 2.2


@dataclass
class Backend:
    store: Store
    outbox: Outbox
    host: Host
    slack: Slack
    directory: SlackDirectory
    command: str
    requests_per_minute: int
    # Who may get a token of their own.
    token_users: Sequence[str] = ()
    triggers: Mapping[str, Trigger] = field(default_factory=dict[str, Trigger])
    background: set[asyncio.Task[Any]] = field(default_factory=set[asyncio.Task[Any]])

    async def open(self, run_id: str) -> BoundRun:
        return BoundRun(self.host, await self.store.open(run_id))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Go on with something whether or not the handler waits for it."""
        task = asyncio.create_task(work)
        self.background.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self.background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            expected = isinstance(error, SlackFailure | Unavailable | Transient)
            log.warning("A handler could not finish: %s", describe(error), exc_info=None if expected else error)

    async def in_time(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> asyncio.Task[T]:
        """Wait for work until the acknowledgement is due. If it is not done by then, it goes on."""
        task = self.spawn(work)
        await asyncio.wait([task], timeout=seconds or ACK_SECONDS)
        return task
