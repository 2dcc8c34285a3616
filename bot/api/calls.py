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
from ...agent.core.events import Arguments
from ...agent.core.people import service
from ...agent.core.values import as_text, plain
from ...agent.runtime import acts
from ...slack_api.backend import Backend
from ...store.callers.repeats import Repeats
from ...store.journal.endings import Endings
from ...store.journal.journal import StoredJournal
from ...store.redis.pacing import Pace, turn
from .bodies import Call, CallRequest, Refusal
from .call_status import call_of, is_final
from .callers import Caller, authenticate

# For each token: requests of any kind, on all replicas together, and open waits on one replica.
REQUESTS_PER_MINUTE = 6_000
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

    async def identify(self, authorization: str) -> Caller:
        caller = await authenticate(self._backend, authorization)
        await self._pace(caller, "requests", REQUESTS_PER_MINUTE)
        return caller

    async def _pace(self, caller: Caller, what: str, per_minute: int) -> None:
        if wait := await turn(
            self._backend.store.connection, f"{what}:{caller.token.id}", Pace(60 / per_minute, per_minute)
        ):
            raise Refusal("too_many", f"One token may make {per_minute:,} {what} a minute.", wait)

    async def start(self, caller: Caller, request: CallRequest, key: str | None) -> Call:
        """A key that the token has used gives that call, even if its tool has since been changed or removed."""
        key = key and f"token:{caller.token.id}:{key}"
        body = _digest(request.tool, request.arguments, request.reason or "")
        if not (journal := key and await self._find(decisions.new_id(key))):
            await self._pace(caller, "calls", self._backend.requests_per_minute)
            callee, checked = await caller.checked(request.tool, request.arguments)
            asked = caller.asked(callee.name, checked.values)
            asked.reason, asked.body_digest = as_text(plain(request.reason or "")).strip(), body
            await self._repeats.called(_digest(caller.token.id, callee.name))
            journal = await self._started(await self._store.start(asked, key))
        if journal.run.body_digest != body:
            raise Refusal(
                "key_reused", f"That Idempotency-Key was used for another request, the call {journal.run.id}."
            )
        return await call_of(journal)

    async def start_or_join(self, caller: Caller, tool: str, arguments: Arguments) -> tuple[Call, bool]:
        """For a caller with no key: the call, and whether it is an earlier one that this has joined."""
        callee, checked = await caller.checked(tool, arguments)
        asked = caller.asked(callee.name, checked.values)
        # A workflow may ask for approval in the middle, with no policy of its own.
        joins = bool(callee.policy) or callee.kind == "workflow"
        identity = _digest(caller.token.id, callee.name, checked.values.arguments)
        kind = _digest(caller.token.id, callee.name)
        if not (key := joins and await self._repeats.current(kind, identity)):
            await self._pace(caller, "calls", self._backend.requests_per_minute)
            key = await self._repeats.key_for(kind, identity) if joins else None
        if key:
            await self._repeats.called(kind, key)
        journal = await self._started(await self._store.start(asked, key))
        # Each first event has a random key, which shows whose was stored.
        return await call_of(journal), journal.run.key != asked.key

    async def wait(self, caller: Caller, call_id: str, seconds: float, connected: Callable[[], bool]) -> Call:
        """The call as soon as it has ended, or as it is when the time is up."""
        token, call_id = caller.token.id, call_id.strip().lower()
        if seconds and self._waits[token] >= OPEN_WAITS:
            raise Refusal("too_many", f"One token may have {OPEN_WAITS:,} waits open on one replica.", 1)
        self._waits[token] += 1
        try:
            with self.endings.watching(call_id) as news:
                journal = await self._own(caller, call_id)
                deadline = asyncio.get_running_loop().time() + seconds
                while not is_final(journal.run) and (left := deadline - asyncio.get_running_loop().time()) > 0:
                    if self._closing or not connected():
                        break
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(news.wait(), min(left, PRESENCE_SECONDS))
                    if news.is_set() or left <= PRESENCE_SECONDS:
                        news.clear()
                        await journal.read()
        finally:
            self._waits[token] -= 1
        return await call_of(journal)

    async def cancel(self, caller: Caller, call_id: str) -> Call:
        """A call that has ended stays as it is."""
        journal, by = await self._own(caller, call_id), service(caller.token.name).id
        await acts.cancel(journal, by, unless_ended=True)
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
