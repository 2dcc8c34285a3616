"""One step of a Strands agent: a reply from its model, or one call of a tool.

A `strands.Agent` holds one conversation and takes one request at a time. So each step gets an agent of its own, which
shares the original's model, prompt, hooks and middleware. It is given no tool that it could run but the one that the
step is for.
"""

import contextlib
import copy
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from typing import Any

from ..core.errors import DefinitionError, Stuck, ToolError
from ..core.events import Arguments
from ..core.values import as_text, plain
from ..define import direct_calls
from ..models.metering import Meter
from ..models.model import Reply
from .extras import extra
from .strands_interrupts import AskingContext
from .strands_messages import API, Block, reply_of, tool_use
from .strands_tools import Guarded, Offered

with extra("strands"):
    import strands
    from strands import hooks, middleware
    from strands.agent import conversation_manager
    from strands.handlers import PrintingCallbackHandler
    from strands.interrupt import InterruptException
    from strands.types.exceptions import MaxTokensReachedException
    from strands.types.tools import AgentTool

_STOP = "signoff"
_Hook = Callable[[Any], object]
# Every agent of Strands 1 has a ConversationManager, though the class is deprecated.
_REPLACED = (strands.ModelRetryStrategy, conversation_manager.ConversationManager)  # pyright: ignore[reportDeprecated]


class _Hooks(hooks.HookRegistry):
    """The original's hooks, followed by ours, so that ours have the last word.

    Signoff does the retrying and the shortening, so the hooks that would do those are left out.
    """

    def __init__(self, original: hooks.HookRegistry, ours: Mapping[type, _Hook], without: type | None) -> None:
        super().__init__()
        self._original, self._ours, self._without = original, ours, without

    def get_callbacks_for(self, event: Any) -> Generator[Any]:
        kind = event.__class__
        for callback in () if kind is self._without else self._original.get_callbacks_for(event):
            if not isinstance(getattr(callback, "__self__", None), _REPLACED):
                yield callback
        if ours := self._ours.get(kind):
            yield ours


class _Middleware:
    """The original's middleware, around one tool and no other."""

    def __init__(self, original: Any, tool: AgentTool) -> None:
        self._original, self._tool = original, tool

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def invoke(self, stage: object, context: Any, run: Callable[[Any], object]) -> object:
        if stage is not middleware.ExecuteToolStage:
            return self._original.invoke(stage, context, run)

        def run_ours(context: middleware.ExecuteToolContext) -> object:
            if context.tool is not self._tool:
                raise ToolError("A hook chose another tool, which would go round its policy.")
            return run(context)

        return self._original.invoke(stage, AskingContext.of(context), run_ours)


class _Metered:
    """The original's middleware, with a meter innermost. That sees each request, and the model that it goes to."""

    def __init__(self, original: Any, meter: Meter) -> None:
        self._original, self._meter = original, meter

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def invoke(self, stage: object, context: Any, run: Callable[[Any], Any]) -> object:
        async def run_metered(context: middleware.InvokeModelContext) -> AsyncGenerator[Any]:
            config = getattr(context.model, "config", {})
            self._meter.sent(str(config.get("model_id") or type(context.model).__name__))
            async with contextlib.aclosing(run(context)) as events:
                async for event in events:
                    if "stop" in event:
                        _, message, usage, _ = event["stop"]
                        self._count(usage, message["content"])
                    yield event

        return self._original.invoke(stage, context, run_metered if stage is middleware.InvokeModelStage else run)

    def _count(self, usage: Mapping[str, int], content: list[Block]) -> None:
        read, written, total = (usage.get(name) or 0 for name in ("inputTokens", "outputTokens", "totalTokens"))
        # Some providers leave the cached tokens out of the input, and have them only in the total.
        if read + written != total:
            read += usage.get("cacheReadInputTokens", 0) + usage.get("cacheWriteInputTokens", 0)
        self._meter.count(read, written, total, reply_of(content, "", None).chars)


class _NoDirectCalls:
    """Stands in for `agent.tool`. Outside a run it is `original`, if there is one."""

    def __init__(self, original: object = None) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._original is None or direct_calls.is_enforced():
            raise DefinitionError(f"`agent.tool.{name}` would run a tool with no card or record, so it was not called")
        return getattr(self._original, name)


def close_direct_calls(agent: strands.Agent) -> None:
    """A tool can hold the developer's own agent in a variable, and reach its siblings through that."""
    if not isinstance(caller := vars(agent)["tool_caller"], _NoDirectCalls):
        vars(agent)["tool_caller"] = _NoDirectCalls(caller)


