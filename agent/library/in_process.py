"""Driving a continuation in this process, with its journal in memory."""

import asyncio
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from decimal import Decimal

from pydantic import JsonValue

from ..core import clock, decisions, transaction
from ..core.errors import Refused
from ..core.events import Allowance, CallStarted, Event, GivenBack, ModelReplied, TurnLost
from ..core.state import Decision, Run
from ..core.views import OpenWait
from ..core.voting import FILE_EDITOR
from ..define.tools import Callee
from ..models.model import Model
from ..models.openai_model import OpenAIModel
from ..runtime import budgets
from ..runtime.driver import Driver
from ..runtime.host import Host
from .continuation import Continuation

# Retries this short are waited out. For a longer one the caller gets the continuation back.
LONGEST_INLINE_RETRY = 16

model_override: ContextVar[Model | None] = ContextVar("model_override", default=None)


class MemoryJournal:
    failures: tuple[type[Exception], ...] = ()

    def __init__(self, continuation: Continuation) -> None:
        self._continuation = continuation
        self.changed = asyncio.Event()
        self.released = False

    @property
    def run(self) -> Run:
        return self._continuation.head

    async def events(self) -> list[Event]:
        return self._continuation.events

    async def read_file(self, id: str) -> bytes:
        return self._continuation.files[id]

    async def spent(self, budget: Allowance) -> tuple[Decimal, int]:
        """Here a budget counts only this continuation."""
        amounts: dict[int, Decimal] = {}
        for event in self._continuation.events:
            for charge in event.charges if isinstance(event, CallStarted | GivenBack) else ():
                if (charge.name, charge.per) == (budget.name, budget.per):
                    counts = isinstance(event, CallStarted) and event.at > clock.now() - budget.window
                    amounts[charge.version] = (counts and charge.amount) or Decimal(0)
        return sum((*amounts.values(), *(amount for _, amount in self._turns(budget))), Decimal(0)), len(amounts)

    async def room_at(self, budget: Allowance) -> float | None:
        turns = self._turns(budget)
        return budgets.first_room(budget, sum((amount for _, amount in turns), Decimal(0)), turns)

    def _turns(self, budget: Allowance) -> list[tuple[float, Decimal]]:
        """When each turn within the window was charged to the budget, and how much."""
        since = clock.now() - budget.window
        return [
            (event.at, charge.amount)
            for event in self._continuation.events
            if isinstance(event, ModelReplied | TurnLost) and event.use and event.at > since
            for charge in event.use.charges
            if charge.amount and (charge.name, charge.per) == (budget.name, budget.per)
        ]

    async def commit(
        self, decide: Decision, *, last: bool = False, pins: Mapping[str, int] | None = None
    ) -> list[Event]:
        return self._continuation.apply(decide)

    async def commit_fact(self, decide: Decision) -> list[Event]:
        return self._continuation.apply(decide)

    async def note_refusal(self, by: str, action: str, wait: int | None, reason: str) -> None:
        """The library has no audit trail. Its caller gets the exception."""

    async def confirm_start(self, call: int) -> None:
        """Memory has no second copy that could lack the start of `call`."""

    async def try_confirming(self) -> None:
        """As `confirm_start`."""

    def touched(self) -> Iterable[int]:
        return self.run.calls

    async def refresh(self) -> None:
        """There is no other writer to catch up with."""

    async def release(self) -> None:
        soon = [wait.until for wait in self.run.open_waits if wait.kind in ("retry", "hold") and wait.until is not None]
        delay = min(soon, default=float("inf")) - clock.now()
        if delay <= LONGEST_INLINE_RETRY:
            await asyncio.sleep(min(delay, 0.1))
        else:
            self.released = True


async def resume(served: Callee, continuation: Continuation, deps: object = None) -> None:
    journal, model = MemoryJournal(continuation), OpenAIModel()
    host = Host({served.name: served}, model_override.get() or model, deps=deps)
    continuation.listen(journal.changed)
    try:
        for wait in list(continuation.waits):
            _take_decision(continuation, wait)
        continuation.apply(lambda run, now: decisions.retry(run, "") if run.retryable else [])
        await Driver(host, journal).drive()
    finally:
        continuation.listen(None)
        await model.close()
        await host.close()


def _take_decision(continuation: Continuation, wait: OpenWait) -> None:
    """Turn a filled-in `decision` into a vote or an answer."""
    continuation.apply(transaction.nothing)
    still_open = next((other for other in continuation.waits if other.id == wait.id), None)
    if wait.decision is None or still_open is None:
        return
    decision = wait.decision
    if wait.kind in ("pause", "timer", "hold") and decision is False:
        return
    if wait.kind not in ("approval", "doubt"):
        continuation.answer(wait.id, decision)
        return
    given: dict[str, JsonValue] = decision if isinstance(decision, dict) else {"vote": decision}
    fields = {name.strip().lower(): value for name, value in given.items()}
    by, reason = str(fields.get("by") or FILE_EDITOR).strip(), fields.get("reason")
    match " ".join(str(fields.get("vote")).lower().replace("_", " ").split()).rstrip(".!"):
        case "approve" | "approved" | "yes" | "true" if wait.kind == "approval":
            continuation.approve(wait.id, by)
        case "reject" | "rejected" | "no" | "false" | "give up":
            continuation.reject(wait.id, by, None if reason is None else str(reason))
        case "run again" if wait.kind == "doubt":
            continuation.approve(wait.id, by)
        case "it ran" if wait.kind == "doubt":
            continuation.answer(wait.id, fields.get("result"))
        case _:
            choices = '"approve" or "reject"' if wait.kind == "approval" else '"it ran", "run again" or "give up"'
            raise Refused(f"The decision of wait {wait.id} must be {choices}, not {decision!r}.")
    # A wait that needs more votes stays open, so its decision is cleared, or the next `resume` would cast it again.
    for other in continuation.waits:
        if other.id == wait.id:
            other.decision = None
