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
        """Carry a run on until it ends or has to wait again. A failed run is tried again where that can help.

        Args:
            continuation: The run. It is updated in place, and returned.
            deps: Becomes `ctx.deps`. It is never stored, so give it each time.
        """
        await in_process.resume(self, continuation, deps)
        return continuation


class Agent(BaseAgent, _Resumable):
    """A model with tools. Among another agent's tools, it is a sub-agent.

    Args:
        name: Up to 64 letters, digits, _ and -. In Slack, a request that begins with it goes to this agent.
        instructions: The system prompt, or a callback of `ctx` that gives it. That is asked once for each request or
            follow-up, and its text is stored. Who asks, and when, is told to the model beside each request, so that a
            provider can cache the system prompt.
        tools: Tools, workflows, other agents, `ask_human` and MCP servers.
        model: In place of SIGNOFF_MODEL.
        model_settings: More fields for each request to the model, under the names of the API in use.
        description: What it is for: shown in help, and to an agent that has it as a tool.
        users: Who may use it, also as a sub-agent: user ids, @groups and e-mail addresses, and the ids of bots. By
            default, the workspace's full members.
        review: A policy for the final answer. Its callbacks may take `output`.
        pause_when: A callback that may take `turns`, `tokens` and `elapsed`, counted over the whole run since its last
            pause. If it is true or raises, the requester is asked before the next turn.
        max_turns: The run fails after this many turns of this agent with no answer. The count starts again at Retry or
            at new instructions.
        thread_history: How many messages it reads of the thread in which it is mentioned.
        spend: A cap on the model tokens of this agent and all beneath it.
    """

    async def run(
        self,
        text: str,
        requester: str | Mapping[str, str] | None = None,
        history: Sequence[Message] = (),
        *,
        deps: Any = None,
    ) -> Continuation:
        """Start a run, with no Slack and no Redis, and carry it on until it ends or has to wait.

        Args:
            text: The request.
            requester: Who asks: an id, a `Person`, or a mapping with `id`, `name` and `email`.
            history: Earlier messages, each with `role` and `content`.
            deps: Becomes `ctx.deps`. It is never stored, so give it each time.
        """
        asked = decisions.ask(self.name, text, Person.of(requester), history=history)
        return await self.resume(Continuation.begin(asked), deps=deps)


class Workflow(BaseWorkflow[P, R], _Resumable):
    """What `@workflow` makes of an async function."""

    async def run(self, /, **arguments: Any) -> Continuation:
        """Start a run, with no Slack and no Redis, and carry it on until it ends or has to wait.

        Args:
            **arguments: The workflow's own. Also `requester=`, who asks, and `deps=`, which becomes `ctx.deps`.
        """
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
    """Make an async function a workflow. It is run again from the top on resume: put effects in steps.

    Args:
        function: An `async def`. Its parameters become a form in Slack.
        approval: True, for the requester to confirm, or an `Approval`, or a list of them.
        enabled: A callback. While it is false or raises, calls are refused. Unless it takes one of the function's
            parameters, the model is not offered the function either.
        preview: A callback that gives text, or text and a file, as part of what is approved. It is asked again just
            before the start, and if it differs the votes are void.
        title: A callback that gives one line to head the card.
        check: A callback that raises `ToolError` to refuse a call. It is asked before the policy, on an edit, and
            before the start.
        note: A callback that gives text for the card which is not part of what is approved.
        users: Who may use it: user ids, @groups and e-mail addresses. By default, the workspace's full members.
        independent: Its calls do not wait for a gated call that is listed before them in one turn, and are not skipped
            with it.
        **options: Those above. Callbacks are as for `@tool`.
    """

    check_options("workflow", options, "users", *SHARED_OPTIONS)

    def decorate(function: Callable[P, R]) -> Workflow[P, R]:
        made = Workflow(function, **options)
        if not inspect.iscoroutinefunction(made.function):
            raise DefinitionError(f"{made.name}: a workflow must be an `async def`")
        made.verify()
        return made

    return decorate if function is None else decorate(function)
