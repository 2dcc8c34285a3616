"""Tools, and what they share with agents and workflows: all are things that can be called."""

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from types import MappingProxyType
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, cast, overload

from pydantic import JsonValue, PydanticUserError

from ..core import limits
from ..core.errors import DefinitionError
from ..core.events import CallKind, Event, Reference
from ..core.people import tidy
from ..core.state import Call, Run
from ..core.values import digest
from . import direct_calls, fingerprints, registry
from .callbacks import Callback, invoke
from .context import Context
from .finishing import makes_context_manager
from .parameters import Parameters, Signature, underlying
from .policy import Policy, approvals, seconds
from .sealing import unsealed

P = ParamSpec("P")
R = TypeVar("R")
TIMEOUT = timedelta(seconds=limits.TOOL_SECONDS)
SHARED_OPTIONS = ("approval", "enabled", "preview", "title", "check", "note", "independent")
_serials = itertools.count()


@dataclass(frozen=True)
class Pending:
    """Returned by a tool whose result will come from outside, as a POST to `ctx.result_url`.

    Args:
        status: What people see meanwhile. The model does not.
        eta: After this the requester is told that the result is overdue. The run keeps waiting.
    """

    status: str
    eta: timedelta | None = None

    def __post_init__(self) -> None:
        if self.eta is not None:
            seconds(self.eta, "`eta`")


class RunAccess(Protocol):
    """What a callee may read of the run that it is called in."""

    @property
    def run(self) -> Run: ...

    async def events(self) -> list[Event]: ...

    def context(self, call: Call) -> Context:
        """The `ctx` of a callback."""
        ...


class Callee:
    """Anything that a model or a workflow can call."""

    kind: CallKind = "tool"
    idempotent = False
    # Whether its caller runs it, and Signoff only allows that.
    is_permit = False
    # Whether strangers may have written its result.
    untrusted = False
    # Whether it can ask for approval once it has started, so that later calls of its turn must wait for its end.
    may_ask = False
    timeout: float = limits.TOOL_SECONDS
    # Exceptions that leave the outcome unknown even where there is no policy.
    unsure: tuple[type[Exception], ...] = ()
    # What else its MCP server says of it, such as annotations, for the callers of `/mcp`.
    listing: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Parameters,
        *,
        approval: Policy = None,
        enabled: Callable[..., Any] | None = None,
        preview: Callable[..., Any] | None = None,
        users: Sequence[str] | None = None,
        title: Callable[..., Any] | None = None,
        check: Callable[..., Any] | None = None,
        note: Callable[..., Any] | None = None,
        independent: bool = False,
    ) -> None:
        self.name, self.description, self.parameters = name, description, parameters
        self.serial = next(_serials)
        self.policy = approvals(approval, name, parameters.names)
        self.enabled = None if enabled is None else Callback(enabled, "`enabled`")
        self.preview = None if preview is None else Callback(preview, "`preview`")
        self.users = None if users is None else tidy(users, f"{name}: `users`")
        self.title = None if title is None else Callback(title, "`title`")
        self.check = None if check is None else Callback(check, "`check`")
        self.note = None if note is None else Callback(note, "`note`")
        for callback in filter(None, (self.enabled, self.preview, self.title, self.check, self.note)):
            callback.verify(name, parameters.names)
        if not isinstance(cast(object, independent), bool):
            raise DefinitionError(f"{name}: `independent` must be True or False, not {independent!r}")
        self.independent = independent

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def schema(self) -> dict[str, Any]:
        return self.parameters.schema

    @property
    def fingerprint(self) -> str:
        """Tells this callee from another agent's callee of the same name. It is the same in every process."""
        return digest([self.description, list(self.parameters.names)])

    def verify(self) -> None:
        """Raise `DefinitionError` unless this can be offered to a model and put on a card."""
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
            raise DefinitionError(f"{self.name!r} is no valid name: use up to 64 letters, digits, _ and -")
        for approval in self.policy:
            for name in () if isinstance(approval.editable, bool) else approval.editable:
                if name not in self.parameters.names:
                    raise DefinitionError(f"{self.name}: `editable` names {name!r}, which is no parameter")
        try:
            _ = self.parameters.schema
        except PydanticUserError as error:
            cause = str(error).splitlines()[0]
            raise DefinitionError(f"{self.name}: its annotations give no schema: {cause}") from None

    def for_call(self, bound: RunAccess, call: Call) -> "Callee":
        """The callee to use for one call. Another framework's agents and tools return a copy that knows the run."""
        return self

    def family(self) -> Iterator["Callee"]:
        """This, and everything that it is known to call."""
        yield self

    @property
    def load_result(self) -> Callable[[JsonValue], Any] | None:
        """Loads a stored result as the type that this is annotated to return, if it can be annotated."""
        return self.parameters.load_result if isinstance(self.parameters, Signature) else None

    async def execute(self, arguments: dict[str, Any], ctx: Context) -> Any:
        """Make the call. Only the driver does this, once it has stored that the call started."""
        raise TypeError(f"{self!r} is not a tool")


def members(served: Iterable[Callee]) -> list[Callee]:
    """Every agent, workflow and tool that can be seen without running anything, each once."""
    return list(dict.fromkeys(member for top in served for member in top.family()))


