"""`PydanticAgent`: a Pydantic AI agent, taken one step at a time as adapters/frameworks.py describes."""

import asyncio
import contextlib
import dataclasses
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
from datetime import timedelta
from typing import Any, cast

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from .adapters.extras import extra
from .adapters.frameworks import FrameworkAgent, FrameworkTool, entries
from .adapters.pydantic_calls import Start, asks_for_itself, function_of, under_approval, waiting_for
from .adapters.result_files import Files
from .adapters.schemas import Native, SchemaParameters
from .core import limits
from .core.errors import DefinitionError, Invalid, Stuck, Transient
from .core.redaction import describe
from .core.values import as_text, is_finite, plain
from .define.callbacks import Callback
from .define.context import Context
from .define.parameters import Checked, Parameters, invalid, parse, stored
from .define.policy import Policy
from .define.sealing import seal
from .define.tools import TIMEOUT, Callee, Pending
from .models.failures import failure
from .models.metering import Meter
from .models.model import Model, Reply, Wanted
from .models.transcript import Conversation, Exchange, Said

with extra("pydantic-ai"):
    import pydantic_ai as ai
    from pydantic_ai import exceptions
    from pydantic_ai.agent import AbstractAgent
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import is_multi_modal_content
    from pydantic_ai.tool_manager import ToolManager

__all__ = ["PydanticAgent"]

# Marks the replies in a journal whose items are Pydantic AI's messages.
API = "pydantic-ai"


