"""`Context`: what a tool, a callback or a workflow knows of its run, and can do to it."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NoReturn, Protocol, TypeVar, overload

from ..core.people import Person
from .files import File
from .policy import Policy

T = TypeVar("T")


@dataclass(frozen=True)
class AttachedFile:
    """A file that came with the request, a follow-up or the thread."""

    name: str
    media_type: str
    #: `await file.read()` gives its bytes.
    read: Callable[[], Coroutine[Any, Any, bytes]] = field(repr=False)


class Actions(Protocol):
    """What the runtime does for a `Context`. One that the caller may not use raises `RuntimeError`."""

    def untrusted(self) -> list[str]: ...
    def is_cancelled(self) -> bool: ...
    async def progress(self, text: str) -> None: ...
    def bail(self, result: object) -> NoReturn: ...
    async def tell(self, text: str, private: bool, file: File | None) -> None: ...
    async def defer(self, tool: Callable[..., Any], after: timedelta, arguments: dict[str, Any]) -> None: ...
    async def step(self, callee: object, arguments: dict[str, Any]) -> Any: ...
    def approve(
        self, text: str, policy: Policy, details: object, file: File | None
    ) -> list[Person] | Awaitable[NoReturn]: ...
    async def ask(self, text: str, schema: Any, to: Sequence[str] | None) -> Any: ...
    async def sleep(self, duration: timedelta) -> None: ...


class Context:
    """The `ctx` parameter. The model never sees it."""

    def __init__(
        self,
        actions: Actions,
        *,
        run_id: str,
        call_id: str,
        requester: Person,
        approvers: list[Person],
        result_url: str | None,
        deps: Any = None,
        channel: str | None = None,
        thread: str | None = None,
        files: Sequence[AttachedFile] = (),
    ) -> None:
        self._actions = actions
        self.run_id = run_id
        #: Unique, and the same on every retry: an idempotency key, never a credential.
        self.call_id = call_id
        self.requester = requester
        self.approvers = approvers
        #: Where to POST this call's result after returning `Pending`. None outside `signoff serve`.
        self.result_url = result_url
        #: What `lifespan` yielded, or `deps=` of `run` and `resume`. It is never stored.
        self.deps = deps
        #: Where the request was made, if that was in Slack.
        self.channel, self.thread = channel, thread
        self.files = list(files)

    @property
    def untrusted(self) -> list[str]:
        """The sources of outside text that the run has read so far: tools by name, "thread", "file" and "trigger"."""
        return self._actions.untrusted()

    @property
    def cancelled(self) -> bool:
        """Whether someone has cancelled the run. A tool that has read this as true ends as `partial`."""
        return self._actions.is_cancelled()

    async def progress(self, text: str) -> None:
        """Show `text` in the run's status message. Of texts that come in quick succession, the latest is shown."""
        await self._actions.progress(text)

    def bail(self, result: object = None) -> NoReturn:
        """End the whole run as done, with this as its output."""
        self._actions.bail(result)

    async def tell(self, text: str, private: bool = False, file: File | None = None) -> None:
        """Say something to the requester, once. Private text goes by DM and is erased once delivered.

        `file` is a path, or a name and its bytes.
        """
        await self._actions.tell(text, private, file)

    async def defer(self, tool: Callable[..., Any], /, *, after: timedelta, **arguments: Any) -> None:
        """Schedule an ungated clean-up. It runs when due, or at once if the run is cancelled or fails."""
        await self._actions.defer(tool, after, arguments)

    async def step(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        """In a workflow: call a function or tool at most once, and give its recorded result.

        Raises `ToolError` if nothing happened, and `OutcomeUnknown` if something may have and there is no result.
        """
        return await self._actions.step(function, arguments)

    def approve(
        self, text: str, policy: Policy = True, details: object = None, *, file: File | None = None
    ) -> Coroutine[Any, Any, list[Person]]:
        """In a workflow: wait for approval and give who approved, or raise `Rejected`.

        Args:
            text: What the card asks.
            policy: Who must agree. By default the requester confirms.
            details: Data that the card lists, and that the policy's callbacks may take by name.
            file: A path, or a name and its bytes. It is posted with the card, and is part of what is approved.
        """
        # Not an `async def`, so that a forgotten `await` cannot skip the approval.
        approvers = self._actions.approve(text, policy, details, file)
        if isinstance(approvers, list):
            self.approvers = approvers or self.approvers

        async def result() -> list[Person]:
            return approvers if isinstance(approvers, list) else await approvers

        return result()

    @overload
    async def ask(self, text: str, *, to: Sequence[str] | None = None) -> str: ...
    @overload
    async def ask(self, text: str, schema: type[T], to: Sequence[str] | None = None) -> T: ...
    @overload
    async def ask(self, text: str, schema: Any, to: Sequence[str] | None = None) -> Any: ...
    async def ask(self, text: str, schema: Any = str, to: Sequence[str] | None = None) -> Any:
        """In a workflow: ask the requester, or the people in `to`, and give the typed answer."""
        return await self._actions.ask(text, schema, to)

    async def run(self, agent: object, text: str) -> str:
        """In a workflow: run an agent, and give its answer."""
        return await self._actions.step(agent, {"request": text})

    async def sleep(self, duration: timedelta) -> None:
        """In a workflow: wait, holding no worker."""
        await self._actions.sleep(duration)