def _own_agent(
    original: strands.Agent, tools: Sequence[AgentTool], history: list[Any], ours: Mapping[type, _Hook], **options: Any
) -> strands.Agent:
    handler, private = original.callback_handler, vars(original)
    agent = strands.Agent(
        model=private["_model_router"] or original.model,
        messages=[*copy.deepcopy(original.messages), *history],
        tools=list(tools),
        system_prompt=original.system_prompt_content,
        # The default prints the conversation, secrets and all.
        callback_handler=None if isinstance(handler, PrintingCallbackHandler) else handler,
        context_manager=False,
        trace_attributes=original.trace_attributes,
        name=original.name,
        agent_id=original.agent_id,
        state=original.state.get(),
        structured_output_model=options.get("output"),
        structured_output_prompt=private["_structured_output_prompt"],
        retry_strategy=None,
    )
    agent.hooks = _Hooks(original.hooks, ours, options.get("without"))
    # These are set after construction, since the constructor would add the sandbox's own tools, ready to run.
    vars(agent).update({name: private[name] for name in ("_middleware_registry", "_sandbox")})
    vars(agent)["tool_caller"] = _NoDirectCalls()
    return agent


async def think(
    original: strands.Agent, history: list[Any], specs: Sequence[Any], state: dict[str, Any], meter: Meter
) -> Reply:
    """Go on until the model asks for a tool, or the agent has an answer that it accepts."""
    output = vars(original)["_default_structured_output_model"] if specs else None
    output_tool = output and output.__name__

    def stop_at_tools(event: hooks.BeforeToolsEvent) -> None:
        if any("toolUse" in block and block["toolUse"]["name"] != output_tool for block in event.message["content"]):
            event.interrupt(_STOP)

    def stay_stopped(event: hooks.AfterInvocationEvent) -> None:
        if event.result and event.result.interrupts:
            event.resume = None

    ours: dict[type, _Hook] = {hooks.BeforeToolsEvent: stop_at_tools, hooks.AfterInvocationEvent: stay_stopped}
    offered = [Offered(spec) for spec in specs]
    agent = _own_agent(original, offered, history, ours, output=output, without=hooks.BeforeToolsEvent)
    vars(agent)["_middleware_registry"] = _Metered(vars(agent)["_middleware_registry"], meter)
    try:
        result = await agent.invoke_async(None, invocation_state=state)
    except MaxTokensReachedException:
        reply = reply_of(_content(agent.messages[-1]), "max_tokens", output_tool)
    else:
        if other := next((each.name for each in result.interrupts or () if each.name != _STOP), None):
            raise Stuck(f"Its interrupt {other!r} is about no tool call, so there is nothing to put on a card.")
        reply = reply_of(_content(result.message), "" if result.interrupts else result.stop_reason, output_tool)
        if result.structured_output is not None:
            text = as_text(plain(result.structured_output, str))
            reply = Reply(API, [{"text": text}], text)
    return reply


def _content(message: Any) -> list[Block]:
    return message["content"]


async def call(
    original: strands.Agent, history: list[Any], tool: Guarded, use: tuple[Arguments, str], state: dict[str, Any]
) -> list[Block]:
    """Run one tool with these arguments and this id, inside the agent's hooks, and give its result's content."""
    (arguments, ref), outcomes = use, list[hooks.AfterToolCallEvent]()

    def keep_outcome(event: hooks.AfterToolCallEvent) -> None:
        event.retry = False
        outcomes.append(event)

    # A hook that asked for another round would get no model, and could answer an interrupt in a reviewer's place.
    ours: dict[type, _Hook] = {
        hooks.AfterToolCallEvent: keep_outcome,
        hooks.AfterToolsEvent: lambda event: setattr(event, "end_turn", True),
        hooks.BeforeModelCallEvent: lambda event: setattr(event, "cancel", True),
        hooks.AfterInvocationEvent: lambda event: setattr(event, "resume", None),
    }
    asked = {"role": "assistant", "content": [tool_use(tool.tool_name, copy.deepcopy(arguments), ref)]}
    agent = _own_agent(original, [tool], [*history, asked], ours)
    private = vars(agent)
    private["_middleware_registry"] = _Middleware(private["_middleware_registry"], tool)
    private["_interrupt_state"].interrupts = tool.answers

    async def run() -> list[Block]:
        result = await agent.invoke_async(None, invocation_state=state)
        if result.interrupts and not outcomes:
            if tool.guard.may_have_acted:
                raise RuntimeError(f"The interrupt {result.interrupts[0].name!r} came after the tool had run.")
            raise InterruptException(result.interrupts[0])
        # Without an outcome, a hook has cancelled the whole turn's calls.
        told: Any = outcomes[0].result if outcomes else _last_result(agent.messages)
        if outcomes and told["status"] == "success":
            return tool.exact(told["content"])
        raise RuntimeError(_text(told)) if tool.guard.entered else ToolError(f"Not run: {_text(told)}")

    content: list[Block] | str = await tool.guard.judge(run)
    if failure := tool.failure:
        raise RuntimeError(_text(outcomes[0].result if outcomes else failure))
    return [{"text": content}] if isinstance(content, str) else content


def _last_result(messages: list[Any]) -> Any:
    blocks = (block for message in messages[-2:] for block in message["content"])
    return next((block["toolResult"] for block in blocks if "toolResult" in block), messages[-1])


def _text(result: Any) -> str:
    said = (block["text"] if "text" in block else as_text(plain(block.get("json", ""))) for block in result["content"])
    return " ".join(said).strip().removeprefix("Error: ") or "It gave no result."
