"""Where the body of each kind of Strands tool is, for guard.py to stand around, and the kinds that have none."""

import asyncio
import contextlib
import copy
import inspect
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any, cast

from ..core.errors import ToolError
from ..core.events import Arguments
from .extras import extra
from .guard import Guard
from .strands_interrupts import Answers
from .strands_messages import Block

with extra("strands"):
    import strands
    from strands.interrupt import Interrupt, InterruptException
    from strands.multiagent import MultiAgentBase
    from strands.tools.decorator import DecoratedFunctionTool
    from strands.tools.tools import PythonAgentTool
    from strands.types.tools import AgentTool

_WRAP_IT = "Wrap each inner agent in a StrandsAgent, and pass that in the outer StrandsAgent's `tools`"
_RUNS_AGENTS = f"runs an agent whose own calls would get no card, and could be repeated. {_WRAP_IT}"
# Strands' own tools that cannot work here, by the package that they are in.
_VENDED = {
    "graph": _RUNS_AGENTS,
    "swarm": _RUNS_AGENTS,
    "subagent": _RUNS_AGENTS,
    "programmatic_tool_caller": "calls other tools from code, where they would get no card. Remove it",
    "handoff_to_user": "needs a person's words, and a card gives only a yes. Pass `ask_human` in `tools` instead",
}


def function_of(tool: AgentTool) -> Callable[..., Any]:
    """The developer's function or, for a tool that is a class of its own, its `stream`."""
    return vars(tool)["_tool_func"] if has_function(tool) else tool.stream


def has_function(tool: AgentTool) -> bool:
    """False for a tool that is a class of its own, such as an MCP server's."""
    return isinstance(tool, DecoratedFunctionTool | PythonAgentTool)


def problem_with(tool: AgentTool, owner: strands.Agent) -> str | None:
    """Why `owner` cannot be served with this tool, if it cannot. The text follows the tool's name."""
    function = function_of(tool)
    module = str(getattr(function, "__module__", ""))
    if vended := _VENDED.get(module.removeprefix("strands.vended_tools.").partition(".")[0]):
        return vended if module.startswith("strands.") else None
    if tool.tool_type != "agent":
        return (
            _RUNS_AGENTS if any(_can_act(each) and each is not owner for each in _held_to_interrupt(function)) else None
        )
    if vars(tool).get("_preserve_context"):
        return f"keeps one conversation for all requesters. Remove `preserve_context`. Or: {_WRAP_IT}"
    inner = getattr(tool, "agent", None)
    return _RUNS_AGENTS if _can_act(inner) or not isinstance(inner, strands.Agent) else None


def _can_act(value: object) -> bool:
    return isinstance(value, MultiAgentBase) or (isinstance(value, strands.Agent) and bool(value.tool_names))


def _held_to_interrupt(function: Callable[..., Any]) -> list[object]:
    """The objects that a function names, if it can interrupt. After approval, it would use them all over again."""
    inner = inspect.unwrap(function)
    if "interrupt" not in (names := getattr(getattr(inner, "__code__", None), "co_names", ())):
        return []
    held = [inner.__globals__, getattr(getattr(function, "__self__", None), "__dict__", {})]
    found = [scope[name] for scope in held for name in names if name in scope]
    for cell in inner.__closure__ or ():
        # A cell is empty until its variable is assigned.
        with contextlib.suppress(ValueError):
            found.append(cell.cell_contents)
    return found


class Offered(AgentTool):
    """A tool that the model can see, and that cannot run. `spec` is its Strands `ToolSpec`."""

    def __init__(self, spec: Any) -> None:
        super().__init__()
        self._spec = spec

    @property
    def tool_name(self) -> str:
        return self._spec["name"]

    @property
    def tool_spec(self) -> Any:
        return self._spec

    @property
    def tool_type(self) -> str:
        return "signoff"

    def stream(self, tool_use: Any, invocation_state: dict[str, Any], **kwargs: Any) -> AsyncGenerator[Any]:
        raise ToolError(f"{self.tool_name} runs only when the model calls it.")