class Function(Callee, Generic[P, R]):
    """A callee that is a Python function, and can still be called as one. See direct_calls.py."""

    def __init__(self, function: Callable[P, R], *, name: str | None = None, **options: Any) -> None:
        if not callable(function):
            raise DefinitionError(f"expected a function, not {function!r}. Options are keyword-only")
        if isinstance(function, Callee):
            raise DefinitionError(f"{function.name} is a {function.kind} already. Give it one decorator")
        if name is None:
            name = str(getattr(underlying(function, "__name__"), "__name__", type(function).__name__))
        elif not isinstance(cast(object, name), str):
            raise DefinitionError(f"`name` must be text, not {name!r}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise DefinitionError(f"{name}: it must return its result, not yield it")
        if makes_context_manager(underlying(function, "__wrapped__")):
            raise DefinitionError(f"{name}: a context manager does nothing when it is called. Use it inside a function")
        self.function: Callable[..., R] = function
        self.signature = Signature(function, name, Context)
        self.__doc__ = underlying(function, "__doc__").__doc__
        super().__init__(name, self.signature.description, self.signature, **options)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        direct_calls.require_thawed(self.name)
        if self.untrusted:
            direct_calls.note_untrusted(self.name)
        if self.policy:
            direct_calls.require_allowed(self, args, kwargs)
        return self.function(*args, **kwargs)

    async def execute(self, arguments: dict[str, Any], ctx: Context) -> Any:
        context = {self.signature.context: ctx} if self.signature.context else {}
        # The same function may also be a gated tool of another framework's agent.
        with unsealed(self.function):
            return await invoke(self.function, arguments | context)


class Tool(Function[P, R]):
    def __init__(
        self,
        function: Callable[P, R],
        *,
        idempotent: bool = False,
        timeout: timedelta = TIMEOUT,
        untrusted: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(function, **options)
        for option, given in (("idempotent", idempotent), ("untrusted", untrusted)):
            if not isinstance(cast(object, given), bool):
                raise DefinitionError(f"{self.name}: `{option}` must be True or False, not {given!r}")
        self.untrusted = untrusted
        self.idempotent, self.timeout = idempotent, seconds(timeout, f"{self.name}: `timeout`")
        source = underlying(function, "__qualname__")
        self.reference = Reference(
            module=source.__module__ or "",
            function=getattr(source, "__qualname__", type(source).__name__),
            named=options.get("name") is not None,
            binding=fingerprints.of_binding(function),
        )

    @property
    def fingerprint(self) -> str:
        return digest(self.reference.model_dump())


def as_tool(function: Any) -> Callee:
    """A step or a clean-up, which may be a plain function."""
    return function if isinstance(function, Callee) else _wrapped(function)


# Each replay of a workflow passes all of its steps again, and building a schema is slow.
@functools.lru_cache(maxsize=256)
def _wrapped(function: Callable[..., Any]) -> Callee:
    return Tool(function)


def check_options(decorator: str, given: Iterable[str], *known: str) -> None:
    for name in given:
        if name not in known:
            raise DefinitionError(f"@{decorator} has no option {name!r}. It has: {', '.join(known)}")


@overload
def tool(function: Callable[P, R], /, *, name: str | None = None, **options: Any) -> Tool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    approval: Policy = None,
    idempotent: bool = False,
    enabled: Callable[..., Any] | None = None,
    preview: Callable[..., Any] | None = None,
    timeout: timedelta = TIMEOUT,
    title: Callable[..., Any] | None = None,
    check: Callable[..., Any] | None = None,
    note: Callable[..., Any] | None = None,
    independent: bool = False,
    untrusted: bool = False,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a sync or async function a tool. Its annotations and docstring tell the model how to call it.

    A callback may be sync or async, and takes, by name, any of the tool's parameters and `ctx`.

    Args:
        function: A function, a bound method or a `functools.partial`.
        name: In place of the function's name: up to 64 letters, digits, _ and -.
        approval: True, for the requester to confirm, or an `Approval`, or a list of them.
        enabled: A callback. While it is false or raises, calls are refused. Unless it takes one of the function's
            parameters, the model is not offered the function either.
        preview: A callback that gives text, or text and a file, as part of what is approved. It is asked again just
            before the start, and if it differs the votes are void.
        title: A callback that gives one line to head the card.
        check: A callback that raises `ToolError` to refuse a call. It is asked before the policy, on an edit, and
            before the start.
        note: A callback that gives text for the card which is not part of what is approved.
        independent: Its calls do not wait for a gated call that is listed before them in one turn, and are not skipped
            with it.
        idempotent: A repeat with the same `ctx.call_id` is harmless, so a call whose outcome is unknown is tried again
            without asking.
        timeout: After this the outcome is unknown. The tool is not interrupted, and its late result still counts.
        untrusted: Strangers may have written its result, so it is listed in `ctx.untrusted` and on cards.
        **options: Those above.
    """

    check_options("tool", options, "name", "idempotent", "timeout", "untrusted", *SHARED_OPTIONS)

    def decorate(function: Callable[P, R]) -> Tool[P, R]:
        made = Tool(function, **options)
        made.verify()
        registry.register(made)
        return made

    return decorate if function is None else decorate(function)
