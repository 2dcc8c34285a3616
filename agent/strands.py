"""`StrandsAgent`: a Strands agent, taken one step at a time as adapters/frameworks.py describes."""

import asyncio
import copy
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, cast

from .adapters import strands_steps
from .adapters.extras import extra
from .adapters.frameworks import FrameworkAgent, FrameworkTool
from .adapters.result_files import Files
from .adapters.schemas import Native, SchemaParameters
from .adapters.strands_interrupts import question_of
from .adapters.strands_messages import Block, messages
from .adapters.strands_tools import Guarded, function_of, has_function, problem_with
from .core import limits
from .core.errors import DefinitionError, Stuck, Transient
from .core.events import Arguments
from .core.redaction import describe
from .define.context import Context
from .define.policy import Policy
from .define.sealing import seal
from .define.tools import TIMEOUT, Callee
from .models.failures import failure
from .models.metering import Meter
from .models.model import Model, Reply
from .models.remedies import TooLong
from .models.transcript import Conversation

with extra("strands"):
    import strands
    from strands.interrupt import Interrupt
    from strands.types import exceptions
    from strands.types.tools import AgentTool

__all__ = ["StrandsAgent"]

# Each keeps a conversation of its own, or runs tools after their call has returned.
_UNSUPPORTED = {
    "_session_manager": "session_manager",
    "_context_manager": "context_manager",
    "_background_tasks": "background_tasks",
}


class StrandsAgent(FrameworkAgent):
    """An existing `strands.Agent`, to list in `agents` or among another agent's tools.

    It uses its own model, system prompt, hooks, interventions and middleware.

    - An interrupt can ask only for a yes, so pass `ask_human` in `tools` for more. A reason that changes, as with the
      time in it, is a new question each time.
    - `invocation_state["ctx"]` is Signoff's `ctx`, and `toolUseId` is its call id.
    - In a gated call, a result with the status `error` leaves the outcome unknown, as an exception does.
    - Changes to `agent.state` and `agent.messages` do not outlast a step, and hooks around an invocation are called for
      each step. Signoff keeps, shortens and retries the conversation, so the agent's conversation manager and retry
      strategy are not used.
    - Start-up refuses `session_manager`, `context_manager` and `background_tasks`; an inner agent that has tools or
      `preserve_context`; and the tools `graph`, `swarm`, `subagent`, `programmatic_tool_caller` and `handoff_to_user`.
    - A `structured_output_model` gives its JSON as the answer.

    Args:
        agent: The agent, unchanged.
        name: Needed if the agent has none.
        approval: The policy for calls that raise an interrupt. By default the requester confirms.
        policies: Policies by tool name or pattern, which apply whether or not a call raises one. Where one applies, its
            reviewers also decide the interrupts.
        response: What an interrupt is answered with once its call is approved, or a function of the `Interrupt`.
        idempotent: Names or patterns of the tools that may be tried again when their outcome is unknown.
        timeout: How long one call may take, as for `@tool`.
        **options: As for `Agent`: `tools`, `description`, `users`, `review`, `pause_when`, `max_turns`,
            `thread_history` and `spend`.
    """

    def __init__(
        self,
        agent: strands.Agent,
        *,
        name: str | None = None,
        approval: Policy = True,
        policies: Mapping[str, Policy] | None = None,
        response: Any = "y",
        idempotent: Sequence[str] = (),
        timeout: timedelta = TIMEOUT,
        **options: Any,
    ) -> None:
        if not isinstance(cast(object, agent), strands.Agent):
            raise DefinitionError(f"StrandsAgent takes a strands.Agent, not {agent!r}")
        if (name := name or agent.name) == "Strands Agents":
            raise DefinitionError("this Strands agent has no name. Give it, or StrandsAgent, a `name`")
        for attribute, option in _UNSUPPORTED.items():
            if vars(agent)[attribute] is not None:
                raise DefinitionError(f"{name}: Signoff keeps the conversation and runs the tools. Remove `{option}`")
        if response is None:
            raise DefinitionError(f"{name}: `response` cannot be None, which Strands takes for no answer")
        options.setdefault("description", agent.description or "")
        super().__init__(name, approval, policies, idempotent, timeout, **options)
        self._agent, self._response = agent, response

    def _listed(self) -> dict[str, AgentTool]:
        return self._agent.tool_registry.registry | self._agent.tool_registry.dynamic_tools

    async def own_tools(self) -> Sequence[FrameworkTool]:
        listed, found = self._listed(), list[FrameworkTool]()
        self.policies.verify(listed)
        for name, tool in listed.items():
            if problem := problem_with(tool, self._agent):
                raise DefinitionError(f"{self.name}: its tool {name} {problem}")
            found.append(_Tool(self, tool))
            if found[-1].policy:
                seal(function_of(tool), name)
        strands_steps.close_direct_calls(self._agent)
        return found

    async def think(
        self, model: Model, conversation: Conversation, tools: Sequence[Callee], meter: Meter | None = None
    ) -> Reply:
        listed = self._listed()
        specs = [listed[tool.name].tool_spec if isinstance(tool, _Tool) else _spec(tool) for tool in tools]
        try:
            async with asyncio.timeout(limits.MODEL_SECONDS):
                history, state = messages(conversation), {"ctx": self._context()}
                return await strands_steps.think(self._agent, history, specs, state, meter or Meter())
        except Exception as error:
            raise _sorted(self.name, error) from None

    async def call_tool(self, tool: Guarded, arguments: Arguments, ctx: Context) -> list[Block]:
        """Make one call, inside the agent's hooks."""
        # With our id in the provider's place, a tool has an idempotency key in `toolUseId`.
        history, use = messages(await self._for_tools()), (arguments, ctx.call_id)
        return await strands_steps.call(self._agent, history, tool, use, {"ctx": ctx})

    def respond(self, interrupt: Interrupt) -> object:
        """The answer to an interrupt that has been approved."""
        response = self._response(interrupt) if callable(self._response) else self._response
        if response is None:
            raise DefinitionError(f"`response` gave None for {interrupt.name!r}, which Strands takes for no answer")
        return response