class PydanticAgent(FrameworkAgent):
    """An existing `pydantic_ai.Agent`, to list in `agents` or among another agent's tools.

    It uses its own model, instructions, validators and tool hooks. Each step is a short Pydantic AI run, so:

    - Hooks around a run, `prepare` and system prompt functions are called several times a turn, though `after_run` is
      skipped for some steps. Keep them free of effects.
    - State in `deps`, a capability or a toolset does not outlast the step, nor do `ctx.usage`, `ctx.retry` and
      `ctx.run_step`. For usage and retry limits, use `max_turns` and `pause_when`.
    - A toolset connects again for each step, so prefer an `MCPServer` in `tools`. An `MCPToolset` is sent no defaults
      either, and its errors do not say that nothing happened.
    - `ctx.tool_call_id` is Signoff's call id. The `metadata` of `ApprovalRequired` is the card's note, and
      `metadata["status"]` of `CallDeferred` is what people see. Handlers of deferred calls are never asked.
    - With `sequential=True`, an approved call still starts when it is approved.
    - Of `BinaryContent`, images and PDFs go to the model. An `output_type` other than text gives its JSON.

    Args:
        agent: The agent, unchanged.
        name: Needed if the agent has none.
        approval: The policy for calls that the agent says need approval. By default the requester confirms. Where its
            `when` is false, the call is approved without a card.
        policies: Policies by tool name or pattern, which apply whether or not the agent asks. If their `when` is false
            and it asks, `approval` applies. With toolsets other than `FunctionToolset`, the names are checked by the
            first run, and not at start-up.
        idempotent: Names or patterns of the tools that may be tried again when their outcome is unknown.
        deps: The agent's dependencies, or a function that makes them for each step and may take `ctx`.
        timeout: How long one call may take, as for `@tool`.
        **options: As for `Agent`: `tools`, `description`, `users`, `review`, `pause_when`, `max_turns`,
            `thread_history` and `spend`.
    """

    def __init__(
        self,
        agent: AbstractAgent[Any, Any],
        *,
        name: str | None = None,
        approval: Policy = True,
        policies: Mapping[str, Policy] | None = None,
        idempotent: Sequence[str] = (),
        deps: Any = None,
        timeout: timedelta = TIMEOUT,
        **options: Any,
    ) -> None:
        if not isinstance(cast(object, agent), AbstractAgent):
            raise DefinitionError(f"PydanticAgent takes a pydantic_ai.Agent, not {agent!r}")
        if not (name := name or agent.name):
            raise DefinitionError("this Pydantic AI agent has no name. Give it, or PydanticAgent, a `name`")
        options.setdefault("description", agent.description or "")
        super().__init__(name, approval, policies, idempotent, timeout, **options)
        _refuse_durable(name, agent)
        self._agent = agent
        self._deps = Callback(deps if inspect.isroutine(deps) else lambda: deps, "`deps`")
        self._deps.verify(name, ())

    async def own_tools(self) -> Sequence[FrameworkTool]:
        toolsets = self._agent.toolsets
        fixed = [each for each in toolsets if isinstance(each, ai.FunctionToolset)]
        declared = {name: tool for toolset in fixed for name, tool in toolset.tools.items()}
        found: list[FrameworkTool] = []
        if self._bound is None:
            for tool in declared.values():
                found.append(self._tool(tool.tool_def, tool.function_schema.function, tool.function_schema.validator))
        else:
            with _failures(self.name):
                async with self._about_to_call(ai.ToolCallPart("none")) as manager:
                    context, toolsets = manager.ctx and manager.ctx.validation_context, [*toolsets, manager.toolset]
                    offered = [tool for tool in (manager.tools or {}).values() if tool.tool_def.kind != "output"]
            found = [self._tool(tool.tool_def, function_of(tool), tool.args_validator, context) for tool in offered]
        if self._bound or len(fixed) == len(toolsets):
            self.policies.verify({*declared, *(tool.name for tool in found)})
        # A tool that `prepare` hides from the model can still be called by other code.
        for tool in declared.values():
            if self.is_gated(tool.tool_def):
                seal(tool.function_schema.function, tool.name)
        for function in (function for toolset in toolsets for function in under_approval(toolset)):
            seal(function, getattr(function, "__name__", "This tool"))
        return found

    def is_gated(self, definition: ai.ToolDefinition) -> bool:
        """Whether a policy can hold a call of this tool before it is entered."""
        named = self.policies.named(definition.name)
        return definition.kind == "unapproved" and bool(self.policies.default) if named is None else bool(named)

    def _tool(
        self, definition: ai.ToolDefinition, function: Callable[..., Any] | None, validator: Any, context: Any = None
    ) -> FrameworkTool:
        if function and (self.is_gated(definition) or asks_for_itself(function)):
            seal(function, definition.name)
        schema = definition.parameters_json_schema
        # External and MCP tools come with a validator that accepts anything.
        if validator.title in ("any", "dict[str,any]"):
            return _Tool(self, definition, SchemaParameters(schema, sends_defaults=function is not None))
        return _Tool(self, definition, _Typed(schema, validator, context))

    async def _dependencies(self) -> Any:
        ctx = self._context()
        assert ctx is not None
        return await self._deps({}, ctx)

    @contextlib.asynccontextmanager
    async def _about_to_call(self, part: ai.ToolCallPart) -> AsyncGenerator[ToolManager[Any]]:
        """The agent's tools, made ready as if its model had just asked for this call."""
        history = [*_messages(await self._for_tools()), ai.ModelResponse([part])]
        async with self._agent.iter(message_history=history, deps=await self._dependencies(), infer_name=False) as run:
            await run.next(cast(Any, run.next_node))
            yield run.ctx.deps.tool_manager

    async def call_tool(self, start: Start) -> Any:
        """Make one call, in a short run of the agent. Gives its outcome as `Guard.judge` does."""

        async def call() -> Any:
            async with self._about_to_call(start.part) as manager:
                try:
                    return await start.run(manager)
                except Exception as error:
                    # The error is raised after this block. Inside it, it would set off Pydantic AI's hooks for a failed
                    # run.
                    raised = error
            raise raised

        return await start.guard.judge(call)

    async def think(
        self, model: Model, conversation: Conversation, tools: Sequence[Callee], meter: Meter | None = None
    ) -> Reply:
        if self._bound is None:
            return await self._try_model(conversation)
        ours = [
            ai.ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters.schema
            )
            for tool in tools
            if not isinstance(tool, _Tool)
        ]
        with _failures(self.name):
            history, deps = _messages(conversation), await self._dependencies()
            # Pydantic AI adds these only to an empty history.
            prompts = await self._agent.system_prompt_parts(deps=deps, message_history=history)
            history = [ai.ModelRequest(prompts), *history] if prompts else history
            toolsets = [ai.ExternalToolset[Any](ours)] if ours else None
            async with (
                asyncio.timeout(limits.MODEL_SECONDS),
                self._agent.iter(message_history=history, deps=deps, toolsets=toolsets, infer_name=False) as run,
            ):
                return await _until_tools(run, meter or Meter())

    async def _try_model(self, conversation: Conversation) -> Reply:
        """For `signoff doctor`. It asks the model alone, because `deps` need a run and output functions may act."""
        if self._agent.model is None:
            raise Stuck("It has no model of its own, so it can be tried only in a run.")
        settings = getattr(self._agent, "model_settings", None)
        with _failures(self.name):
            fixed = None if callable(settings) else settings
            response = await model_request(self._agent.model, _messages(conversation), model_settings=fixed)
        return Reply(API, [], response.text or "")


