"""`@workflow`: an async function that can wait in the middle."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from ..core import decisions
from ..core.errors import DefinitionError
from ..core.events import Asked, Origin
from ..core.people import Person
from ..core.values import as_text
from .agents import Served
from .continuation import Continuation
from .policy import Policy
from .tools import SHARED_OPTIONS, Function, P, R, check_options


class Workflow(Function[P, R], Served):
    kind = "workflow"

    def asked(self, arguments: Mapping[str, Any], requester: Person, origin: Origin | None = None) -> Asked:
        """The first event of a run with these JSON arguments, or `Invalid`."""
        values = self.signature.check(as_text(dict(arguments))).values
        shown = ", ".join(f"{name}: {as_text(value)}" for name, value in values.shown.items() if value is not None)
        return decisions.ask(self.name, shown or self.name, requester, values=values, origin=origin)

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
