"""Runs a workflow from the top against its recorded steps, until it needs something new or ends."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, cast

from pydantic import BaseModel, TypeAdapter

from . import events as ev
from . import limits, outcomes
from .arguments import Checked, Given, Signature, values_of
from .context import Context
from .errors import Bail, Invalid, Missing, Rejected, Stuck, ToolError
from .people import Person
from .policy import Policy, approvals
from .questions import TypedQuestion
from .redaction import describe
from .state import Call, Decision, Run
from .tools import Callee, Pending
from .values import as_text, plain, secrets_in

if TYPE_CHECKING:
    from .scope import Scope


class Suspended(BaseException):
    """Unwinds a workflow that has to wait, past any `except Exception`."""


class Checkpoint(Callee):
    """A workflow's `ctx.approve`."""

    kind = "approve"

    def __init__(self, text: str, policy: Policy, details: object, known: dict[str, Any]) -> None:
        super().__init__("approve", text, Given(Checked({}, ev.Values())))
        fields: dict[str, Any] = {} if details is None else {"details": details}
        if isinstance(details, dict | BaseModel):
            fields = dict(cast(Any, details))
        self.values = values_of(fields)
        self.parameters = Given(Checked(known | fields, self.values))
        self.policy = approvals(policy, "ctx.approve", known | fields)


class Sleep(Callee):
    kind = "sleep"

    def __init__(self, seconds: float) -> None:
        super().__init__("sleep", "", Given(Checked({}, ev.Values(arguments={"seconds": seconds}))))


