"""The events of a run's journal. They are stored, so format.py must know of any change to them.

Values that equal their default are not stored, which makes a default here part of the format.
Calls and waits are numbered within their run. Call 0 is the agent or workflow that was asked.
"""

import hashlib
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, JsonValue

from .people import Person
from .values import digest

ROOT = 0
# Pydantic would deep-copy a literal default, or call `list[int]` slowly, each time it reads or writes a field.
NEW_LIST: Any = Field(default_factory=list)
NEW_DICT: Any = Field(default_factory=dict)

Arguments = dict[str, JsonValue]
Message = dict[str, Any]
CallKind = Literal["tool", "agent", "workflow", "approve", "ask", "sleep"]
# review: an agent's answer awaits approval.
# doubt: nobody knows whether a call took effect, and a person is asked.
# result: a tool's result is to come from outside.
# timer: a sleep, or the time until a clean-up.
# retry: the time until a failed step is tried again.
# hold: something outside the run is in the way, for the reason in the wait's prompt. See holds.py.
# claim: a permit is allowed, and its caller has yet to claim it.
# report: the caller has claimed the permit, and has yet to report the result.
WaitKind = Literal[
    "approval", "review", "doubt", "question", "result", "pause", "timer", "retry", "hold", "claim", "report"
]
# error: it failed, and nothing happened. partial: it failed, and something did happen or may have.
# unknown: nobody knows how it ended.
CallOutcome = Literal["ok", "error", "partial", "rejected", "expired", "skipped", "cancelled", "unknown"]
WaitOutcome = Literal["approved", "rejected", "sent_back", "expired", "answered", "unstaffed", "cancelled"]
Ending = Literal["done", "failed", "cancelled"]
Stop = Literal["rejection", "expiry", "bail"]
# Why a call was turned down before any card: for its arguments, or because nobody could have approved it.
TurnedDown = Literal["invalid", "unstaffed"]
# Why a standing vote ended: someone stopped it, a call of its tool was rejected or is in doubt, the policy changed, or
# the person who gave it may no longer vote.
StandingEnd = Literal["stopped", "rejection", "doubt", "policy", "voter"]

APPROVALS = ("approval", "review")
VOTED_ON = (*APPROVALS, "doubt")
# The waits that only their reviewers may end.
DECIDED = (*VOTED_ON, "question")
NOTHING_HAPPENED = ("error", "rejected", "expired", "skipped", "cancelled")


class Stored(BaseModel, extra="forbid"):
    """The base of all that is stored. An unknown field is an error: a newer release may restrict a call with it."""


class Origin(Stored):
    """Where a request was made. The engine only carries it."""

    channel: str
    thread: str | None = None
    # The request was made in the requester's DM with the bot.
    direct: bool = False


class Attachment(Stored):
    """A file that came with a message or a result. Its content is stored once, beside the journal, under its id."""

    id: str
    name: str
    media_type: str
    size: int
    # Set only until the file is stored. After that, read it with `Journal.read_file`.
    content: bytes = Field(default=b"", exclude=True, repr=False)

    @classmethod
    def of(cls, name: str, media_type: str, content: bytes) -> Self:
        named = hashlib.sha256(content).hexdigest()[:32]
        return cls(id=named, name=name, media_type=media_type, size=len(content), content=content)


class ThreadMessage(Stored):
    author: str
    name: str = ""
    text: str
    at: float
    files: list[Attachment] = NEW_LIST


class Thread(Stored):
    """What people wrote in the thread before a request or follow-up. It is context, and no part of the request."""

    messages: list[ThreadMessage] = NEW_LIST
    # How many messages were skipped, before the newest ones.
    left_out: int = 0
    # Slack's timestamp of the message up to which the thread was read.
    until: str = ""


class Allowance(Stored):
    """What a call would take of a budget, and how much of that budget was used when it was read."""

    name: str
    # Whose budget it is.
    per: str
    # None if it could not be worked out.
    amount: Decimal | None
    limit: Decimal
    window: float
    used: Decimal = Decimal(0)
    # How many charges the budget had had. A charge is stored only if there has been no other since.
    version: int = 0
    # Why `per` could not be worked out, as the end of a sentence.
    problem: str = ""

    @property
    def key(self) -> str:
        """Where the store keeps its total and its version."""
        return f"budget:{self.name}:{digest(self.per)}:total"

    @property
    def fits(self) -> bool:
        return self.amount is not None and 0 <= self.amount <= self.limit - self.used