def _refuse_durable(name: str, agent: AbstractAgent[Any, Any]) -> None:
    parts: list[object] = [agent]
    agent.root_capability.apply(parts.append)
    for kind in (kind for part in parts for kind in type(part).__mro__):
        if kind.__module__.startswith("pydantic_ai.durable_exec"):
            raise DefinitionError(
                f"{name}: {kind.__name__} runs and retries tools by itself, so an approved call could run twice. "
                "Remove it: Signoff keeps the run"
            )


async def _metered_step(run: ai.AgentRun[Any, Any], node: Any, meter: Meter) -> Any:
    """Gives the next node. The run's usage is read, since it also has the responses that a hook has turned down."""
    read, written, response = run.usage.input_tokens, run.usage.output_tokens, None
    if isinstance(cast(object, node), ai.ModelRequestNode):
        meter.sent(run.ctx.deps.model.model_name)
    try:
        following: Any = await run.next(node)
        response = following.model_response if isinstance(cast(object, following), ai.CallToolsNode) else None
        return following
    finally:
        read, written = run.usage.input_tokens - read, run.usage.output_tokens - written
        # A server adds a date to the name that it was given. Any other name is that of a fallback.
        if response and response.model_name and not response.model_name.startswith(meter.model):
            meter.model = response.model_name
        if read or written or (response and meter.is_waiting):
            meter.count(read, written, None, _chars(response) if response else 0)


def _chars(response: ai.ModelResponse) -> int:
    calls = (call.tool_name + as_text(plain(call.args or {})) for call in response.tool_calls)
    return len(response.text or "") + len(response.thinking or "") + sum(map(len, calls))


async def _until_tools(run: ai.AgentRun[Any, Any], meter: Meter) -> Reply:
    """Go on until the model asks for a tool, or the agent has an output that it accepts."""
    reply = Reply(API, [])
    node: Any = run.next_node
    while run.result is None and not reply.calls:
        node = await _metered_step(run, node, meter)
        if isinstance(node, ai.CallToolsNode):
            response, manager = node.model_response, run.ctx.deps.tool_manager
            outputs = {tool.name for tool in manager.tool_defs if tool.kind == "output"}
            reply.text = response.text or ""
            reply.ending = response.finish_reason or ""
            reply.calls = [
                Wanted(call.tool_name, as_text(plain(call.args or {})), call.tool_call_id)
                for call in response.tool_calls
                if call.tool_name not in outputs
            ]
    if run.result is not None:
        reply.text = as_text(plain(run.result.output, str, strict=True))
    # The request that began the turn is made from the journal each time, so it is not stored again.
    new = run.new_messages()
    first = next(index for index, message in enumerate(new) if isinstance(message, ai.ModelResponse))
    reply.items = ai.ModelMessagesTypeAdapter.dump_python(new[first:], mode="json")
    return reply


@contextlib.contextmanager
def _failures(agent: str) -> Generator[None]:
    """Sorts what Pydantic AI raises into what another try may mend and what it will not."""
    try:
        yield
    except exceptions.ModelHTTPError as error:
        raise failure(error.status_code, error.body, error.headers or {}) from None
    except (exceptions.ModelRequestRejectedError, exceptions.ModelQuotaExceededError) as error:
        raise Stuck(f"The model of {agent} refused the request ({describe(error)}).") from None
    except (exceptions.ModelAPIError, exceptions.FallbackExceptionGroup, TimeoutError, ConnectionError) as error:
        raise Transient(f"The agent {agent} got no answer ({describe(error)}).") from None
    except Exception as error:
        raise Stuck(f"The agent {agent} raised {describe(error)}") from None


def _messages(conversation: Conversation) -> list[ai.ModelMessage]:
    messages: list[ai.ModelMessage] = []
    for entry in entries(conversation):
        match entry:
            case Exchange():
                messages += _exchange(entry)
            case Said():
                files = [ai.BinaryContent(file.content, media_type=file.media_type) for file in entry.files]
                messages.append(
                    ai.ModelRequest([ai.UserPromptPart([entry.content, *files] if files else entry.content)])
                )
            case "assistant", text:
                messages.append(ai.ModelResponse([ai.TextPart(text)]))
            case role, text:
                messages.append(ai.ModelRequest([(ai.UserPromptPart if role == "user" else ai.SystemPromptPart)(text)]))
    return messages