class Replay:
    def __init__(self, scope: "Scope", frame: Call) -> None:
        self._scope, self._frame = scope, frame
        self._arguments: dict[str, Any] = {}
        self._steps: list[ev.CallRequested] = []
        self._results: dict[int, ev.CallFinished] = {}
        self._reached = 0
        self._target: int | None = None
        self._suspended = False
        # Why it was suspended, unless it was for a step that is still open.
        self._wants: tuple[Callee, ev.Values] | None = None
        self._invalid: tuple[int, str] | None = None
        self._problem: str | None = None
        self._overruled: Rejected | None = None
        # Approvals that a fork asked again, after the workflow had gone past them.
        self._passed: set[int] = set()

    async def recall(self, call: int) -> None:
        """Go only as far as a recorded step, so that the scope learns its code."""
        self._target = call
        ending = await self._play()
        if call not in self._scope.known:
            why = describe(ending) if isinstance(ending, Exception) else "it ended early"
            raise Stuck(self._problem or self._diverged(f"did not reach that step ({why})"))

    async def advance(self) -> Decision:
        """Go as far as the record allows, and give what is to be stored then."""
        played = await self._play()
        ending, frame = self._overruled or played, self._frame
        if self._problem:
            raise Stuck(self._problem)
        if self._wants:
            return self._request(*self._wants)
        if self._invalid:
            call, problem = self._invalid
            return lambda run, now: [ev.AskedAgain(call=call, problem=problem)]
        if isinstance(ending, Bail):
            return lambda run, now: outcomes.stopped(run, "bail", ending.result)
        if isinstance(ending, Rejected):
            how = "expiry" if ending.expired else "rejection"
            return lambda run, now: outcomes.stopped(run, how, str(ending))
        if isinstance(ending, self._scope.journal.failures):
            raise ending
        if isinstance(ending, BaseException):
            problem = str(ending) if isinstance(ending, ToolError) else describe(ending)
            if frame.id == ev.ROOT and not isinstance(ending, ToolError):
                raise Stuck(f"The workflow {frame.tool} raised {problem}") from ending
            return lambda run, now: outcomes.finished(run, run.calls[frame.id], problem, failed=True)
        if self._reached < len(self._steps):
            raise Stuck(self._diverged(f"ended before its step {self._steps[self._reached].tool}"))
        if isinstance(ending[0], Pending):
            raise Stuck(f"The workflow {frame.tool} returned Pending, which only a tool can. Do that in a step.")
        finish = outcomes.returned(self._scope.run, frame, ending[0])
        return lambda run, now: finish(run, run.calls[frame.id])

    async def _play(self) -> tuple[Any] | BaseException:
        scope, frame = self._scope, self._frame
        workflow = await scope.resolve(frame)
        for event in await scope.journal.events():
            if isinstance(event, ev.CallRequested) and event.parent == frame.id and event.due is None:
                self._steps.append(event)
            elif isinstance(event, ev.CallFinished):
                if event.call in self._results and self._steps and event.call < self._steps[-1].call:
                    self._passed.add(event.call)
                self._results[event.call] = event
        try:
            self._arguments = workflow.parameters.check(as_text(frame.values.arguments)).native
        except Invalid as error:
            raise Missing(f"a version of the workflow {frame.tool} that takes these arguments ({error})") from None
        ctx = Context(scope, frame, acts=True, replay=self)
        # Approvals inside the workflow are added as the replay passes them.
        ctx.approvers = own.voters if (own := scope.run.authority(frame)) else []
        deadline = asyncio.timeout(limits.CALLBACK_SECONDS)
        try:
            async with deadline:
                return (await workflow.execute(self._arguments, ctx),)
        except (Exception, Suspended, Bail) as error:
            if deadline.expired():
                self._problem = (
                    f"The workflow {frame.tool} took over {limits.CALLBACK_SECONDS} seconds outside its steps. "
                    "Put slow work in ctx.step, and wait with ctx.sleep."
                )
            return error

    def _request(self, callee: Callee, values: ev.Values) -> Decision:
        def build(run: Run, now: float) -> list[ev.Event]:
            fields = values.model_dump(include={"arguments", "secrets"})
            return [ev.CallRequested(call=run.next_call, parent=self._frame.id, tool=callee.name, **fields)]

        return build

    def stay_suspended(self) -> None:
        """Once suspended, a `finally` block or a parallel task gets no further."""
        if self._suspended:
            raise Suspended

    def _suspend(self, problem: str | None = None) -> NoReturn:
        self._suspended, self._problem = True, problem
        raise Suspended

    def _diverged(self, how: str) -> str:
        return (
            f"The workflow {self._frame.tool} no longer follows its record: it {how}. Its code has changed, "
            "or it depends on something outside its steps, such as the time."
        )

    def _recorded(self, callee: Callee, values: ev.Values) -> ev.CallFinished:
        self.stay_suspended()
        if self._reached == len(self._steps):
            if self._reached >= limits.WORKFLOW_STEPS:
                self._suspend(f"The workflow {self._frame.tool} reached its limit of {self._reached:,} steps.")
            self._wants = (callee, values)
            self._suspend()
        step = self._steps[self._reached]
        self._reached += 1
        if (step.tool, step.arguments) != (callee.name, values.arguments):
            other = callee.name if callee.name != step.tool else f"{callee.name} with other arguments"
            self._suspend(self._diverged(f"reached {other} where step {self._reached} was {step.tool}"))
        self._scope.known[step.call] = callee
        call = self._scope.run.calls.get(step.call)
        if step.call == self._target or (call and not call.finished):
            self._suspend()
        result = self._results[step.call]
        if result.outcome in ("rejected", "expired"):
            rejected = Rejected(result.by and Person(result.by), result.reason, result.outcome == "expired")
            if step.call in self._passed:
                # The record follows the approved branch, so the workflow cannot catch this and take the other.
                self._overruled = rejected
                self._suspend()
            raise rejected
        if result.outcome != "ok":
            raise ToolError(f"{callee.name}: {result.note if result.value is None else as_text(result.value)}")
        return result

    def step(self, callee: Callee, arguments: dict[str, Any]) -> Any:
        signature = callee.parameters
        if not isinstance(signature, Signature):
            return self._recorded(callee, values_of(arguments)).value
        # A recorded step was validated when it was new. Doing so on every replay would make a long workflow crawl.
        if self._reached < len(self._steps):
            values = ev.Values(arguments=cast(ev.Arguments, plain(signature.aliased(arguments))))
        else:
            values = signature.store(arguments)
        value = self._recorded(callee, values).value
        return None if value is None else signature.load_result(value)

    def approve(self, text: str, policy: Policy, details: object) -> list[Person]:
        checkpoint = Checkpoint(text, policy or [], details, self._arguments)
        asked = ev.Values(arguments={"text": text, "details": checkpoint.values.arguments})
        asked.secrets = secrets_in(details)
        return TypeAdapter(list[Person]).validate_python(self._recorded(checkpoint, asked).value)

    def ask(self, text: str, schema: Any, to: Sequence[str] | None) -> Any:
        question = TypedQuestion(text, schema, to)
        result = self._recorded(question, ev.Values(arguments={"text": text}))
        try:
            return question.load(result.value)
        except Invalid as error:
            if self._reached < len(self._steps):
                self._suspend(self._diverged(f"refuses an answer that it took before ({error})"))
            self._invalid = (result.call, str(error))
            self._suspend()

    def sleep(self, seconds: float) -> None:
        # The length is left out of the comparison, so that it may be worked out from the time.
        self._recorded(Sleep(seconds), ev.Values())
