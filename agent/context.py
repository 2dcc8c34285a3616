"""`Context`: what a tool, a callback or a workflow knows of its run, and can do to it."""

import asyncio
import functools
import sys
from collections.abc import Callable, Coroutine, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast, overload

from . import cleanups, decisions, limits
from . import events as ev
from .errors import Bail, ToolError
from .people import Person
from .policy import Policy, seconds
from .redaction import MASK
from .state import Call, Run
from .values import as_text, plain

if TYPE_CHECKING:
    from .replay import Replay
    from .scope import Scope
    from .tools import Callee, Tool

T = TypeVar("T")


def as_tool(function: "Callable[..., Any] | Callee") -> "Callee":
    from .tools import Callee

    return function if isinstance(function, Callee) else _wrapped(function)


# Each replay of a workflow passes all of its steps again, and building a schema is slow.
@functools.lru_cache(maxsize=256)
def _wrapped(function: Callable[..., Any]) -> "Callee":
    from .tools import Tool

    return Tool(function)


def _words(text: object, what: str) -> str:
    # Taken for text, a policy in this place would leave the requester to approve.
    if not isinstance(text, str):
        raise TypeError(f"ctx.{what} takes the text for the card first, not {type(text).__name__}")
    return as_text(plain(text))


class Context:
    """The `ctx` parameter. The model never sees it."""

    def __init__(self, scope: "Scope", call: Call, *, acts: bool = False, replay: "Replay | None" = None) -> None:
        run = scope.run
        authority = run.authority(call)
        self.run_id: str = run.id
        #: Unique, and the same on every retry: an idempotency key, never a credential.
        self.call_id: str = run.call_id(call.id)
        self.requester: Person = run.requester
        self.approvers: list[Person] = authority.voters if authority else []
        #: Where to POST this call's result after returning `Pending`. None outside `signoff serve`.
        self.result_url: str | None = scope.host.public_url and (
            f"{scope.host.public_url}/results/{self.call_id}/{decisions.result_token(run, call.id)}"
        )
        self._scope, self._call, self._acts, self._replay = scope, call.id, acts, replay
        self._loop = asyncio.get_running_loop()
        self._effects = 0

    def bail(self, result: object = None) -> NoReturn:
        """End the whole run as done, with this as its output."""
        self._require_acting("bail")
        raise Bail(plain(result, lambda _: MASK))

    async def tell(self, text: str, private: bool = False, file: Path | str | tuple[str, bytes] | None = None) -> None:
        """Say something to the requester, once. Private text goes by DM and is erased once delivered.

        `file` is a path, or a name and its bytes.
        """
        if (ordinal := self._next_effect("tell")) is None:
            return
        if isinstance(file, Path | str):
            file = (Path(file).name, await asyncio.to_thread(Path(file).read_bytes))
        text = as_text(plain(text))
        if len(text) > limits.RESULT_CHARS or (file and not 0 < len(file[1]) <= limits.FILE_BYTES):
            most = f"{limits.RESULT_CHARS:,} characters and a file of 1 to {limits.FILE_BYTES:,} bytes"
            raise ValueError(f"ctx.tell takes up to {most}")
        public, hidden = ("", text) if private else (text, "")
        told = ev.Told(call=self._call, ordinal=ordinal, text=public, private=private, private_text=hidden, file=file)
        await self._once(ordinal, lambda run, now: [told])

    async def defer(self, tool: Callable[..., Any], /, *, after: timedelta, **arguments: Any) -> None:
        """Schedule an ungated clean-up. It runs when due, or at once if the run is cancelled or fails."""
        if (ordinal := self._next_effect("defer")) is None:
            return
        cleanup, delay = cast("Tool[..., Any]", as_tool(tool)), seconds(after, "`after`", least=0)
        if cleanup.kind != "tool" or cleanup.policy:
            raise ValueError(f"ctx.defer takes a tool that has no policy, which {cleanup.name} is not")
        if cleanup is not tool and getattr(sys.modules.get(tool.__module__), cleanup.name, None) is not tool:
            raise ValueError(f"ctx.defer could not find {cleanup.name} again after a restart. Add @tool to it")
        address = cleanups.reference(cleanup, self._scope.host.served.get(self._scope.run.agent))
        values = cleanup.signature.store(arguments)

        def schedule(run: Run, now: float) -> list[ev.Event]:
            call, due = run.next_call, now + delay
            requested = ev.CallRequested(
                call=call,
                parent=self._call,
                tool=cleanup.name,
                arguments=values.arguments,
                secrets=values.secrets,
                due=due,
                address=address,
                ordinal=ordinal,
            )
            return [requested, ev.WaitOpened(wait=run.next_wait, call=call, kind="timer", until=due)]

        await self._once(ordinal, schedule)

    async def step(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        """In a workflow: call a function or tool at most once, and give its recorded result."""
        return self._workflow("step").step(as_tool(function), arguments)

    def approve(self, text: str, policy: Policy = True, details: object = None) -> Coroutine[Any, Any, list[Person]]:
        """In a workflow: wait for approval and give who approved, or raise `Rejected`."""
        # Not an `async def`, so that a forgotten `await` cannot skip the approval.
        approvers = self._workflow("approve").approve(_words(text, "approve"), policy, details)
        self.approvers = approvers or self.approvers
        return asyncio.sleep(0, approvers)

    @overload
    async def ask(self, text: str, *, to: Sequence[str] | None = None) -> str: ...
    @overload
    async def ask(self, text: str, schema: type[T], to: Sequence[str] | None = None) -> T: ...
    @overload
    async def ask(self, text: str, schema: Any, to: Sequence[str] | None = None) -> Any: ...
    async def ask(self, text: str, schema: Any = str, to: Sequence[str] | None = None) -> Any:
        """In a workflow: ask the requester, or the people in `to`, and give the typed answer."""
        return self._workflow("ask").ask(_words(text, "ask"), schema, to)

    async def run(self, agent: "Callee", text: str) -> str:
        """In a workflow: run an agent, and give its answer."""
        return self._workflow("run").step(agent, {"request": text})

    async def sleep(self, duration: timedelta) -> None:
        """In a workflow: wait, holding no worker."""
        self._workflow("sleep").sleep(seconds(duration, "`duration`", least=0))

    def _workflow(self, what: str) -> "Replay":
        if self._replay is None:
            raise RuntimeError(f"ctx.{what} works only in a @workflow: a tool cannot wait in the middle")
        return self._replay

    def _require_acting(self, what: str) -> None:
        if not self._acts:
            raise RuntimeError(f"ctx.{what} works only in a tool or a workflow, not in a callback")
        if self._replay:
            self._replay.stay_suspended()

    def _next_effect(self, what: str) -> int | None:
        """This effect's number, or None if an earlier attempt or replay has made it."""
        self._require_acting(what)
        self._effects += 1
        call = self._scope.run.calls.get(self._call)
        return None if call and self._effects in call.effects else self._effects

    async def _once(self, ordinal: int, events: Callable[[Run, float], list[ev.Event]]) -> None:
        def decide(run: Run, now: float) -> list[ev.Event]:
            if self._call not in run.calls:
                raise ToolError("The call is over, and its run has moved on.")
            return [] if ordinal in run.calls[self._call].effects else events(run, now)

        # A sync tool gets here through asyncio.run in its own thread, so the write is handed to our loop.
        write = self._scope.journal.commit_fact(decide)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(write, self._loop))
