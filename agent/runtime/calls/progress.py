"""Stores what a running tool says of its progress, at a bounded rate, and without ever holding the tool up."""

import asyncio
import contextlib

from ...core import events as ev
from ...core import limits
from ...core.errors import Refused, Stuck
from ...core.redaction import redact
from ...core.state import Call, Run
from ...core.values import as_text, plain
from ..journal import Journal


def status_of(run: Run, text: object) -> str:
    """`text` as a status. It is masked before it is cut, so that no cut splits a secret."""
    return redact(as_text(plain(text)), run.secrets, guess=False)[: limits.SUMMARY_CHARS]


class Progress:
    """For the attempt at `call` that is under way. Of texts that come in quick succession, the latest is stored."""

    def __init__(self, journal: Journal, call: Call) -> None:
        self._journal, self._call, self._attempt = journal, call.id, call.attempts
        self._latest: str | None = None
        self._storing: asyncio.Task[None] | None = None
        self._ended = asyncio.Event()
        self.stored: str | None = None

    async def say(self, text: object) -> None:
        self._latest = status_of(self._journal.run, text)
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._keep_storing())

    def end(self) -> None:
        self._ended.set()

    async def _keep_storing(self) -> None:
        while self._latest != self.stored and not self._ended.is_set():
            self.stored = self._latest
            # A failure is ignored. Nothing depends on progress, and storing the tool's outcome will meet the same
            # failure.
            with contextlib.suppress(Refused, Stuck, *self._journal.failures):
                await self._journal.commit_fact(self._progressed)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), limits.PROGRESS_SECONDS)

    def _progressed(self, run: Run, now: float) -> list[ev.Event]:
        call = run.calls.get(self._call)
        is_ours = call and call.under_way and call.attempts == self._attempt and not self._ended.is_set()
        return [ev.Progressed(call=self._call, status=self.stored or "")] if is_ours else []
