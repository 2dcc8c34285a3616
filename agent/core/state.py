"""The head of a run: what its events fold into, without the messages.

Everything is a call, in one tree. A call of an agent or workflow is a frame, and has children.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, Literal

from pydantic import JsonValue

from .errors import Refused
from .events import (
    NEW_DICT,
    NEW_LIST,
    NOTHING_HAPPENED,
    ROOT,
    Allowance,
    Arguments,
    Attachment,
    CallKind,
    CallOutcome,
    Ending,
    Event,
    Occasion,
    Origin,
    Reference,
    ResultReceived,
    Stage,
    StandingEnd,
    StandingTerms,
    Stop,
    Stored,
    TurnedDown,
    Values,
    WaitKind,
    WaitOutcome,
)
from .people import OPERATORS, Person, is_service
from .values import digest

# new: not yet validated. ready: may start once nothing holds it. unsettled: started, outcome unknown.
Phase = Literal["new", "ready", "running", "unsettled", "finished"]
# top: what the requester asked. turn: a model asked for it. step: a workflow did. cleanup: it was deferred, and
# outlives its parent and its run.
Role = Literal["top", "turn", "step", "cleanup"]


class Deferral(Stored):
    """A clean-up as its parent remembers it, so that a replay or another attempt does not defer it again."""

    call: int
    # A digest of its name and arguments.
    identity: str
    reference: Reference
    started: bool = False
    # No step has succeeded since it was deferred, so what it is to undo may be still to come.
    ahead: bool = True


class Call(Stored):
    id: int
    tool: str
    parent: int | None = None
    kind: CallKind = "tool"
    role: Role = "turn"
    phase: Phase = "new"
    # The open wait that holds it.
    wait: int | None = None
    # The arguments as JSON text, until they are validated.
    raw: str = ""
    values: Values
    has_policy: bool = False
    gated: bool = False
    # Its arguments, as they are now, have passed every stage of its latest approval.
    approved: bool = False
    edited: bool = False
    # The stages that budgets excuse it from, and what it has been charged. A workflow's `excused` also has the stages
    # of its `ctx.approve` calls.
    excused: list[Stage] = NEW_LIST
    charges: list[Allowance] = NEW_LIST
    title: str = ""
    independent: bool = False
    may_ask: bool = False
    audited: bool = False
    untrusted: bool = False
    # A permit is run by its outside caller. After the claim, `claimant` is a digest of who claimed it, and `claimed` is
    # the time.
    permit: bool = False
    claimant: str = ""
    claimed: float = 0
    # The tool itself asked for approval, and the reason that it gave.
    demanded: bool = False
    demand: str = ""
    # Where a tool asks several things: its latest question, and the earlier ones that passed with these arguments.
    question: str = ""
    answered: list[str] = NEW_LIST
    refusal: str | None = None
    # The stages of an approval that was withdrawn, which apply when the call is checked again.
    floor: list[Stage] = NEW_LIST
    # The agent's words in the turn that asked for this call.
    why: str = ""
    idempotent: bool = False
    attempts: int = 0
    # How many starts were taken back because the tool was never entered. They are not counted in `attempts`.
    not_entered: int = 0
    # How many retries there have been since the step last succeeded, and how many of them a server asked for.
    retries: int = 0
    throttles: int = 0
    # The messages of `ctx.tell` that must not be repeated: all of a tool's, and a workflow's since its latest step.
    told: list[str] = NEW_LIST
    deferrals: list[Deferral] = NEW_LIST
    progress: str = ""
    # A result that has come from outside, and has not finished the call yet.
    early: ResultReceived | None = None
    outcome: CallOutcome | None = None
    # The start of its result or error, or of our note to the model in place of one.
    summary: str = ""
    summary_is_note: bool = False
    result_lost: bool = False
    # For a clean-up.
    due: float | None = None
    reference: Reference | None = None
    # For a frame: the calls of its present turn or step, and how many turns or steps it has had.
    children: list[int] = NEW_LIST
    turns: int = 0
    # For a frame: how many calls of each tool, at any depth below it, have taken effect or may have.
    ran: dict[str, int] = NEW_DICT
    # For a workflow in a failed run: it has been replayed past its latest result, so its clean-ups are stored.
    wound_up: bool = False
    # For a workflow: the start and end of the time for which pauses and holds have held it up, since it last started a
    # tool. Its approval can lapse only in that time.
    kept: tuple[float, float] | None = None
    # For an agent: how many messages have come in since its request, and how many its latest turn had read.
    steers: int = 0
    heard: int = 0
    answer: str | None = None
    needs_review: bool = False

    @property
    def finished(self) -> bool:
        return self.phase == "finished"

    @property
    def under_way(self) -> bool:
        """Its latest attempt has started, and the call has neither finished nor been made ready for another attempt."""
        return self.phase in ("running", "unsettled")

    @property
    def follows(self) -> bool:
        """It waits for the gated calls that are listed before it, and is skipped if one of them does not succeed."""
        return self.phase == "ready" and not (self.gated or self.independent)

    def identity(self, names: Sequence[str] | None = None) -> str:
        """Equal for calls of one tool with the same arguments, or with the same values for these parameters."""
        given = self.values.arguments
        return digest([self.tool, given if names is None else [given.get(name) for name in names]])

    @property
    def may_have_acted(self) -> bool:
        if self.kind == "tool":
            return self.attempts > 0 and self.outcome not in NOTHING_HAPPENED
        return bool(self.ran)


class Vote(Stored):
    by: Person
    stage: int = 0
    at: float
    on_behalf_of: str | None = None
    # The number of the standing vote that it came from.
    standing: int | None = None

    @property
    def people(self) -> list[str]:
        """The people who now count as having voted: the voter, and anyone whom they stood in for."""
        return [self.by.id] if self.on_behalf_of is None else [self.by.id, self.on_behalf_of]


class Standing(Stored):
    """Someone's vote for calls that are still to come. It was given on the card of `wait`."""

    wait: int
    by: Person
    tool: str
    stage: Stage
    terms: StandingTerms
    # The call's identity by the parameters in `terms.same`.
    alike: str
    until: float
    # The first wait that it could cover.
    first_wait: int
    used: int = 0
    ended: StandingEnd | None = None
    ended_by: str | None = None
    # The open waits from which its vote was withdrawn when it ended.
    withdrawn_from: list[int] = NEW_LIST

    def holds(self, now: float) -> bool:
        return self.ended is None and self.used < self.terms.times and now < self.until