class StandingTerms(Stored):
    """What a standing vote at a stage would cover."""

    same: list[str]
    within: float
    times: int
    # A digest of the tool, since another agent may have a tool of the same name, and a digest of its whole policy.
    tool: str = ""
    policy: str = ""


class WindowTerms(Stored):
    """When a call may start. See oversight/windows.py."""

    cron: str
    seconds: float
    timezone: str


class Stage(Stored):
    """An `Approval` that matched a call, as data, so that no deploy can loosen it."""

    position: int = 0
    # None means that the requester confirms.
    reviewers: list[str] | None = None
    # The name of the function that gave `reviewers`, which is asked again at each click.
    callback: str | None = None
    quorum: int = 1
    allow_self: bool = False
    editable: list[str] = NEW_LIST
    channel: str | None = None
    remind_every: float | None = 14_400
    escalate_after: float | None = None
    escalate_to: list[str] = NEW_LIST
    expire_after: float | None = None
    # For how long after its last vote the approval lets the call start. None is for ever.
    valid_for: float | None = 86_400
    stop: bool = False
    name: str = ""
    delegable: bool = False
    # The budget that lets the call skip this stage. In a wait, it is the budget that had too little left for that.
    budget: Allowance | None = None
    standing: StandingTerms | None = None
    window: WindowTerms | None = None

    @property
    def bar(self) -> tuple[object, ...]:
        """What it takes to pass the stage: its reviewers, its quorum and `allow_self`. For comparing stages."""
        who = (self.callback, self.position) if self.callback else frozenset(self.reviewers or ())
        return (who, self.quorum, self.allow_self)

    @property
    def place(self) -> tuple[object, ...]:
        """The stage's position in its policy, with its `bar`. Identifies the same stage across different calls."""
        return (self.position, self.bar)


class Values(Stored):
    """Validated arguments: as the tool gets them and, where they hold secrets, as people see them."""

    arguments: Arguments = NEW_DICT
    masked: Arguments | None = None
    secrets: list[str] = NEW_LIST
    # For a tool that is sent no defaults: the parameters that were left out, each with its default as people see it.
    not_sent: Arguments = NEW_DICT
    # For each argument that is an enum's number: the name of that member.
    names: dict[str, str] = NEW_DICT

    @property
    def shown(self) -> Arguments:
        return self.arguments if self.masked is None else self.masked


class Request(Stored):
    """One call in a model's reply. `ref` is the provider's id, which identifies nothing on our side."""

    call: int
    tool: str
    arguments: str
    ref: str
    # Why the call is not to be made at all.
    refusal: str | None = None


class _Event(Stored):
    at: float = 0


class Occasion(Stored):
    """What a trigger started a run for."""

    name: str
    # User ids, @groups and e-mail addresses. They stand in for the requester, which is a service.
    owners: list[str]
    # Runs of the trigger that have the same key are about the same thing.
    key: str = ""
    # The body or message, which anyone may have written. None for a schedule.
    outside: str | None = None


class Asked(_Event):
    type: Literal["asked"] = "asked"
    agent: str
    request: str
    requester: Person
    arguments: Arguments = NEW_DICT
    secrets: list[str] = NEW_LIST
    history: list[Message] = NEW_LIST
    origin: Origin | None = None
    # The secret from which the tokens in result URLs are derived.
    key: str
    files: list[Attachment] = NEW_LIST
    thread: Thread | None = None
    # The requester's, as an IANA name.
    timezone: str | None = None
    # For a caller outside the process: the name of its token, and its own unchecked words on why it asks.
    token: str | None = None
    reason: str = ""
    # The token's id, since a name can be used again, and a digest of the request's body, which a repeat must match.
    token_id: str = ""
    body_digest: str = ""
    # The caller runs the call itself, after claiming it.
    permit: bool = False
    # The person who set the run off, according to the caller or the trigger. A caller's word is not checked, so this
    # only keeps that person from approving.
    started_by: Person | None = None
    trigger: Occasion | None = None


class Forked(_Event):
    type: Literal["forked"] = "forked"
    source: str
    # Tools that the source ran after the fork's starting point.
    confirm: list[str] = NEW_LIST
    origin: Origin | None = None
    key: str
    by: str | None = None


