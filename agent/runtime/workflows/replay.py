"""Runs a workflow from the top against its recorded steps, until it needs something new or ends.

Replaying for every step would take time by the square of a workflow's length. So a long workflow is *parked*: while one
driver has the run, its coroutine is kept waiting at `ctx.step`, and goes on from there with the step's result.

Parking must give what a replay would give, so a parked coroutine is dropped whenever the two could differ. It is also
dropped each time the number of steps has doubled, so that a workflow which does not follow its record is found early.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any, NoReturn, cast

from pydantic import TypeAdapter

from ...core import events as ev
from ...core import limits, outcomes
from ...core.errors import Bail, Invalid, Missing, OutcomeUnknown, Rejected, Stuck, ToolError
from ...core.fold import apply
from ...core.people import Person
from ...core.redaction import describe
from ...core.state import Call, Decision, Run
from ...core.values import as_text, plain, secrets_in
from ...define import direct_calls
from ...define.files import File, content_of
from ...define.parameters import Signature, values_of
from ...define.policy import Policy, seconds
from ...define.questions import TypedQuestion
from ...define.tools import Callee, Pending, as_tool
from .. import exact
from ..calls.progress import status_of
from ..ctx import ToolActions
from ..host import Host
from ..journal import Journal
from ..results import returned
from .races import is_given_up, race_around
from .waiting_steps import Checkpoint, Sleep
from .watchdog import Runaway, Watchdog

_PEOPLE = TypeAdapter(list[Person])
# A workflow is parked only once it has this many recorded steps.
LONG = 16
# How many turns of the event loop an exception is given to get from a task, through nested groups, to the workflow.
LANDING_TURNS = 32


class Suspended(BaseException):
    """Unwinds a workflow that has to wait, past any `except Exception`."""


class Replay(ToolActions):
    """One pass over a workflow.

    It adds the code of each step that it reaches to `known`. If the workflow parks, it adds itself to `parked`.
    """

    def __init__(
        self,
        host: Host,
        journal: Journal,
        frame: Call,
        workflow: Callee,
        known: dict[int, Callee],
        parked: "dict[int, Replay] | None",
    ) -> None:
        super().__init__(host, journal, frame)
        self._parked = parked
        self._frame, self._workflow, self._known = frame, workflow, known
        self._watchdog = Watchdog[tuple[Any] | BaseException]()
        self._arguments: dict[str, Any] = {}
        self._steps: list[ev.StepRequested] = []
        self._results: dict[int, ev.CallFinished] = {}
        # The journal as it was last read, and how many steps it had when this pass began.
        self._seen: Sequence[ev.Event] = ()
        self._count_seen = self._first_length = 0
        self._reached = 0
        self._target: int | None = None
        self._suspended = False
        # The task in which a step last raised.
        self._failed_in: object = None
        # Why the pass was suspended: it wants a new step, an answer was invalid, or it cannot go on. All three are None
        # if it only waits for a recorded step to end.
        self._wants: tuple[Callee, ev.Values] | None = None
        self._invalid: tuple[int, str] | None = None
        self._problem: str | None = None
        # An error that ends the pass even if the workflow catches it: a failure of the store, or a rejection in
        # `_passed`.
        self._overruled: Exception | None = None
        # Approvals that a fork asked again, after the workflow had gone past them.
        self._passed: set[int] = set()
        # The text of the latest `ctx.progress` since the last step. It is stored together with the next step.
        self._status: str | None = None
        # For `untrusted`: the run as it was after its first `_count_folded` events.
        self._then, self._count_folded = Run(id=journal.run.id), 0

    def may_go_on(self, frame: Call, events: Sequence[ev.Event]) -> bool:
        """For a parked pass: whether going on from here gives what a replay from the top would give."""
        count, deferred = self._count_seen, {deferral.call for deferral in frame.deferrals}
        return (
            not self._suspended
            and len(self._steps) < 2 * self._first_length
            and self._matched <= deferred
            and len(events) >= count
            and events[count - 1] is self._seen[count - 1]
            and not any(isinstance(event, ev.CallFinished) and event.call in self._results for event in events[count:])
        )

    def unwind(self) -> None:
        self._suspended = True
        self._watchdog.abandon()

    async def recall(self, call: int) -> None:
        """Go only as far as a recorded step, so that its code becomes known."""
        ending = await self._play(call)
        if call not in self._known:
            why = describe(ending) if isinstance(ending, Exception) else "it ended early"
            raise Stuck(self._problem or self._diverged(f"did not reach that step ({why})"))

    async def advance(self) -> Decision:
        """Go as far as the record allows, and give what is to be stored then."""
        ending = await self._play(None)
        frame = self._frame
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
        if isinstance(ending, BaseException):
            return self._raised(ending)
        if self._reached < len(self._steps):
            raise Stuck(self._diverged(f"ended before its step {self._steps[self._reached].tool}"))
        if isinstance(ending[0], Pending):
            raise Stuck(f"The workflow {frame.tool} returned Pending, which only a tool can. Do that in a step.")
        result = returned(self._journal.run, frame, ending[0], self._workflow.load_result)
        return lambda run, now: outcomes.taken(run, run.calls[frame.id], result)

    def _raised(self, error: BaseException) -> Decision:
        """The decision for a workflow that raised `error`.

        For the run's top workflow this raises `Stuck`, which offers Retry, if new code or a lost result could mend it.
        """
        run, frame, ours = self._journal.run, self._frame, isinstance(error, ToolError | OutcomeUnknown)
        problem = str(error) if ours else describe(error, run.secrets)
        if frame.role == "top":
            why = problem if ours else f"The workflow {frame.tool} raised {problem}"
            if lost := next((step for step in frame.children if run.calls[step].result_lost), None):
                mend = f"give it with `signoff complete {run.call_id(lost)} --result JSON`, then use Retry"
                raise Stuck(f"{why.rstrip('.')}. If you have the result of {run.calls[lost].tool}, {mend}.") from error
            if not ours:
                raise Stuck(why) from error
        acted = isinstance(error, OutcomeUnknown)
        return lambda run, now: outcomes.failed(run, run.calls[frame.id], problem, acted=acted)

    async def _play(self, target: int | None) -> tuple[Any] | BaseException:
        self._target, self._wants = target, None
        try:
            await self._read_on()
            if not self._watchdog.is_parked:
                self._begin()
            played = await self._watchdog.until_it_stops() or Suspended()
        except Runaway as runaway:
            played, self._problem = runaway, f"The workflow {self._frame.tool} {runaway}"
        except BaseException:
            self.unwind()
            raise
        if self._parked is not None and self._watchdog.is_parked and not self._suspended:
            if other := self._parked.get(self._frame.id):
                other.unwind()
            self._parked[self._frame.id] = self
        else:
            # A workflow that swallows its cancellation outlives this pass, and must not go on to use `ctx`.
            self.unwind()
        if isinstance(self._overruled, self._journal.failures):
            raise self._overruled
        return self._overruled or played

    async def _read_on(self) -> None:
        self._seen = await self._journal.events()
        self._frame = self._journal.run.calls.get(self._frame.id, self._frame)
        for event in self._seen[self._count_seen :]:
            if isinstance(event, ev.StepRequested) and event.parent == self._frame.id:
                self._steps.append(event)
            elif isinstance(event, ev.CallFinished):
                if event.call in self._results and self._steps and event.call < self._steps[-1].call:
                    self._passed.add(event.call)
                self._results[event.call] = event
        self._count_seen = len(self._seen)

    def _begin(self) -> None:
        frame, workflow, self._first_length = self._frame, self._workflow, len(self._steps)
        try:
            self._arguments = workflow.parameters.check(as_text(frame.values.arguments)).native
        except Invalid as error:
            raise Missing(f"a version of the workflow {frame.tool} that takes these arguments ({error})") from None

        async def body() -> tuple[Any] | BaseException:
            try:
                return (await workflow.execute(self._arguments, self.context()),)
            except ExceptionGroup as group:
                return _ungrouped(group)
            except (Exception, Suspended, Bail) as error:
                return error

        with direct_calls.judged_by(direct_calls.never):
            self._watchdog.start(body)

    async def _store(self, build: Callable[[Run, Call, float], list[ev.Event]]) -> None:
        try:
            await super()._store(build)
        except self._journal.failures as failure:
            # If the workflow could catch this, it would take a branch that no later replay takes.
            self._overruled = failure
            self._suspend()

    def _request(self, callee: Callee, values: ev.Values) -> Decision:
        status, self._status = self._status, None

        def build(run: Run, now: float) -> list[ev.Event]:
            fields = values.model_dump(include={"arguments", "secrets"})
            said = [] if status is None else [ev.Progressed(call=self._frame.id, status=status)]
            return [*said, ev.StepRequested(call=run.next_call, parent=self._frame.id, tool=callee.name, **fields)]

        return build

    def _stay_suspended(self) -> None:
        """Once suspended, a `finally` block or a parallel task gets no further."""
        self._suspended |= self._watchdog.is_parked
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
        return self._result(callee, values) or self._suspend()

    async def _awaited(self, callee: Callee, values: ev.Values) -> ev.CallFinished:
        await self._let_a_failure_land(callee, values)
        while not (result := self._result(callee, values)):
            if self._parked is None or len(self._steps) < LONG:
                self._suspend()
            try:
                await self._watchdog.park()
            except asyncio.CancelledError:
                # If a time-out of the workflow's own could catch this, it would take a branch that no replay takes.
                self._suspended = True
        return result

    async def _let_a_failure_land(self, callee: Callee, values: ev.Values) -> None:
        """After a step has raised in one task, its `gather` or `TaskGroup` gets to end before another task goes on."""
        following = self._steps[self._reached] if self._reached < len(self._steps) else None
        is_recorded = following and (following.tool, following.arguments) == (callee.name, values.arguments)
        if not is_recorded and self._failed_in and asyncio.current_task() not in (self._failed_in, self._watchdog.task):
            for _ in range(LANDING_TURNS):
                await asyncio.sleep(0)
            if is_given_up(asyncio.current_task(), self._watchdog.task):
                raise asyncio.CancelledError

    def _result(self, callee: Callee, values: ev.Values) -> ev.CallFinished | None:
        """The result of the workflow's next step. None if that step is not yet recorded, or has not ended."""
        self._stay_suspended()
        if self._reached == len(self._steps):
            if self._reached >= limits.WORKFLOW_STEPS:
                self._suspend(f"The workflow {self._frame.tool} reached its limit of {self._reached:,} steps.")
            if race := race_around(asyncio.current_task(), self._watchdog.task):
                self._suspend(
                    f"The workflow {self._frame.tool} races {callee.name} with `{race}`, so it was not started. Steps "
                    "run one after another. Use `asyncio.gather`, or a policy's `expire_after` for a deadline."
                )
            self._wants = (callee, values)
            return None
        step = self._steps[self._reached]
        self._watchdog.progressed()
        if (step.tool, step.arguments) != (callee.name, values.arguments):
            other = callee.name if callee.name != step.tool else f"{callee.name} with other arguments"
            self._suspend(self._diverged(f"reached {other} where step {self._reached + 1} was {step.tool}"))
        self._known[step.call] = callee
        call = self._journal.run.calls.get(step.call)
        if step.call == self._target or step.call not in self._results or (call and not call.finished):
            return None
        self._reached += 1
        self._told.clear()
        result = self._results[step.call]
        if result.outcome != "ok":
            self._failed_in = asyncio.current_task()
        if result.outcome in ("rejected", "expired"):
            rejected = Rejected(result.by and Person(result.by), result.reason, result.outcome == "expired")
            if step.call in self._passed:
                # The record follows the approved branch, so the workflow cannot catch this and take the other.
                self._overruled = rejected
                self._suspend()
            raise rejected
        if result.outcome != "ok":
            # An agent or workflow that is cancelled halfway keeps the effects that it has had.
            acted = result.outcome not in ev.NOTHING_HAPPENED or (call is not None and call.may_have_acted)
            problem = result.note if result.value is None else as_text(result.value)
            problem = problem if callee.kind == "approve" else f"{callee.name}: {problem}"
            raise OutcomeUnknown(problem) if acted and not result.as_in_format_1 else ToolError(problem)
        return result

    async def _enter(self) -> None:
        """Comes first in each use of `ctx`."""
        if (task := asyncio.current_task()) and task is not self._watchdog.task:
            # Otherwise asyncio logs the `Suspended` of a task that the workflow no longer awaits.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self._watchdog.is_spinning():
            await self._watchdog.forever()
        self._stay_suspended()

    def untrusted(self) -> list[str]:
        """The sources as of the latest step's result, or of the start, so that every replay reads the same."""
        latest = self._steps[self._reached - 1].call if self._reached else None
        while self._journal.run.untrusted and not self._has_folded(latest) and self._count_folded < self._count_seen:
            apply(self._then, self._seen[self._count_folded])
            self._count_folded += 1
        return list(self._then.untrusted)

    def _has_folded(self, step: int | None) -> bool:
        call = self._then.calls.get(self._frame.id if step is None else step)
        return call is not None and (call.attempts > 0 if step is None else call.finished)

    def is_cancelled(self) -> bool:
        """Always false, so that every replay takes the same branch.

        A cancelled workflow is stopped at its next step.
        """
        return False

    async def progress(self, text: str) -> None:
        await self._enter()
        if self._reached == len(self._steps):
            self._status = status_of(self._journal.run, text)

    def bail(self, result: object) -> NoReturn:
        self._stay_suspended()
        super().bail(result)

    async def tell(self, text: str, private: bool, file: File | None) -> None:
        await self._enter()
        # A message before a recorded step was sent on an earlier pass. It is not sent again, even if its words have
        # changed.
        if self._reached == len(self._steps):
            await super().tell(text, private, file)

    async def defer(self, tool: Callable[..., Any], after: timedelta, arguments: dict[str, Any]) -> None:
        await self._enter()
        await super().defer(tool, after, arguments)

    async def step(self, callee: object, arguments: dict[str, Any]) -> Any:
        await self._enter()
        tool = as_tool(callee)
        signature = tool.parameters
        if not isinstance(signature, Signature):
            return (await self._awaited(tool, values_of(arguments, strict=True))).value
        # A recorded step was validated when it was new. Doing so on every replay would make a long workflow crawl.
        if self._reached < len(self._steps):
            values = ev.Values(arguments=cast(ev.Arguments, plain(signature.aliased(arguments))))
        else:
            values = signature.store(arguments)
        result = await self._awaited(tool, values)
        if result.result_lost and signature.promises_result and not result.as_in_format_1:
            raise OutcomeUnknown(f"{tool.name} ran, as a person confirmed, but its result was lost.")
        if result.value is None and not result.exact:
            return None
        return exact.restored(tool.name, result.exact, result.value, tool.load_result)

    def approve(
        self, text: str, policy: Policy, details: object, file: File | None
    ) -> list[Person] | Awaitable[NoReturn]:
        if self._watchdog.is_spinning():
            return self._watchdog.forever()
        text = _words(text, "approve")
        checkpoint = Checkpoint(text, policy or [], details, self._arguments, file)
        asked = ev.Values(arguments={"text": text, "details": checkpoint.values.arguments})
        if isinstance(file, tuple):
            # The file's id is recorded, so a workflow that makes other bytes on its next pass fails before there is a
            # card.
            asked.arguments["file"] = ev.Attachment.of(file[0], "", content_of(file)).id
        asked.secrets = secrets_in(details)
        return _PEOPLE.validate_python(self._recorded(checkpoint, asked).value)

    async def ask(self, text: str, schema: Any, to: Sequence[str] | None) -> Any:
        await self._enter()
        text = _words(text, "ask")
        question = TypedQuestion(text, schema, to)
        result = self._recorded(question, ev.Values(arguments={"text": text}))
        try:
            return question.load(result.value)
        except Invalid as error:
            if self._reached < len(self._steps):
                self._suspend(self._diverged(f"refuses an answer that it took before ({error})"))
            self._invalid = (result.call, str(error))
            self._suspend()

    async def sleep(self, duration: timedelta) -> None:
        await self._enter()
        # The length is left out of the comparison, so that it may be worked out from the time.
        self._recorded(Sleep(seconds(duration, "`duration`", least=0)), ev.Values())


def _ungrouped(group: ExceptionGroup[Exception]) -> Exception:
    """Unwraps the errors of steps from a `TaskGroup`, and gives the most serious. A group with other errors is kept."""
    kinds = (OutcomeUnknown, Rejected, ToolError)
    inner = [_ungrouped(cast(Any, each)) if isinstance(each, ExceptionGroup) else each for each in group.exceptions]
    if not all(isinstance(each, kinds) for each in inner):
        return group
    return next(each for kind in kinds for each in inner if isinstance(each, kind))


def _words(text: object, what: str) -> str:
    # `ctx.approve(policy)` is an easy slip. Read as the card's text, it would leave the default policy in force,
    # and the requester would approve their own request.
    if not isinstance(text, str):
        raise TypeError(f"ctx.{what} takes the text for the card first, not {type(text).__name__}")
    return as_text(plain(text))
