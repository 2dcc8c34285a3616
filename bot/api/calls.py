"""Starting, awaiting and cancelling a caller's calls, the same for HTTP and MCP. Each call is an ordinary run."""

import asyncio
import contextlib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import ROOT, Arguments, Asked, Event, WaitClosed
from ...agent.core.state import Run
from ...agent.core.values import plain
from ...agent.runtime import acts
from ...agent.runtime.bound_run import BoundRun
from ...agent.runtime.calls.permits import NotClaimable
from ...slack_api.backend import Backend
from ...store.callers.repeats import Repeats, is_unclaimed
from ...store.journal.endings import Endings
from ...store.journal.journal import StoredJournal
from .bodies import Call, CallRequest, Refusal, Report
from .call_status import call_of, is_final
from .callers import Caller, starter_in

# For each token, on one replica.
OPEN_WAITS = 2_000
# How often a wait looks whether its caller is still connected. It does not ask Redis.
PRESENCE_SECONDS = 10


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


class Calls:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, backend.store
        self._repeats, self.endings = Repeats(backend.store), Endings(backend.store.connection)
        self._waits = Counter[str]()
        self._closing = False

    def close(self) -> None:
        """Answer those who wait, so that they ask another replica."""
        self._closing = True
        self.endings.wake_all()

    async def start(self, caller: Caller, request: CallRequest, key: str | None) -> Call:
        """A key that the token has used gives that call, even if its tool has since been changed or removed."""
        key = key and f"token:{caller.token.id}:{key}"
        # Without `started_by`, this is the digest that release 0.2 stored.
        body = _digest(request.tool, request.arguments, request.reason or "", *filter(None, [starter_in(request)]))
        if request.session and not key:
            asked, _, _ = await caller.asking(request, permit_only=True)
            return await call_of(await self._minding_freezes(await self._in_session(caller, asked, request.session)))
        if not (journal := key and await self._find(decisions.new_id(key))):
            await caller.pace("calls", self._backend.requests_per_minute)
            asked, callee, _ = await caller.asking(request, permit_only=bool(request.session))
            asked.body_digest = body
            await self._repeats.called(_digest(caller.token.id, callee.name))
            journal = await self._started(await self._store.start(asked, key))
        if journal.run.body_digest != body:
            raise Refusal(
                "key_reused", f"That Idempotency-Key was used for another request, the call {journal.run.id}."
            )
        return await call_of(await self._minding_freezes(journal))

    async def _minding_freezes(self, journal: StoredJournal) -> StoredJournal:
        """If a freeze now covers an allowed permit, hand the permit back to a worker, which will hold it."""

        def handed_back(run: Run, now: float) -> list[Event]:
            wait = run.claimable if self._store.freezes.known.over(run, run.calls[ROOT]) else None
            return [WaitClosed(wait=wait.id, outcome="answered")] if wait else []

        if handed_back(journal.run, 0):
            await journal.commit(handed_back)
        return journal

    async def _in_session(self, caller: Caller, asked: Asked, session: str) -> StoredJournal:
        """The session's unclaimed permit for this request, or else a new one."""
        kind = _digest(caller.token.id, asked.agent)
        identity = _digest(kind, session, asked.arguments, asked.started_by)
        while True:
            if not (key := await self._repeats.current(kind, identity)):
                await caller.pace("calls", self._backend.requests_per_minute)
                key = await self._repeats.key_for(kind, identity)
            journal = await self._started(await self._store.start(asked, key))
            # The permit that was to be joined may have been claimed a moment ago.
            if journal.run.key == asked.key or is_unclaimed(journal.run):
                return journal

    async def start_or_join(self, caller: Caller, tool: str, arguments: Arguments) -> tuple[Call, bool]:
        """For a caller with no key: the call, and whether it is an earlier one that this has joined."""
        callee, checked = await caller.checked(tool, arguments, permit=False)
        asked = caller.asked(callee.name, checked.values)
        # A workflow may ask for approval in the middle, with no policy of its own.
        joins = bool(callee.policy) or callee.kind == "workflow"
        identity = _digest(caller.token.id, callee.name, checked.values.arguments)
        kind = _digest(caller.token.id, callee.name)
        if not (key := joins and await self._repeats.current(kind, identity)):
            await caller.pace("calls", self._backend.requests_per_minute)
            key = await self._repeats.key_for(kind, identity) if joins else None
        if key:
            await self._repeats.called(kind, key)
        journal = await self._started(await self._store.start(asked, key))
        # Each `Asked` has a random key, so the stored key shows whether this request started the run.
        return await call_of(journal), journal.run.key != asked.key

    async def wait(self, caller: Caller, call_id: str, seconds: float, connected: Callable[[], bool]) -> Call:
        """The call as soon as it has ended or can be claimed, or as it is when the time is up."""
        token, call_id = caller.token.id, call_id.strip().lower()
        if seconds and self._waits[token] >= OPEN_WAITS:
            raise Refusal("too_many", f"One token may have {OPEN_WAITS:,} waits open on one replica.", 1)
        self._waits[token] += 1
        try:
            with self.endings.watching(call_id) as news:
                journal = await self._minding_freezes(await self._own(caller, call_id))
                deadline = asyncio.get_running_loop().time() + seconds
                while not is_final(journal.run) and (left := deadline - asyncio.get_running_loop().time()) > 0:
                    if journal.run.claimable or self._closing or not connected():
                        break
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(news.wait(), min(left, PRESENCE_SECONDS))
                    if news.is_set() or left <= PRESENCE_SECONDS:
                        news.clear()
                        await journal.read()
        finally:
            self._waits[token] -= 1
        return await call_of(journal)

    async def claim(self, caller: Caller, call_id: str, claimant: str) -> Call:
        """The permit with its arguments unmasked, only if this claimant may run it now."""
        journal = await self._own(caller, call_id)
        try:
            await acts.claim(BoundRun(self._backend.host, journal), caller.actor, claimant)
        except NotClaimable as refusal:
            raise Refusal("not_claimable", str(refusal), call=await call_of(journal)) from None
        call = await call_of(journal)
        call.arguments = journal.run.calls[ROOT].values.arguments
        return call

    async def report(self, caller: Caller, call_id: str, report: Report) -> Call:
        """Of a claimant's reports, the first counts."""
        journal, failed = await self._own(caller, call_id), report.error is not None
        value = report.error if failed else plain(report.result)
        try:
            await acts.report(journal, caller.actor, report.claimant, value, failed=failed, acted=report.acted)
        except Refused as refusal:
            raise Refusal("report_refused", str(refusal), call=await call_of(journal)) from None
        return await call_of(journal)

    async def cancel(self, caller: Caller, call_id: str, *, unless_started: bool) -> Call:
        """A call that has ended stays as it is."""
        journal = await self._own(caller, call_id)
        await acts.cancel(journal, caller.actor, unless_ended=True, unless_started=unless_started)
        return await call_of(journal)

    async def _find(self, run_id: str) -> StoredJournal | None:
        with contextlib.suppress(Refused):
            return await self._store.open(run_id)
        return None

    async def _started(self, run_id: str) -> StoredJournal:
        if journal := await self._find(run_id):
            return journal
        raise Refusal("call_deleted", f"This repeats the call {run_id}, which has ended and been deleted.")

    async def _own(self, caller: Caller, call_id: str) -> StoredJournal:
        journal = await self._find(call_id) if re.fullmatch(r"[0-9a-fA-F]{16}", call_id) else None
        if journal is None or journal.run.token_id != caller.token.id:
            raise Refusal("unknown_call", "This token has no such call. It may have been deleted after it ended.")
        return journal
