"""What every handler has to hand, and how it answers within Slack's three seconds."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..agent.decisions import Settled
from ..agent.errors import Invalid, Missing, Refused, Stuck, Transient
from ..agent.redaction import describe, redact
from ..agent.scope import Host, Scope
from ..cards import text as t
from ..store.connection import Unavailable
from ..store.outbox import Outbox
from ..store.runs import Store
from .directory import SlackDirectory
from .slack import Slack, SlackFailure

log = logging.getLogger("signoff")
T = TypeVar("T")
# Bolt's AsyncApp, whose decorators are not fully typed.
App = Any
# Slack gives an acknowledgement three seconds, of which the network needs some.
ACK_SECONDS = 2.2


@dataclass
class Desk:
    store: Store
    outbox: Outbox
    host: Host
    slack: Slack
    directory: SlackDirectory
    command: str
    requests_per_minute: int
    background: set[asyncio.Task[Any]] = field(default_factory=set[asyncio.Task[Any]])

    async def open(self, run_id: str) -> Scope:
        return Scope(self.host, await self.store.open(run_id))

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

    async def in_time(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Wait for work until the acknowledgement is due. If it is not done by then, it goes on."""
        task = self.spawn(work)
        await asyncio.wait([task], timeout=ACK_SECONDS)
        return task


def explain(error: Exception, what: str = "click") -> str:
    """Why a person's action did not count, as mrkdwn."""
    match error:
        case Settled(wait=wait) if wait.closed_by:
            how = {"cancelled": "withdrawn", "sent_back": "sent back"}.get(wait.outcome or "", wait.outcome)
            how = "decided" if wait.kind == "doubt" else how
            deciders = wait.voters if wait.outcome == "approved" else [wait.closed_by]
            return f"This was already {how} by {t.people(deciders, {})}."
        case Settled(wait=wait):
            return "This has expired." if wait.outcome == "expired" else "This is no longer waiting for a decision."
        case Refused() | Invalid() | Stuck():
            return t.escape(t.line(redact(str(error)), 500))
        case Unavailable(certain=True):
            return f"Your {what} did not count: I cannot write to my store just now. Nothing is lost. Try again soon."
        case Unavailable():
            return f"Your {what} did not count, as far as I can tell: my store is not answering. Try again soon."
        case Transient():
            return f"Your {what} did not count: {t.escape(str(error))} Try again soon."
        case Missing():
            return f"Your {what} did not count: it needs {t.escape(str(error))}, which I no longer serve."
        case SlackFailure() if "trigger" in error.code:
            return "That took too long for Slack to open the form. Please try again."
        case SlackFailure():
            return f"Your {what} did not count: Slack answered {t.escape(error.code)}. Try again soon."
        case _:
            log.error("A handler failed", exc_info=error)
            return f"Your {what} did not count: I met an error of my own. It is in my log."
