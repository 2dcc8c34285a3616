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
    """The `ctx` parameter of a tool, callback or workflow. Signoff fills it in, and the model never sees it.

    Its methods do not work in callbacks. In a sync tool, call an async one with `asyncio.run`.

    Attributes:
        run_id: The run's id.
        call_id: Unique, and the same on every retry: an idempotency key, never a credential.
        requester: Who the run is for.
        approvers: The people who approved this call, or the workflow that it is a step of.
        result_url: Where to POST this call's result after returning `Pending`. None outside `signoff serve`.
        deps: What `lifespan` yielded, or `deps=` of `run` and `resume`. It is never stored.
        channel: The id of the Slack channel where the request was made, or None.
        thread: The timestamp of the request's thread, or None.
        files: The run's attachments, each with `name`, `media_type` and `await read()`.
        actions: What carries out the methods. Only the engine uses it.
    """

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
        self.call_id = call_id
        self.requester = requester
        self.approvers = approvers
        self.result_url = result_url
        self.deps = deps
        self.channel, self.thread = channel, thread
        self.files = list(files)

    @property
    def untrusted(self) -> list[str]:
        """The sources of outside text that the run has read so far: tools by name, "thread", "file" and "trigger"."""
        return self._actions.untrusted()

    @property
    def cancelled(self) -> bool:
        """Whether someone has cancelled the run. A tool that has read this as true ends as `partial`.

        It is never true in a clean-up or a workflow's body.
        """
        return self._actions.is_cancelled()

    async def progress(self, text: str) -> None:
        """Show how far the work has come, in the run's status message.

        Args:
            text: A tool's latest text is stored at most every 2 seconds, and a workflow's with its next step.
        """
        await self._actions.progress(text)

    def bail(self, result: object = None) -> NoReturn:
        """End the whole run as done.

        Args:
            result: The run's output.
        """
        self._actions.bail(result)

    async def tell(self, text: str, private: bool = False, file: File | None = None) -> None:
        """Say something to the requester, once.

        A retry or a replay does not say it again. Messages are matched by their content, so a deploy can add or remove
        one. A workflow never sends one that stands before a step which it has already reached.

        Args:
            text: Markdown, for the run's thread.
            private: Send the text by DM, exactly as given. It never reaches the model, and is erased once delivered.
            file: A path, or a name and its bytes or text.
        """
        await self._actions.tell(text, private, file)

    async def defer(self, tool: Callable[..., Any], /, *, after: timedelta, **arguments: Any) -> None:
        """Schedule a clean-up. It runs when due, or at once if the run is cancelled or fails.

        Defer directly before the step to be undone. A `defer` directly after it is still reached after a Pause, a
        Cancel or a failure, but its clean-up may run twice. A replay knows a clean-up by its tool and arguments, and
        one that is scheduled keeps its time.

        Args:
            tool: A `@tool` with no policy, or a function at the top level of a module. It must be safe to repeat.
            after: When it is due, counted from now.
            **arguments: The tool's arguments.
        """
        await self._actions.defer(tool, after, arguments)

    async def step(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        """In a workflow: call a function or tool at most once, and give its recorded result.

        Raises `ToolError` if nothing happened, and `OutcomeUnknown` if something may have and there is no result.

        Args:
            function: A function, tool or workflow. Its own policy applies, and raises `Rejected` if people refuse.
            **arguments: Its arguments. A replay must give the same ones.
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
            file: A path, or a name and its bytes or text. It is posted with the card, and is part of what is approved.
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
        """In a workflow: ask a question, and give the typed answer. An open question gets reminders.

        Args:
            text: The question.
            schema: The type of the answer. A pydantic model becomes a form of text, numbers, yes/no, choices and dates.
                A `str` needs more than spaces, and a `str | None` may be left empty.
            to: Who may answer: user ids, @groups and e-mail addresses. By default, the requester.
        """
        return await self._actions.ask(text, schema, to)

    async def run(self, agent: object, text: str) -> str:
        """In a workflow: run an agent, and give its answer.

        Args:
            agent: The `Agent`.
            text: Its request. It sees nothing else of the run.
        """
        return await self._actions.step(agent, {"request": text})

    async def sleep(self, duration: timedelta) -> None:
        """In a workflow: wait, holding no worker.

        Args:
            duration: How long.
        """
        await self._actions.sleep(duration)