class Briefed(_Event):
    """What an agent's `instructions` callback gave, which holds until the next request or follow-up."""

    type: Literal["briefed"] = "briefed"
    call: int
    instructions: str


class Shape(Stored):
    """How a conversation is altered for a model.

    `rebuilt`, `retold`, `trimmed`, `clipped` and `summarized` each say to how many entries, from the start of the
    conversation, one alteration applies.
    """

    # Replies go without their provider's own fields, and roles alternate.
    rebuilt: int = 0
    # Calls and their results are told in words.
    retold: int = 0
    # Only the start of each result is left.
    trimmed: int = 0
    # No result or thread is longer than `longest`.
    clipped: int = 0
    longest: int = 0
    # The entries are replaced by `summary` and a line for each call.
    summarized: int = 0
    summary: str = ""
    # The ids of the files that are named but not given.
    withheld: list[str] = NEW_LIST


class Reshaped(_Event):
    """A model refused an agent's conversation, so it is sent in this shape from now on. The journal keeps it all."""

    type: Literal["reshaped"] = "reshaped"
    call: int
    shape: Shape
    # Why the model refused it.
    cause: str


class Use(Stored):
    """What the requests of one turn used."""

    agent: str
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    # A reply came without its usage, so some of these tokens are a guess from the length of the text.
    estimated: bool = False
    # What the turn was charged to the `spend` budgets of this agent and of the agents above it.
    charges: list[Allowance] = NEW_LIST


class TurnLost(_Event):
    """A turn's requests were paid for, and gave no reply that the run could use."""

    type: Literal["turn_lost"] = "turn_lost"
    call: int
    use: Use


class ModelReplied(_Event):
    type: Literal["model_replied"] = "model_replied"
    call: int
    api: str
    # The provider's own items, which go back to it unchanged.
    items: list[Message]
    # A digest of the server and model that sent the items. They are never sent to a different one.
    provider: str = ""
    text: str = ""
    requests: list[Request] = NEW_LIST
    tokens: int = 0
    # None in formats 1 and 2.
    use: Use | None = None
    # How many of the agent's steering messages the model had been given.
    heard: int = 0
    # The agent has a policy for its answers.
    review: bool = False


class Steered(_Event):
    type: Literal["steered"] = "steered"
    calls: list[int]
    text: str
    by: str
    key: str | None = None
    # A reviewer's words on an answer, and not the requester's.
    feedback: bool = False
    files: list[Attachment] = NEW_LIST
    thread: Thread | None = None
    timezone: str | None = None


class StepRequested(_Event):
    """A workflow reached its next step."""

    type: Literal["step_requested"] = "step_requested"
    call: int
    parent: int
    tool: str
    arguments: Arguments = NEW_DICT
    secrets: list[str] = NEW_LIST


class Reference(Stored):
    """How another process finds a clean-up's tool again."""

    module: str
    function: str
    # The tool was given a name of its own, and is found by that.
    named: bool = False
    # A digest of what a method, closure or partial is bound to.
    binding: str = ""
    # Other tools were made from the same function, so the function alone does not identify this one.
    has_namesakes: bool = False
    # Identifies the tool in the process that deferred it, and in no other.
    instance: str = ""


class Deferred(_Event):
    type: Literal["deferred"] = "deferred"
    call: int
    parent: int
    tool: str
    values: Values = Field(default_factory=Values)
    due: float
    reference: Reference


class CleanedUp(_Event):
    """A clean-up has ended, and the requester and these agents are told how."""

    type: Literal["cleaned_up"] = "cleaned_up"
    call: int
    agents: list[int] = NEW_LIST
    text: str
    # It succeeded, and no sooner than it was due.
    as_planned: bool = False


class WoundUp(_Event):
    """In a failed run, a workflow was replayed up to its next step, so that its `ctx.defer` calls are stored."""

    type: Literal["wound_up"] = "wound_up"
    call: int


class CallChecked(_Event):
    type: Literal["call_checked"] = "call_checked"
    call: int
    kind: CallKind
    values: Values = Field(default_factory=Values)
    has_policy: bool = False
    gated: bool = False
    # Stages that matched, but which the call skips because their budgets have room. The budgets are charged only when
    # the call starts.
    excused: list[Stage] = NEW_LIST
    title: str = ""
    independent: bool = False
    # It may ask for approval once it has started, as another framework's tool does.
    may_ask: bool = False
    # Remember the call's arguments: its policy has standing votes, and those never cover a repeat of the same call.
    remember: bool = False
    # The audit trail records it, whether or not it has a policy.
    audited: bool = False
    # Strangers may have written its result.
    untrusted: bool = False


