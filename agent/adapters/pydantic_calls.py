"""Where the body of a Pydantic AI tool is, so that guard.py can stand around it.

Capabilities and wrapping toolsets all lie outside the toolset that owns a tool. That toolset's own method is therefore
replaced, on the instance, by `_Guarded`. That sends the call which is being started through its guard, and passes every
other call on unchanged.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, cast

from pydantic import ValidationError

from ..core.errors import ApprovalNeeded, ReportedFailure, ToolError
from ..core.values import as_text, plain
from ..define.finishing import finished
from ..define.parameters import invalid
from ..define.sealing import out_of_turn
from ..define.tools import Pending
from .extras import extra
from .guard import Guard

with extra("pydantic-ai"):
    import pydantic_ai as ai
    from pydantic_ai import exceptions
    from pydantic_ai.tool_manager import ToolManager

# An MCP toolset's `process_tool_call` is a hook too, and this method lies inside it.
_MCP_CALL = "_call_tool_checked"
_serving: ContextVar["Start | None"] = ContextVar("serving", default=None)


def _innermost(tool: ai.ToolsetTool[Any]) -> ai.ToolsetTool[Any]:
    inner = getattr(tool, "source_tool", None)
    return _innermost(inner) if inner else tool


def function_of(tool: ai.ToolsetTool[Any]) -> Callable[..., Any] | None:
    """The developer's function, unless the tool is an MCP server's or that of a toolset of the developer's own."""
    schema = getattr(getattr(_innermost(tool), "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


def asks_for_itself(function: Callable[..., Any]) -> bool:
    """Whether `function` reads `ctx.tool_call_approved`. Given another tool's approved `ctx`, it would run unasked."""
    return "tool_call_approved" in getattr(getattr(inspect.unwrap(function), "__code__", None), "co_names", ())


def under_approval(toolset: Any, covered: bool = False) -> Iterator[Callable[..., Any]]:
    """The functions in `toolset` that an `ApprovalRequiredToolset` stands around."""
    if covered and isinstance(toolset, ai.FunctionToolset):
        yield from (tool.function_schema.function for tool in cast(ai.FunctionToolset[Any], toolset).tools.values())
    fields, covered = vars(cast(object, toolset)), covered or isinstance(toolset, ai.ApprovalRequiredToolset)
    for inner in filter(None, (fields.get("wrapped"), fields.get("_toolset"), *fields.get("toolsets", ()))):
        yield from under_approval(inner, covered)


class Start:
    """One stored start of a tool.

    Args:
        part: The call, with its stored arguments.
        gated: Whether a policy covers the call.
        approved: Whether the tool may be told that it is approved.
        expected: What the arguments are once validated. Hooks must not hold this copy.
        is_gated: Says whether another tool of the agent needs approval.
    """

    def __init__(
        self,
        part: ai.ToolCallPart,
        *,
        gated: bool,
        approved: bool,
        expected: dict[str, Any],
        is_gated: Callable[[ai.ToolsetTool[Any]], bool],
    ) -> None:
        self.part, self.is_gated, self._approved = part, is_gated, approved
        self.guard = Guard(part.tool_name, gated=gated, arguments=expected, meaning=self._meaning)
        self._owners: list[ai.AbstractToolset[Any]] = []
        self._function: Callable[..., Any] | None = None
        self._reads_only = False

    async def run(self, manager: ToolManager[Any]) -> Any:
        """Make the call, with the agent's own validators and hooks."""
        if tool := (manager.tools or {}).get(self.part.tool_name):
            self._find_body(manager.toolset, tool)
        manager.toolset, token = _Door(manager.toolset, self), _serving.set(self)
        try:
            valid = await manager.validate_tool_call(self.part, approved=self._approved, wrap_validation_errors=False)
            return await manager.execute_tool_call(valid, wrap_validation_errors=False)
        finally:
            _serving.reset(token)

    def _find_body(self, toolset: ai.AbstractToolset[Any], tool: ai.ToolsetTool[Any]) -> None:
        self._function, maker = function_of(tool), _innermost(tool).toolset
        annotations: dict[str, Any] = (tool.tool_def.metadata or {}).get("annotations") or {}
        self._reads_only = annotations.get("readOnlyHint") is True
        toolset.apply(self._owners.append)
        # A wrapping toolset of the developer's own may add tools, and run them itself.
        if not (self._function or type(maker).__module__.startswith("pydantic_ai.")):
            self._owners.append(maker)
        for owner in self._owners:
            _Guarded.install(owner)

    def owns(self, toolset: ai.AbstractToolset[Any], tool: ai.ToolsetTool[Any] | None) -> bool:
        """Whether a call that has reached `toolset` is this start's, and not one that a wrapper makes beside it."""
        return any(toolset is owner for owner in self._owners) and (tool and function_of(tool)) == self._function

    async def enter(self, arguments: dict[str, Any], body: Callable[[], Awaitable[Any]], *, is_mcp: bool) -> Any:
        """Send `body` through the guard."""

        async def run() -> Any:
            try:
                return await finished(await _unserved(body))
            except (ai.ModelRetry, exceptions.ToolFailed) as error:
                # Pydantic AI makes these of an MCP server's errors, which do not say that nothing happened.
                if is_mcp and not self._reads_only:
                    raise ReportedFailure(error.message) from None
                raise

        return await self.guard.enter(arguments, run, self._function)

    def _meaning(self, error: Exception) -> Exception | Pending:
        if isinstance(error, ai.ApprovalRequired):
            if self._approved:
                return ToolError("It asked for approval again. It must check `ctx.tool_call_approved`.")
            return ApprovalNeeded(_reason(error.metadata or {}))
        if isinstance(error, ai.CallDeferred):
            return Pending(str((error.metadata or {}).get("status") or waiting_for(self.part.tool_name)))
        if isinstance(error, ai.ModelRetry | exceptions.ToolFailed):
            # Pydantic AI reports its own timeout as a retry, while the tool may still be running.
            timed_out = isinstance(error.__context__, TimeoutError) and self.guard.entered
            return (TimeoutError if timed_out else ToolError)(error.message)
        if isinstance(error, ValidationError) and not self.guard.entered:
            return ToolError(f"Not run: {invalid(error)}")
        return error


def waiting_for(name: str) -> str:
    """The status of a call whose result will come from outside, where the tool gives none."""
    return f"Waiting for the result of {name}"


def _reason(metadata: dict[str, Any]) -> str:
    """`reason` first, then whatever else the tool said."""
    said = [metadata["reason"]] if "reason" in metadata else []
    rest = [f"{name}: {as_text(plain(value))}" for name, value in metadata.items() if name != "reason"]
    return "\n".join([*(as_text(plain(each)) for each in said), *rest])


async def _unserved(call: Callable[[], Awaitable[Any]]) -> Any:
    """Run `call` outside the present start, so that the tools which it calls are not taken for that start's body."""
    token = _serving.set(None)
    try:
        return await call()
    finally:
        _serving.reset(token)


@dataclass
class _Guarded:
    """Takes the place of a method of one toolset."""

    toolset: ai.AbstractToolset[Any]
    method: str

    @classmethod
    def install(cls, toolset: ai.AbstractToolset[Any]) -> None:
        method = _MCP_CALL if hasattr(toolset, _MCP_CALL) else "call_tool"
        vars(toolset)[method] = cls(toolset, method)

    async def __call__(self, name: str, tool_args: dict[str, Any], *more: Any, **named: Any) -> Any:
        def own() -> Awaitable[Any]:
            return getattr(type(self.toolset), self.method)(self.toolset, name, tool_args, *more, **named)

        start = _serving.get()
        if start and start.owns(self.toolset, named.get("tool", more[1] if len(more) > 1 else None)):
            return await start.enter(tool_args, own, is_mcp=self.method == _MCP_CALL)
        return await own()


@dataclass
class _Door(ai.WrapperToolset[Any]):
    """A hook or a tool can reach the agent's other tools through `ctx.tool_manager`. This keeps the gated ones shut."""

    start: Start

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: ai.RunContext[Any], tool: ai.ToolsetTool[Any]
    ) -> Any:
        if name == self.start.part.tool_name and _serving.get() is self.start:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        if self.start.is_gated(tool) or ctx.tool_call_approved:
            raise out_of_turn(name)
        return await _unserved(lambda: self.wrapped.call_tool(name, tool_args, ctx, tool))
