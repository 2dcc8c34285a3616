"""`Agent` and `@workflow`: the definitions, with the methods that run them in this process."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from ..core import decisions
from ..core.errors import DefinitionError
from ..core.events import Message
from ..core.people import Person
from ..define.agents import BaseAgent, Served
from ..define.policy import Policy
from ..define.tools import SHARED_OPTIONS, P, R, check_options
from ..define.workflows import BaseWorkflow
from . import in_process
from .continuation import Continuation


class _Resumable(Served):
    async def resume(self, continuation: Continuation, *, deps: Any = None) -> Continuation:
        """Carry a run on until it ends or has to wait again. The continuation is updated in place.

        `deps` becomes `ctx.deps`. It is never stored, so each `resume` must be given it again.
        """
        await in_process.resume(self, continuation, deps)
        return continuation


class Agent(BaseAgent, _Resumable):
    """A model with tools. Among another agent's tools, it is a sub-agent."""

    async def run(
        self,
        text: str,
        requester: str | Mapping[str, str] | None = None,
        history: Sequence[Message] = (),
        *,
        deps: Any = None,
    ) -> Continuation:
        """Start a run, with no Slack and no Redis, and carry it on until it ends or has to wait."""
        asked = decisions.ask(self.name, text, Person.of(requester), history=history)
        return await self.resume(Continuation.begin(asked), deps=deps)


class Workflow(BaseWorkflow[P, R], _Resumable):
    """What `@workflow` makes of an async function."""

    async def run(self, /, **arguments: Any) -> Continuation:
        """Start a run, with no Slack and no Redis. `requester=` says who asks, and `deps=` is `ctx.deps`."""
        own = "requester" in self.signature.names
        requester = arguments.get("requester") if own else arguments.pop("requester", None)
        deps = None if "deps" in self.signature.names else arguments.pop("deps", None)
        asked = self.asked(self.signature.store(arguments).arguments, Person.of(requester))
        return await self.resume(Continuation.begin(asked), deps=deps)


@overload
def workflow(function: Callable[P, R], /) -> Workflow[P, R]: ...
@overload
def workflow(
    *,
    approval: Policy = None,
    enabled: Callable[..., Any] | None = None,
    preview: Callable[..., Any] | None = None,
    users: Sequence[str] | None = None,
    title: Callable[..., Any] | None = None,
    check: Callable[..., Any] | None = None,
    note: Callable[..., Any] | None = None,
    independent: bool = False,
) -> Callable[[Callable[P, R]], Workflow[P, R]]: ...
def workflow(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make an async function a workflow. It is run again from the top on resume: put effects in steps."""

    check_options("workflow", options, "users", *SHARED_OPTIONS)

    def decorate(function: Callable[P, R]) -> Workflow[P, R]:
        made = Workflow(function, **options)
        if not inspect.iscoroutinefunction(made.function):
            raise DefinitionError(f"{made.name}: a workflow must be an `async def`")
        made.verify()
        return made

    return decorate if function is None else decorate(function)