class CallStarted(_Event):
    type: Literal["call_started"] = "call_started"
    call: int
    idempotent: bool = False
    # The stages whose budgets this start is charged to. A later attempt is not charged again.
    excused: list[Stage] = NEW_LIST
    # For a permit: a digest of whoever claimed it.
    claimant: str = ""

    @property
    def charges(self) -> list[Allowance]:
        return [stage.budget for stage in self.excused if stage.budget]


class CallNotEntered(_Event):
    """The tool's start was stored, and its driver then did not enter it. The call is ready again, with its votes."""

    type: Literal["call_not_entered"] = "call_not_entered"
    call: int


class GivenBack(_Event):
    """A call that was charged to budgets did nothing, so the charges are refunded."""

    type: Literal["given_back"] = "given_back"
    call: int
    charges: list[Allowance]


class CallLost(_Event):
    """Nobody knows whether the call took effect."""

    type: Literal["call_lost"] = "call_lost"
    call: int
    error: str


class ApprovalDemanded(_Event):
    """A tool that was started stopped to ask for approval. The fields are those of `ApprovalNeeded`."""

    type: Literal["approval_demanded"] = "approval_demanded"
    call: int
    reason: str = ""
    question: str = ""
    acted: bool = False


class ResultReceived(_Event):
    type: Literal["result_received"] = "result_received"
    call: int
    value: JsonValue = None
    exact: str = ""
    failed: bool = False
    secrets: list[str] = NEW_LIST
    files: list[Attachment] = NEW_LIST


class Progressed(_Event):
    type: Literal["progressed"] = "progressed"
    call: int
    status: str


class OutsideRead(_Event):
    """A tool has called these untrusted tools as plain functions."""

    type: Literal["outside_read"] = "outside_read"
    call: int
    sources: list[str]


class CallFinished(_Event):
    type: Literal["call_finished"] = "call_finished"
    call: int
    outcome: CallOutcome
    value: JsonValue = None
    # What exact.py needs to give a workflow the value as it was, where JSON has changed it.
    exact: str = ""
    # What the model reads before the value, or in its place.
    note: str = ""
    by: str | None = None
    reason: str | None = None
    secrets: list[str] = NEW_LIST
    files: list[Attachment] = NEW_LIST
    # A person confirmed that it ran, and nobody has its result.
    result_lost: bool = False
    # The workflow was given this result under format 1, which had no `OutcomeUnknown`. A replay must not raise that.
    as_in_format_1: bool = False
    turned_down: TurnedDown | None = None


class AskedAgain(_Event):
    """A workflow's own validators refused the answer to its question."""

    type: Literal["asked_again"] = "asked_again"
    call: int
    problem: str


class Told(_Event):
    """A message for the requester. Private text and files travel beside the journal, never in it."""

    type: Literal["told"] = "told"
    call: int | None = None
    text: str = ""
    private: bool = False
    # A digest of the private text and the file, by which a repeat of the message is recognised.
    digest: str = ""
    private_text: str = Field(default="", exclude=True, repr=False)
    file: tuple[str, bytes] | None = Field(default=None, exclude=True, repr=False)

    @property
    def identity(self) -> str:
        return digest([self.text, self.digest])


class WaitOpened(_Event):
    type: Literal["wait_opened"] = "wait_opened"
    wait: int
    call: int
    kind: WaitKind
    prompt: str = ""
    stages: list[Stage] = NEW_LIST
    # The text that is approved along with the arguments. For a review, it is the agent's answer.
    preview: str | None = None
    # Part of what is approved, like the preview.
    file: Attachment | None = None
    answer_schema: dict[str, Any] | None = None
    until: float | None = None
    # For a hold: the seconds between checks of whether it can end.
    every: float | None = None
    # For a hold: the key in the store on which it depends. A change to that key has the hold checked at once.
    rests_on: str = ""
    # For a retry: the server said when to try again, so this does not count towards the limit on retries.
    throttled: bool = False
    escalated: bool = False
    # Shown with the call, and no part of what is approved.
    note: str | None = None
    # For a call that was allowed before: why it needs approval again.
    asked_because: str = ""
    # For a pause: the reviewer who made it, if it was not the requester or a limit.
    opened_by: str | None = None