class Query(Stored):
    """A reviewer's question to the requester."""

    by: str
    text: str
    at: float
    reply: str | None = None
    # For a question about a batch: all of the waits that it is about. It is kept with one of them.
    waits: list[int] = NEW_LIST


class Tally(Stored):
    """How many gated calls of one tool came to one end. `title`, `arguments` and `at` are those of the latest."""

    tool: str
    kind: CallKind
    outcome: CallOutcome
    # Who rejected them, or settled a doubt about them.
    by: str | None = None
    started: bool = False
    turned_down: TurnedDown | None = None
    cleanup: bool = False
    permit: bool = False
    # A permit that was allowed, and never claimed.
    unclaimed: bool = False
    count: int = 1
    title: str = ""
    # The first few short ones, to name a call that has no title.
    arguments: Arguments = NEW_DICT
    at: float


class Wait(Stored):
    id: int
    call: int
    kind: WaitKind
    opened: float
    # The requester's latest follow-up (`Run.added`) when this wait opened.
    added: str = ""
    # Who last wrote to the run while this was open, and what.
    written_since: tuple[str, str] | None = None
    # One of its stages had rejected an earlier call of the tool, or let it expire. See `Run.barred`.
    after_refusal: bool = False
    # The run's `untrusted` when this opened.
    untrusted: list[str] = NEW_LIST
    prompt: str = ""
    preview: str | None = None
    file: Attachment | None = None
    # The id of the file that was last posted with its card.
    file_posted: str = ""
    note: str | None = None
    opened_by: str | None = None
    asked_because: str = ""
    queries: list[Query] = NEW_LIST
    answer_schema: dict[str, Any] | None = None
    until: float | None = None
    overdue: bool = False
    # For a hold: the seconds between checks of whether it can end.
    every: float | None = None
    rests_on: str = ""

    stages: list[Stage] = NEW_LIST
    passed: int = 0
    votes: list[Vote] = NEW_LIST
    # When the open stage began, and when its reviewers were last told.
    since: float
    reminded: float | None = None
    escalated: bool = False
    # Set by an operator, in place of the open stage's reviewers.
    assigned: list[str] | None = None
    # The admins who have chosen its reviewers, and so decide nothing on it.
    assigners: list[str] = NEW_LIST
    # A driver has checked that the open stage has enough reviewers, and has cast any standing votes there.
    staffed: bool = True

    revision: int = 0
    editor: str | None = None
    # The arguments as they were shown before the first edit.
    before: Arguments | None = None
    # The preview of the revision before this one, if it differed.
    preview_before: str | None = None
    # The parameters that edits have changed. `before` cannot show that of a secret.
    changed: list[str] = NEW_LIST

    outcome: WaitOutcome | None = None
    closed_by: str | None = None
    # The reviewer whom `closed_by` stood in for.
    closed_for: str | None = None
    closed: float | None = None
    reason: str | None = None
    # The agent got new words while this answer was under review, so the answer is not its last.
    overtaken: bool = False

    @property
    def open(self) -> bool:
        return self.outcome is None

    @property
    def stage(self) -> Stage:
        return self.stages[min(self.passed, len(self.stages) - 1)]

    @property
    def at_last_stage(self) -> bool:
        return self.passed + 1 >= len(self.stages)

    @property
    def voters(self) -> list[Person]:
        return [vote.by for vote in self.votes]

    @property
    def counted(self) -> list[str]:
        """The voters, and those whom they voted for."""
        return [person for vote in self.votes for person in vote.people]

    @property
    def stage_voters(self) -> list[Person]:
        return [vote.by for vote in self.votes if vote.stage == self.passed]


