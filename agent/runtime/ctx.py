"""What `ctx` does in a callback and in a tool. replay.py adds what it does in a workflow."""

import asyncio
import hmac
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn, TypeVar, cast

from ..core import decisions, limits
from ..core import events as ev
from ..core.errors import Bail, ToolError
from ..core.people import Person
from ..core.redaction import MASK
from ..core.state import Call, Run
from ..core.values import as_text, digest, plain
from ..define import files, registry
from ..define.context import AttachedFile, Context
from ..define.files import File
from ..define.policy import Policy, seconds
from ..define.tools import Tool, as_tool
from .calls.progress import Progress
from .host import Host
from .journal import Journal

T = TypeVar("T")


class CallbackActions:
    """What `ctx` does in a callback. A callback may be called many times, so it can only read the run."""

    def __init__(self, host: Host, journal: Journal, call: Call) -> None:
        self._host, self._journal, self._call = host, journal, call
        self._loop = asyncio.get_running_loop()

    def context(self) -> Context:
        run, call, url = self._journal.run, self._call, self._host.public_url
        return Context(
            self,
            run_id=run.id,
            call_id=run.call_id(call.id),
            requester=run.requester,
            approvers=authority.voters if (authority := run.authority(call)) else [],
            result_url=url and f"{url}/results/{run.call_id(call.id)}/{decisions.result_token(run, call.id)}",
            deps=self._host.deps,
            channel=run.origin and run.origin.channel,
            thread=run.origin and run.origin.thread,
            files=[AttachedFile(file.name, file.media_type, partial(self._read, file.id)) for file in run.files],
        )

    async def _read(self, file: str) -> bytes:
        return await self._on_our_loop(self._journal.read_file(file))

    async def _on_our_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """A sync tool uses `ctx` through asyncio.run, in a thread with a loop of its own."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def untrusted(self) -> list[str]:
        return list(self._journal.run.untrusted)

    def is_cancelled(self) -> bool:
        return self._journal.run.ending == "cancelled" and self._call.role != "cleanup"

    async def progress(self, text: str) -> None:
        raise _not_in_a_callback("progress")

    def bail(self, result: object) -> NoReturn:
        raise _not_in_a_callback("bail")

    async def tell(self, text: str, private: bool, file: File | None) -> None:
        raise _not_in_a_callback("tell")

    async def defer(self, tool: Callable[..., Any], after: timedelta, arguments: dict[str, Any]) -> None:
        raise _not_in_a_callback("defer")

    async def step(self, callee: object, arguments: dict[str, Any]) -> Any:
        raise _only_in_a_workflow("run" if getattr(callee, "kind", None) == "agent" else "step")

    def approve(
        self, text: str, policy: Policy, details: object, file: File | None
    ) -> list[Person] | Awaitable[NoReturn]:
        raise _only_in_a_workflow("approve")

    async def ask(self, text: str, schema: Any, to: Sequence[str] | None) -> Any:
        raise _only_in_a_workflow("ask")

    async def sleep(self, duration: timedelta) -> None:
        raise _only_in_a_workflow("sleep")


def _not_in_a_callback(what: str) -> RuntimeError:
    return RuntimeError(f"ctx.{what} works only in a tool or a workflow, not in a callback")


def _only_in_a_workflow(what: str) -> RuntimeError:
    return RuntimeError(f"ctx.{what} works only in a @workflow: a tool cannot wait in the middle")


class ToolActions(CallbackActions):
    """For one attempt at a tool, or one replay of a workflow.

    A message or clean-up that an earlier attempt or replay made is not made again. It is recognised by its content, and
    not by its place in the code, since a deploy or another branch may add and remove others around it.
    """

    def __init__(self, host: Host, journal: Journal, call: Call) -> None:
        super().__init__(host, journal, call)
        self._told = Counter[str]()
        # The stored clean-ups that this pass has matched. Each matches once, so two equal `ctx.defer`s make two.
        self._matched: set[int] = set()

    def bail(self, result: object) -> NoReturn:
        raise Bail(plain(result, lambda _: MASK, strict=True))

    async def tell(self, text: str, private: bool, file: File | None) -> None:
        text, file = as_text(plain(text)), None if file is None else await files.read(file)
        if len(text) > limits.RESULT_CHARS:
            raise ValueError(f"ctx.tell takes up to {limits.RESULT_CHARS:,} characters")
        public, hidden = ("", text) if private else (text, "")
        told = ev.Told(call=self._call.id, text=public, private=private, private_text=hidden, file=file)
        if private or file:
            content = hidden.encode() + (file[1] if file else b"")
            told.digest = hmac.new(self._journal.run.key.encode(), content, "sha256").hexdigest()[:8]
        self._told[told.identity] += 1
        times = self._told[told.identity]
        await self._store(lambda run, call, now: [told] if call.told.count(told.identity) < times else [])

    async def defer(self, tool: Callable[..., Any], after: timedelta, arguments: dict[str, Any]) -> None:
        cleanup, delay = cast(Tool[..., Any], as_tool(tool)), seconds(after, "`after`", least=0)
        if cleanup.kind != "tool" or cleanup.policy:
            raise ValueError(f"ctx.defer takes a tool that has no policy, which {cleanup.name} is not")
        if cleanup is not tool and getattr(sys.modules.get(tool.__module__), cleanup.name, None) is not tool:
            raise ValueError(f"ctx.defer could not find {cleanup.name} again after a restart. Add @tool to it")
        reference = registry.reference_to(cleanup, *self._host.top_of(self._journal.run))
        values = cleanup.signature.store(arguments)
        identity = digest([cleanup.name, values.arguments])

        def stored(parent: Call) -> int | None:
            alike = (d for d in parent.deferrals if d.identity == identity and registry.is_same(d.reference, reference))
            return next((deferral.call for deferral in alike if deferral.call not in self._matched), None)

        def schedule(run: Run, parent: Call, now: float) -> list[ev.Event]:
            call, due = run.next_call, now + delay
            deferred = ev.Deferred(
                call=call, parent=parent.id, tool=cleanup.name, values=values, due=due, reference=reference
            )
            timer = ev.WaitOpened(wait=run.next_wait, call=call, kind="timer", until=due)
            return [deferred, timer] if stored(parent) is None else []

        await self._store(schedule)
        if (parent := self._journal.run.calls.get(self._call.id)) and (matched := stored(parent)) is not None:
            self._matched.add(matched)

    async def _store(self, build: Callable[[Run, Call, float], list[ev.Event]]) -> None:
        def decide(run: Run, now: float) -> list[ev.Event]:
            if self._call.id not in run.calls:
                raise ToolError("The call is over, and its run has moved on.")
            return build(run, run.calls[self._call.id], now)

        # Most replays have nothing new to store, and need not ask the store to know it.
        if decide(self._journal.run, 0):
            await self._on_our_loop(self._journal.commit_fact(decide))


class AttemptActions(ToolActions):
    """For one attempt at a tool. It remembers what the tool has learned, since that bears on its outcome."""

    def __init__(self, host: Host, journal: Journal, call: Call) -> None:
        super().__init__(host, journal, call)
        self.shown = Progress(journal, call)
        # Whether the tool has looked at `ctx.cancelled`, and whether that was ever true.
        self.minds_cancelling = self.saw_cancelled = False
        # The untrusted tools that this tool has called as plain functions.
        self.read: list[str] = []

    def untrusted(self) -> list[str]:
        return list(dict.fromkeys([*super().untrusted(), *self.read]))

    def is_cancelled(self) -> bool:
        self.minds_cancelling = True
        self.saw_cancelled |= super().is_cancelled()
        return self.saw_cancelled

    async def progress(self, text: str) -> None:
        await self._on_our_loop(self.shown.say(text))