def _spec(tool: Callee) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description or tool.name, "inputSchema": {"json": tool.schema}}


def _causes(error: BaseException | None) -> Iterator[Any]:
    while error is not None:
        yield error
        error = error.__cause__


def _sorted(agent: str, error: Exception) -> Exception:
    """Sorts an error by whether another try may mend it. Strands passes on each provider's own exceptions."""
    causes = list(_causes(error))
    for cause in causes:
        response: Any = getattr(cause, "response", None)
        if isinstance(cause, exceptions.ContextWindowOverflowException):
            return TooLong(f"The conversation does not fit the model of {agent} ({describe(cause)}).")
        if isinstance(status := getattr(cause, "status_code", None), int):
            return failure(status, getattr(cause, "body", None) or str(cause), getattr(response, "headers", {}))
        if isinstance(response, dict) and (about := cast(Any, response).get("ResponseMetadata")):
            return failure(about["HTTPStatusCode"], cast(Any, response).get("Error"), about.get("HTTPHeaders", {}))
    kinds = " ".join(kind.__name__ for cause in causes for kind in type(cause).__mro__)
    if any(word in kinds for word in ("Throttled", "Timeout", "Connect")):
        return Transient(f"The agent {agent} got no answer ({describe(error)}).")
    return Stuck(
        f"The agent {agent} cannot go on. {error}"
        if isinstance(error, Stuck)
        else f"The agent {agent} raised {describe(error)}"
    )


class _Tool(FrameworkTool):
    def __init__(self, agent: StrandsAgent, tool: AgentTool) -> None:
        self._agent, self._tool = agent, tool
        schema = cast("dict[str, Any]", tool.tool_spec["inputSchema"])
        parameters = SchemaParameters(schema.get("json", schema), sends_defaults=has_function(tool))
        super().__init__(agent, tool.tool_name, tool.tool_spec["description"], parameters)

    async def execute(self, arguments: dict[str, Any], ctx: Context) -> Any:
        def answer(interrupt: Interrupt) -> object:
            is_approved = self.answered is None or question_of(interrupt) in self.answered
            return self._agent.respond(interrupt) if is_approved else None

        sent = cast(Native, arguments).json
        guarded = Guarded(self._tool, copy.deepcopy(sent), gated=bool(self.policy), answer=answer)
        content = await self._agent.call_tool(guarded, sent, ctx)
        files = Files(self.name)
        parts = [_part(block, files) for block in content]
        return files.beside(parts[0] if len(parts) == 1 else parts or "")


def _part(block: Block, files: Files) -> object:
    if file := block.get("image") or block.get("document"):
        return files.add(file["source"].get("bytes", b""), file.get("format"), file.get("name", ""))
    return block.get("text", block.get("json"))
