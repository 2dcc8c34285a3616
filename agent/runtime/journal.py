"""What the driver needs of a journal, wherever it is kept."""

import asyncio
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Protocol

from ..core.events import Allowance, Event
from ..core.holds import Hold
from ..core.state import Decision, Run


class Journal(Protocol):
    # The exceptions that mean a fault of the store, and not of the run.
    failures: tuple[type[Exception], ...]

    @property
    def run(self) -> Run:
        """The head, as last read or written."""
        ...

    async def events(self) -> list[Event]:
        """The run's events. A driver's journal may leave out earlier endings of the run, and its top call's results."""
        ...

    async def read_file(self, id: str) -> bytes:
        """The content of one of the run's attachments."""
        ...

    async def spent(self, budget: Allowance) -> tuple[Decimal, int]:
        """How much of a budget is used within its window, and the version of its key."""
        ...

    async def room_at(self, budget: Allowance) -> float | None:
        """When an agent's spending budget is next under its limit. None if that cannot be said."""
        ...

    async def commit(
        self, decide: Decision, *, last: bool = False, pins: Mapping[str, int] | None = None
    ) -> list[Event]:
        """Store a decision and what follows from it, deciding again if the run has changed meanwhile.

        With `last`, the driver has nothing else under way, so the journal may release the run in the same write. `pins`
        has other keys of the store, each with the version that was read. If one has changed, it raises `Moved`.
        """
        ...

    async def commit_fact(self, decide: Decision) -> list[Event]:
        """Store what a tool did, which stays true even if its worker has lost the run."""
        ...

    async def note_refusal(self, by: str, action: str, wait: int | None, reason: str) -> None:
        """Record that `by` tried `action`, on `wait` if any, and was refused. `reason` is masked already."""
        ...

    async def confirm_start(self, call: int) -> Hold | None:
        """Wait until the start of the tool `call`, which has just been stored, is safe from being lost.

        Gives a `Hold` if that cannot be confirmed. The tool must then not be entered.
        """
        ...

    async def try_confirming(self) -> Hold | None:
        """What `confirm_start` would give now, found out without storing a start."""
        ...


class LeasedJournal(Journal, Protocol):
    """A journal in the hands of the one driver that may move its run."""

    @property
    def changed(self) -> asyncio.Event:
        """Set whenever the run may have changed."""
        ...

    @property
    def released(self) -> bool: ...

    def touched(self) -> Iterable[int]:
        """The calls whose next step may have changed since this was last asked."""
        ...

    async def refresh(self) -> None:
        """Read what others have written, if there is word of any."""
        ...

    async def release(self) -> None:
        """Release the run, unless it has changed meanwhile and so may have more work."""
        ...


class ReadOnlyJournal:
    """A journal for trying code against a stored run. It reads from `stored`, and drops every write.

    `run` is the state to work on. `events`, if given, take the place of the stored ones.
    """

    def __init__(self, stored: Journal, run: Run, events: list[Event] | None = None) -> None:
        self._stored, self.failures, self.run, self._events = stored, stored.failures, run, events

    async def events(self) -> list[Event]:
        return await self._stored.events() if self._events is None else self._events

    async def read_file(self, id: str) -> bytes:
        return await self._stored.read_file(id)

    async def spent(self, budget: Allowance) -> tuple[Decimal, int]:
        return await self._stored.spent(budget)

    async def room_at(self, budget: Allowance) -> float | None:
        return await self._stored.room_at(budget)

    async def commit(
        self, decide: Decision, *, last: bool = False, pins: Mapping[str, int] | None = None
    ) -> list[Event]:
        return []

    async def commit_fact(self, decide: Decision) -> list[Event]:
        return []

    async def note_refusal(self, by: str, action: str, wait: int | None, reason: str) -> None:
        """Nothing is audited."""

    async def confirm_start(self, call: int) -> None:
        """No start is stored, so there is none to confirm."""

    async def try_confirming(self) -> None:
        """As `confirm_start`."""
