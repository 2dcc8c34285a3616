"""What the agents of other frameworks share.

A framework's own loop is never left to run. `think` stops it as soon as its model asks for tools, and each of those
calls comes back as a `FrameworkTool`, which the engine gates, starts and records like any other. Every step opens a
short run of the framework on the conversation that the journal holds.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, Self

from ..core.errors import DefinitionError
from ..core.state import Call
from ..core.values import as_text, digest
from ..define.callbacks import Callback
from ..define.context import Context
from ..define.parameters import Parameters
from ..define.policy import Approval, Policy, approvals, seconds
from ..define.tools import Callee, RunAccess
from ..library.served import Agent
from ..models.shapes import files_of
from ..models.transcript import Conversation, Exchange, Said, transcript
from .policies import Policies

# A message of the `history` that the developer gave, with its role.
Given = tuple[Literal["user", "assistant", "system"], str]


class FrameworkAgent(Agent):
    uses_model = False
    # Set on the copy that serves one call of the agent.
    _bound: RunAccess | None = None
    _frame: Call

    def __init__(
        self,
        name: str,
        approval: Policy,
        policies: Mapping[str, Policy] | None,
        idempotent: Sequence[str],
        timeout: timedelta,
        **options: Any,
    ) -> None:
        if misplaced := sorted({"instructions", "model", "model_settings"}.intersection(options)):
            raise DefinitionError(f"{name}: `{misplaced[0]}` belongs on the agent that is wrapped")
        super().__init__(name, **options)
        self.policies = Policies(name, approval, policies or {}, idempotent)
        self.tools.append(self.policies)
        self.tool_timeout = seconds(timeout, f"{name}: `timeout`")

    def for_call(self, bound: RunAccess, call: Call) -> Self:
        copied = copy.copy(self)
        copied._bound, copied._frame = bound, call
        return copied

    def _context(self) -> Context | None:
        return self._bound.context(self._frame) if self._bound else None

    async def _for_tools(self) -> Conversation:
        """The conversation as a tool finds it: people's own words, without our notes to the model or any file."""
        assert self._bound is not None
        entries = transcript(await self._bound.events(), self._frame.id).conversation
        return [Said(entry.text) if isinstance(entry, Said) else _without_files(entry) for entry in entries]


def _without_files(entry: Any) -> Any:
    if not isinstance(entry, Exchange) or not entry.files:
        return entry
    return Exchange(entry.reply, [result.model_copy(update={"files": []}) for result in entry.results])


def entries(conversation: Conversation) -> Iterator[Said | Exchange | Given]:
    """The entries to send.

    Files in tools' results follow as a message of their own, a form that every provider takes.
    """
    for entry in conversation:
        if not isinstance(entry, dict):
            yield entry
            if isinstance(entry, Exchange) and entry.files:
                yield files_of(entry)
        elif (role := entry.get("role")) in ("user", "assistant", "system", "developer") and entry.get("content"):
            yield "system" if role == "developer" else role, as_text(entry["content"])


class FrameworkTool(Callee):
    """One of a wrapped agent's tools. With `always_asks`, the framework says that every call of it needs approval.

    Its policy is the one that names it. A call that asks for approval, and that no named stage takes, gets the
    agent's `approval` instead.
    """

    def __init__(
        self, agent: FrameworkAgent, name: str, description: str, parameters: Parameters, *, always_asks: bool = False
    ) -> None:
        self._policies = policies = agent.policies
        named = policies.named(name)
        # Whether the tool may be told that it is approved. That is safe where the policy covers every call that would
        # ask, since the engine starts such a call only after approval.
        self.cleared = always_asks or named == []
        # The questions that reviewers have passed for the call. None where the policy asks nobody about it.
        self.answered: set[str] | None = None if named == [] else set()
        super().__init__(name, description, parameters, approval=named or None)
        if always_asks and named != []:
            self.policy = [*self.policy, *self._default(self.policy)]
        self.may_ask = not self.cleared
        self.idempotent, self.timeout = policies.idempotent(name), agent.tool_timeout
        self.verify()

    def _default(self, unless: Sequence[Approval]) -> list[Approval]:
        if any(approval.when is None for approval in unless):
            return []
        stages = approvals(self._policies.default or None, self.name, self.parameters.names)
        return [approval.as_fallback_for(unless) for approval in stages]

    def for_call(self, bound: RunAccess, call: Call) -> Callee:
        """The tool as it applies to `call`.

        A tool may decide for itself whether to ask for approval. Once it has asked, or a call of it has been rejected,
        it also gets the agent's `approval`.
        """
        if self.cleared:
            return self
        form, names, passed = copy.copy(self), self.parameters.names, bound.run.approval_of(call)
        own = {approval.stage(position, names).bar for position, approval in enumerate(self.policy)}
        rejected = {stage.bar for stage in bound.run.barred.get(self.name, ())}
        if not (call.demanded or rejected - own):
            # Only an approval under the tool's own policy counts. In a fork, the requester also confirms ungated calls.
            form.cleared = passed is not None and any(stage.bar in own for stage in passed.stages)
            return form
        # A stage with a budget may pass with nobody asked, so it cannot take the place of the agent's `approval`.
        unless = [] if rejected - own else [approval for approval in self.policy if not approval.budget]
        form.policy, form.cleared = [*self.policy, *self._default(unless)], True
        if call.demanded:
            # A question that was stored without its key is known by its text.
            form.answered = {*call.answered, call.question or digest(call.demand)} if passed else None
        if call.question:
            form.preview = Callback(lambda: call.demand, "`preview`")
        elif call.demand:
            form.note = Callback(lambda: call.demand, "`note`")
        form.verify()
        return form