class WaitRevised(_Event):
    """An edit, or a changed preview: a new revision, with no votes."""

    type: Literal["wait_revised"] = "wait_revised"
    wait: int
    stages: list[Stage]
    preview: str | None = None
    file: Attachment | None = None
    values: Values | None = None
    by: str | None = None
    on_behalf_of: str | None = None
    note: str | None = None
    # `title` and `excused` are used only if `values` is given.
    title: str = ""
    excused: list[Stage] = NEW_LIST


class FilePosted(_Event):
    """The file with this id has been posted with each copy of the wait's card."""

    type: Literal["file_posted"] = "file_posted"
    wait: int
    file: str


class Voted(_Event):
    type: Literal["voted"] = "voted"
    wait: int
    by: Person
    # The reviewer who is away, and whose delegate this is.
    on_behalf_of: str | None = None
    # The number of the standing vote that this comes from.
    standing: int | None = None


class StandingGranted(_Event):
    """Someone who has just approved a call allows more like it, on the terms of that stage."""

    type: Literal["standing_granted"] = "standing_granted"
    wait: int
    by: Person


class StandingEnded(_Event):
    type: Literal["standing_ended"] = "standing_ended"
    standing: int
    why: StandingEnd
    by: str | None = None


class Queried(_Event):
    """A reviewer asks the requester something. The wait stays open."""

    type: Literal["queried"] = "queried"
    wait: int
    by: str
    on_behalf_of: str | None = None
    text: str
    # For a question about a batch: all of the waits that it is about.
    waits: list[int] = NEW_LIST


class Replied(_Event):
    """The requester replies to one of a wait's queries, which are numbered from 0."""

    type: Literal["replied"] = "replied"
    wait: int
    number: int
    text: str
    key: str | None = None


class StagePassed(_Event):
    type: Literal["stage_passed"] = "stage_passed"
    wait: int


class Staffed(_Event):
    """The open stage's reviewers were looked up again or, with `by`, were set by an operator or an admin."""

    type: Literal["staffed"] = "staffed"
    wait: int
    reviewers: list[str] | None = None
    by: str | None = None
    # The tool's note, read afresh.
    note: str | None = None


class Chased(_Event):
    """A wait has gone on for so long that its reviewers are reminded, it is escalated, or its result is overdue."""

    type: Literal["chased"] = "chased"
    wait: int
    how: Literal["reminded", "escalated", "overdue"]


class WaitClosed(_Event):
    type: Literal["wait_closed"] = "wait_closed"
    wait: int
    outcome: WaitOutcome
    by: str | None = None
    on_behalf_of: str | None = None
    reason: str | None = None
    key: str | None = None


class Ended(_Event):
    type: Literal["ended"] = "ended"
    status: Ending
    output: JsonValue = None
    error: str | None = None
    stopped_by: Stop | None = None
    retryable: bool = False
    by: str | None = None


class Retried(_Event):
    type: Literal["retried"] = "retried"
    by: str | None = None


Event = (
    Asked
    | Forked
    | Briefed
    | Reshaped
    | ModelReplied
    | TurnLost
    | Steered
    | StepRequested
    | Deferred
    | CleanedUp
    | WoundUp
    | CallChecked
    | CallStarted
    | CallNotEntered
    | GivenBack
    | CallLost
    | ApprovalDemanded
    | ResultReceived
    | Progressed
    | OutsideRead
    | CallFinished
    | AskedAgain
    | Told
    | WaitOpened
    | WaitRevised
    | FilePosted
    | Voted
    | StandingGranted
    | StandingEnded
    | Queried
    | Replied
    | StagePassed
    | Staffed
    | Chased
    | WaitClosed
    | Ended
    | Retried
)
TaggedEvent = Annotated[Event, Field(discriminator="type")]


def attachments(event: Event) -> list[Attachment]:
    if isinstance(event, Asked | Steered):
        in_thread = event.thread.messages if event.thread else ()
        return [*(file for message in in_thread for file in message.files), *event.files]
    if isinstance(event, WaitOpened | WaitRevised):
        return [event.file] if event.file else []
    return event.files if isinstance(event, ResultReceived | CallFinished) else []