class Guarded(Offered):
    """Stands in for a tool during one start, and sends its body through a guard.

    Args:
        tool: The developer's tool.
        arguments: The call's arguments, as they were stored.
        gated: Whether a policy covers the call.
        answer: Gives the response to an interrupt, or None if it has not been approved.
    """

    def __init__(
        self, tool: AgentTool, arguments: Arguments, *, gated: bool, answer: Callable[[Interrupt], object]
    ) -> None:
        super().__init__(tool.tool_spec)
        self._tool, self._function, self._gated = tool, function_of(tool), gated
        self.answers = Answers(answer, lambda: self.guard.entered)
        self.guard = Guard(tool.tool_name, gated=gated, arguments=arguments, meaning=self.answers.meaning, once=True)
        # What the body gave, and the content that Strands made of that before any hook saw it.
        self._value: Any = None
        self._content: list[Block] | None = None

    @property
    def failure(self) -> Block | None:
        """The body's own result, if that has the status `error`."""
        return self._value if _is_result(self._value) and self._value["status"] != "success" else None

    def exact(self, content: list[Block]) -> list[Block]:
        """The body's own value, unless a hook changed `content`. Strands would turn what is not JSON into text."""
        return [{"json": self._value}] if content == self._content and not _is_result(self._value) else content

    async def stream(self, tool_use: Any, invocation_state: dict[str, Any], **kwargs: Any) -> AsyncGenerator[Any]:
        # A hook may still hold `tool_use`, and could change it after the guard has looked.
        use = copy.deepcopy(tool_use) if self._gated else tool_use
        if not has_function(self._tool):
            yield await self._enter(use["input"], partial(_result_of, self._tool, use, invocation_state, kwargs))
            return

        async def function(*args: Any, **named: Any) -> Any:
            return await self._enter(use["input"], partial(_value_of, self._function, args, named))

        # The copy validates and formats as the tool does, so a failure to validate is known to be before the body.
        twin = copy.copy(self._tool)
        vars(twin)["_tool_func"] = function
        async for event in twin.stream(use, invocation_state, **kwargs):
            if not _is_result(self._value) and (result := getattr(event, "tool_result", None)):
                self._content = copy.deepcopy(result["content"])
            yield event

    async def _enter(self, arguments: object, body: Callable[[], Awaitable[Any]]) -> Any:
        async def run() -> Any:
            try:
                value = await body()
            except InterruptException as error:
                if self.answers.is_open(error.interrupt):
                    raise
                raise RuntimeError(f"It passed on the interrupt {error.interrupt.name!r} of an inner agent.") from None
            # Hooks change a result in place.
            self._value = cast(Block, value).copy() if _is_result(value) else value
            return value

        return await self.guard.enter(arguments, run, self._function)


def _is_result(value: object) -> bool:
    """Strands takes such a value for a whole `ToolResult`."""
    return isinstance(value, dict) and "status" in value and "content" in value


async def _value_of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a function to its end, whatever wraps it. A generator's value is the last that it yields."""
    if inspect.iscoroutinefunction(function):
        value = function(*args, **kwargs)
    else:
        value = await asyncio.to_thread(function, *args, **kwargs)
    while inspect.isawaitable(value):
        value = await value
    if inspect.isasyncgen(value):
        return await _last(value)
    if inspect.isgeneratorfunction(inspect.unwrap(function)) and inspect.isgenerator(value):
        return next(iter(await asyncio.to_thread(deque, cast(Iterator[Any], value), 1)), None)
    return value


async def _last(events: AsyncIterator[Any], is_final: Callable[[Any], bool] = lambda event: False) -> Any:
    last = None
    async for last in events:
        if is_final(last):
            break
    return last


async def _result_of(tool: AgentTool, use: Any, state: dict[str, Any], kwargs: dict[str, Any]) -> Any:
    """Run a tool that is a class of its own, such as an MCP server's, as far as Strands would."""
    last = await _last(
        tool.stream(use, state, **kwargs), lambda event: hasattr(event, "tool_result") or hasattr(event, "interrupts")
    )
    if interrupts := getattr(last, "interrupts", None):
        raise InterruptException(interrupts[0])
    if error := getattr(last, "exception", None):
        raise error
    if not _is_result(result := getattr(last, "tool_result", last)):
        raise RuntimeError("It gave no result.")
    return result