class Run(Stored):
    id: str
    agent: str = ""
    request: str = ""
    # The requester's latest follow-up to the request.
    added: str = ""
    requester: Person = Person("")
    origin: Origin | None = None
    key: str = ""
    started: float = 0
    token: str | None = None
    reason: str = ""
    token_id: str = ""
    body_digest: str = ""
    started_by: Person | None = None
    # Those besides the requester who have set it off or steered it. Like the requester, they approve nothing in it.
    involved: list[str] = NEW_LIST
    # For a run that a trigger started. Only the start of the outside text is kept here.
    trigger: Occasion | None = None
    # The sources of outside text that it has read, in order: tools by name, "thread", "file" and "trigger".
    untrusted: list[str] = NEW_LIST
    # What came with the request and its follow-ups.
    files: list[Attachment] = NEW_LIST
    # How many messages of the thread the agent was given, and up to which.
    thread_read: int = 0
    thread_until: str = ""

    calls: dict[int, Call] = NEW_DICT
    waits: dict[int, Wait] = NEW_DICT
    next_call: int = 1
    next_wait: int = 1
    # The open wait that holds the whole run.
    pause: int | None = None
    # Stages that rejected a tool, and so apply to every later call of it. See `bar_name`.
    barred: dict[str, list[Stage]] = NEW_DICT
    # In a fork: the tools that the source went on to run, and so could run twice.
    confirm: list[str] = NEW_LIST
    # Everyone whose vote has helped a call or a `ctx.approve` to pass.
    approvers: list[str] = NEW_LIST
    # Every standing vote that was given. Its place in the list is its number.
    standing: list[Standing] = NEW_LIST
    # For tools that have standing votes: the call that first had each identity.
    first_asked: dict[str, int] = NEW_DICT
    tally: list[Tally] = NEW_LIST
    secrets: list[str] = NEW_LIST
    # Keys of the latest messages taken in, so that one delivered twice counts once.
    seen: list[str] = NEW_LIST

    turns: int = 0
    tokens: int = 0
    steps: int = 0
    # The turns, tokens and time from which `pause_when` counts: those at the latest resume, fork or reopening.
    baseline: tuple[int, int, float] | None = None

    ending: Ending | None = None
    ended: float | None = None
    ended_by: str | None = None
    output: JsonValue = None
    error: str | None = None
    stopped_by: Stop | None = None
    retryable: bool = False

    @property
    def open_waits(self) -> list[Wait]:
        return [wait for wait in self.waits.values() if wait.outcome is None]

    @property
    def paused(self) -> Wait | None:
        return None if self.pause is None else self.waits[self.pause]

    @property
    def over(self) -> bool:
        """Ended, with no Retry to bring the open calls back."""
        return self.ending is not None and not self.retryable

    @property
    def owners(self) -> list[str]:
        """For a run that a trigger started: those who stand in for its requester."""
        return self.trigger.owners if self.trigger else []

    @property
    def own_stage(self) -> Stage:
        """Who is asked where no policy names anyone: the requester, or else the owners, or else the operators."""
        return Stage(reviewers=[OPERATORS]) if is_service(self.requester) and not self.owners else Stage()

    @property
    def claimable(self) -> Wait | None:
        """For a permit that its caller may claim now: the wait for that."""
        wait = self.wait_on(self.calls[ROOT])
        return wait if wait and wait.kind == "claim" and self.ending is None and self.pause is None else None

    def is_asking(self, wait: Wait, query: Query) -> bool:
        """Whether the query's own wait, or any other that it is about, is still open."""
        return wait.open or any(self.waits[number].open for number in query.waits if number in self.waits)

    @property
    def unreplied(self) -> list[tuple[Wait, int]]:
        """The queries that the requester can still reply to, each as its wait and its number there."""
        return [
            (wait, number)
            for wait in self.waits.values()
            for number, query in enumerate(wait.queries)
            if query.reply is None and self.is_asking(wait, query)
        ]

    def is_triggered(self, call: Call) -> bool:
        """Whether this is the top call of a run that a trigger started, which is not checked against `users`."""
        return self.trigger is not None and call.id == ROOT

    def call_id(self, call: int) -> str:
        return f"{self.id}-c{call}"

    def wait_id(self, wait: int) -> str:
        return f"{self.id}-w{wait}"

    def wait_named(self, wait_id: str) -> Wait:
        for wait in self.waits.values():
            if self.wait_id(wait.id) == wait_id.strip().lower():
                return wait
        raise Refused(f"Run {self.id} has no wait {wait_id}.")

    def call_named(self, call_id: str) -> int:
        run_id, number = split_call_id(call_id)
        if run_id != self.id:
            raise Refused(f"Run {self.id} has no call {call_id}.")
        return number

    def wait_on(self, call: Call) -> Wait | None:
        """The open wait that holds this call. A pause holds the whole run instead."""
        number = self.calls[call.id].wait if call.id in self.calls else None
        return None if number is None else self.waits[number]

    @property
    def cleanups(self) -> list[Wait]:
        """The timers of the clean-ups that are still to come."""
        return [wait for wait in self.open_waits if wait.kind == "timer" and self.calls[wait.call].role == "cleanup"]

    def awaits_lost_result(self, call: Call) -> bool:
        """Whether the run has failed just after a step whose result was lost, which could then still be given."""
        frame = self.parent_of(call)
        is_latest = call.role == "step" and frame is not None and not frame.finished and call.id in frame.children
        return call.result_lost and is_latest and self.retryable

    def bar_name(self, call: Call, kind: CallKind) -> str:
        """What a rejection of this call is remembered under. Each workflow's `ctx.approve` counts as one tool."""
        frame = self.parent_of(call)
        return f"{frame.tool}.approve" if frame and kind == "approve" else call.tool

    def parent_of(self, call: Call) -> Call | None:
        return None if call.parent is None else self.calls.get(call.parent)

    def lineage(self, call: Call) -> Iterator[Call]:
        """The call, then each frame above it."""
        yield call
        while call.parent is not None and call.parent in self.calls:
            call = self.calls[call.parent]
            yield call

    def path(self, call: Call) -> list[str]:
        """The names of the agents and workflows that lead to a call."""
        frames = [frame for frame in self.lineage(call) if frame.id != call.id or frame.id == ROOT]
        return [frame.tool for frame in reversed(frames)]

    def named_in(self, stage: Stage) -> list[str]:
        return (self.owners or [self.requester.id]) if stage.reviewers is None else stage.reviewers

    def reviewers(self, wait: Wait, fresh: list[str] | None = None) -> list[str]:
        """Who is asked now, as the policy names them. `fresh` is what the stage's callback says today."""
        if not wait.stages or wait.assigned:
            return wait.assigned or []
        named = self.named_in(wait.stage) if fresh is None else fresh
        added = wait.stage.escalate_to if wait.escalated else []
        return [entry for entry in dict.fromkeys([*named, *added]) if entry]

    def approval_of(self, call: Call) -> Wait | None:
        """The latest approval that the call itself was given."""
        return next((wait for wait in self._approvals() if wait.call == call.id), None)

    def authority(self, call: Call) -> Wait | None:
        """The approval that allows a call: its own, else the latest in the workflows around it."""
        if own := self.approval_of(call):
            return own
        for frame in self._workflows_around(call):
            for wait in self._approvals():
                asker = self.calls[wait.call]
                if asker.id == frame.id or (asker.parent == frame.id and asker.kind == "approve"):
                    return wait
        return None

    def excusals(self, call: Call) -> list[Stage]:
        """The stages that would have had to allow a call, had it not been for their budgets."""
        stages = (stage for level in (call, *self._workflows_around(call)) for stage in level.excused)
        return list({stage.place: stage for stage in stages}.values())

    def _workflows_around(self, call: Call) -> Iterator[Call]:
        frames = () if call.role == "cleanup" else islice(self.lineage(call), 1, None)
        return takewhile(lambda frame: frame.kind == "workflow", frames)

    def standing_for(self, tool: str, now: float) -> dict[int, Standing]:
        """The standing votes for a tool that hold, by number."""
        return {n: given for n, given in enumerate(self.standing) if given.tool == tool and given.holds(now)}

    def _approvals(self) -> Iterator[Wait]:
        for wait in reversed(self.waits.values()):
            if wait.kind == "approval" and wait.outcome == "approved":
                yield wait


# The events that someone wants stored, given the run and the time. It may be asked more than once.
Decision = Callable[[Run, float], Sequence[Event]]


def split_call_id(call_id: str) -> tuple[str, int]:
    run_id, _, number = call_id.strip().lower().rpartition("-c")
    if not (run_id and number.isdecimal()):
        raise Refused(f"{call_id!r} is not a call id. One looks like 3f9a1c0b7d2e4a68-c2.")
    return run_id, int(number)