def _exchange(exchange: Exchange) -> list[ai.ModelMessage]:
    reply, outputs = exchange.reply, dict(exchange.outputs)
    if reply.api == API:
        messages = ai.ModelMessagesTypeAdapter.validate_json(to_json(reply.items))
    else:
        calls = [ai.ToolCallPart(asked.tool, asked.arguments, asked.ref) for asked in reply.requests]
        messages: list[ai.ModelMessage] = [
            ai.ModelResponse([*([ai.TextPart(reply.text)] if reply.text else []), *calls])
        ]
    if not reply.requests:
        return messages
    early = "Not taken as the output, since it came with other calls. Read their results and give it again."
    returns = [
        ai.ToolReturnPart(call.tool_name, outputs.get(call.tool_call_id, early), call.tool_call_id)
        for call in cast(ai.ModelResponse, messages[-1]).tool_calls
    ]
    return [*messages, ai.ModelRequest(returns)]


class _Typed:
    """A function tool's parameters, checked by the validator that Pydantic AI made for it."""

    def __init__(self, schema: dict[str, Any], validator: Any, context: Any) -> None:
        self.schema, self._validator, self._context = schema, validator, context
        self.names = {name: name for name in cast(dict[str, Any], schema.get("properties", {}))}

    def check(self, raw: str) -> Checked:
        given, loaded = parse(raw), self.load(raw)
        named = self._as_in_schema(loaded)
        values, stable = stored(given, named, loaded, self.load)
        return Checked(Native(named, values.arguments), values, stable)

    def _as_in_schema(self, loaded: dict[str, Any]) -> dict[str, Any]:
        """The validated arguments, under the names that the schema uses.

        The validator returns the function's own parameter names. The schema has their aliases instead or, where
        the only parameter is a model, that model's fields.
        """
        if len(loaded) == 1 and self.names and loaded.keys() != self.names.keys():
            [only] = loaded.values()
            if isinstance(only, BaseModel | dict):
                loaded = dict(cast(Mapping[str, Any], only))
            elif dataclasses.is_dataclass(only):
                loaded = {field.name: getattr(only, field.name) for field in dataclasses.fields(only)}
        renamed = [name for name in loaded if name not in self.names]
        aliases = [name for name in self.names if name not in loaded]
        alias = dict(zip(renamed, aliases, strict=True)) if len(renamed) == len(aliases) else {}
        return {alias.get(name, name): value for name, value in loaded.items()}

    def load(self, raw: str) -> dict[str, Any]:
        """The arguments as the function takes them."""
        try:
            loaded: dict[str, Any] = self._validator.validate_json(raw, context=self._context)
        except ValidationError as error:
            raise invalid(error) from None
        except Exception as error:
            raise Invalid({"": f"a validator failed: {describe(error)}"}) from None
        if not is_finite(loaded):
            raise Invalid({"": "numbers must be finite"})
        return loaded


class _Tool(FrameworkTool):
    def __init__(self, agent: PydanticAgent, definition: ai.ToolDefinition, parameters: Parameters) -> None:
        self._agent, self._definition = agent, definition
        always_asks = definition.kind == "unapproved"
        super().__init__(agent, definition.name, definition.description or "", parameters, always_asks=always_asks)

    async def execute(self, arguments: dict[str, Any], ctx: Context) -> Any:
        if self._definition.kind == "external":
            return Pending(waiting_for(self.name))
        raw = as_text(cast(Native, arguments).json)
        start = Start(
            # With our id in the provider's place, a tool can hand `tool_call_id` to whoever will complete the call.
            ai.ToolCallPart(self.name, raw, ctx.call_id),
            gated=bool(self.policy),
            approved=self.cleared,
            expected=self.parameters.load(raw) if isinstance(self.parameters, _Typed) else parse(raw),
            is_gated=lambda other: self._agent.is_gated(other.tool_def),
        )
        if isinstance(result := await self._agent.call_tool(start), Pending):
            return result
        files = Files(self.name)
        return files.beside(_with_files_named(result, files))


def _with_files_named(result: Any, files: Files) -> Any:
    if isinstance(result, ai.ToolReturn):
        returned = cast(ai.ToolReturn[Any], result)
        result = [returned.return_value, returned.content] if returned.content else returned.return_value
    if isinstance(result, list):
        return [_with_files_named(item, files) for item in cast(list[Any], result)]
    if isinstance(result, ai.BinaryContent):
        return files.add(result.data, result.media_type)
    return f"[Left out, since it is not text: {result.kind}]" if is_multi_modal_content(result) else result
