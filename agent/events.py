"""The events of a run's journal: the stored format.

Values that equal their default are not stored, so a default here is part of the format.
Calls and waits are numbered within their run. Call 0 is the agent or workflow that was asked.

Format 1: the first.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from .people import Person

FORMAT = 1
ROOT = 0
# Pydantic would deep-copy a literal default, or call `list[int]` slowly, each time it reads or writes a field.
NEW_LIST: Any = Field(default_factory=list)
NEW_DICT: Any = Field(default_factory=dict)

Arguments = dict[str, JsonValue]
Message = dict[str, Any]
CallKind = Literal["tool", "agent", "workflow", "approve", "ask", "sleep"]
WaitKind = Literal["approval", "question", "result", "pause", "timer", "doubt"]
CallOutcome = Literal["ok", "error", "rejected", "expired", "skipped", "cancelled", "unknown"]
WaitOutcome = Literal["approved", "rejected", "sent_back", "expired", "answered", "unstaffed", "cancelled"]
Ending = Literal["done", "failed", "cancelled"]
Stop = Literal["rejection", "expiry", "bail"]


class Origin(BaseModel):
    """Where a request was made. The engine only carries it."""

    channel: str
    thread: str | None = None
    # The conversation is the requester's own with the bot.
    direct: bool = False


class Stage(BaseModel):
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
    stop: bool = False

    @property
    def bar(self) -> tuple[object, ...]:
        """Equal for two stages that ask the same of the same people."""
        who = (self.callback, self.position) if self.callback else frozenset(self.reviewers or ())
        return (who, self.quorum, self.allow_self)


class Values(BaseModel):
    """Validated arguments: as the tool gets them and, where they hold secrets, as people see them."""

    arguments: Arguments = NEW_DICT
    masked: Arguments | None = None
    secrets: list[str] = NEW_LIST

    @property
    def shown(self) -> Arguments:
        return self.arguments if self.masked is None else self.masked


class Request(BaseModel):
    """One call in a model's reply. `ref` is the provider's id, which identifies nothing on our side."""

    call: int
    tool: str
    arguments: str
    ref: str
    # Why the call is not to be made at all.
    refusal: str | None = None


class _Event(BaseModel):
    at: float = 0


class Asked(_Event):
    type: Literal["asked"] = "asked"
    agent: str
    request: str
    requester: Person
    arguments: Arguments = NEW_DICT
    secrets: list[str] = NEW_LIST
    history: list[Message] = NEW_LIST
    origin: Origin | None = None
    # Keys the result URLs.
    key: str


class Forked(_Event):
    type: Literal["forked"] = "forked"
    source: str
    # Tools that the source ran after the fork's starting point.
    confirm: list[str] = NEW_LIST
    origin: Origin | None = None
    key: str
    by: str | None = None


class ModelReplied(_Event):
    type: Literal["model_replied"] = "model_replied"
    call: int
    api: str
    # The provider's own items, which go back to it unchanged.
    items: list[Message]
    text: str = ""
    requests: list[Request] = NEW_LIST
    tokens: int = 0
    # How many of the agent's steering messages the model had been given.
    heard: int = 0
    review: bool = False


class Steered(_Event):
    type: Literal["steered"] = "steered"
    calls: list[int]
    text: str
    by: str
    key: str | None = None
    # A reviewer's words on an answer, and not the requester's.
    feedback: bool = False


class CallRequested(_Event):
    """A workflow reached its next step or, with `due`, a clean-up was deferred."""

    type: Literal["call_requested"] = "call_requested"
    call: int
    parent: int
    tool: str
    arguments: Arguments = NEW_DICT
    secrets: list[str] = NEW_LIST
    due: float | None = None
    address: str | None = None
    # For a clean-up: which of its parent's calls of `ctx.tell` and `ctx.defer` this is.
    ordinal: int = 0


class CallChecked(_Event):
    type: Literal["call_checked"] = "call_checked"
    call: int
    kind: CallKind
    values: Values = Field(default_factory=Values)
    has_policy: bool = False
    gated: bool = False


class CallStarted(_Event):
    type: Literal["call_started"] = "call_started"
    call: int
    idempotent: bool = False


class CallLost(_Event):
    """Nobody knows whether the call took effect."""

    type: Literal["call_lost"] = "call_lost"
    call: int
    error: str


class ApprovalDemanded(_Event):
    """A tool that was started did nothing, and asked to be approved first."""

    type: Literal["approval_demanded"] = "approval_demanded"
    call: int


class ResultReceived(_Event):
    type: Literal["result_received"] = "result_received"
    call: int
    value: JsonValue = None
    failed: bool = False


class Progressed(_Event):
    type: Literal["progressed"] = "progressed"
    call: int
    status: str


class CallFinished(_Event):
    type: Literal["call_finished"] = "call_finished"
    call: int
    outcome: CallOutcome
    value: JsonValue = None
    # What the model reads before the value, or in its place.
    note: str = ""
    by: str | None = None
    reason: str | None = None
    secrets: list[str] = NEW_LIST


class AskedAgain(_Event):
    """A workflow's own validators refused the answer to its question."""

    type: Literal["asked_again"] = "asked_again"
    call: int
    problem: str


class Told(_Event):
    """A message for the requester. Private text and files travel beside the journal, never in it."""

    type: Literal["told"] = "told"
    call: int | None = None
    ordinal: int = 0
    text: str = ""
    private: bool = False
    private_text: str = Field(default="", exclude=True, repr=False)
    file: tuple[str, bytes] | None = Field(default=None, exclude=True, repr=False)


class WaitOpened(_Event):
    type: Literal["wait_opened"] = "wait_opened"
    wait: int
    call: int
    kind: WaitKind
    prompt: str = ""
    stages: list[Stage] = NEW_LIST
    preview: str | None = None
    answer_schema: dict[str, Any] | None = None
    until: float | None = None
    # The approval is of an agent's answer, which is in `preview`.
    review: bool = False
    # The timer leads to another try at a step that failed.
    retry: bool = False
    # Its time was named by the server, so it uses up none of the retries for failures.
    throttled: bool = False
    escalated: bool = False


class WaitRevised(_Event):
    """An edit, or a changed preview: a new revision, with no votes."""

    type: Literal["wait_revised"] = "wait_revised"
    wait: int
    stages: list[Stage]
    preview: str | None = None
    values: Values | None = None
    by: str | None = None


class Voted(_Event):
    type: Literal["voted"] = "voted"
    wait: int
    by: Person


class StagePassed(_Event):
    type: Literal["stage_passed"] = "stage_passed"
    wait: int


class Staffed(_Event):
    """The open stage's reviewers, found afresh or, with `by`, set by an operator."""

    type: Literal["staffed"] = "staffed"
    wait: int
    reviewers: list[str] | None = None
    by: str | None = None


class Chased(_Event):
    type: Literal["chased"] = "chased"
    wait: int
    how: Literal["reminded", "escalated", "overdue"]


class WaitClosed(_Event):
    type: Literal["wait_closed"] = "wait_closed"
    wait: int
    outcome: WaitOutcome
    by: str | None = None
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
    | ModelReplied
    | Steered
    | CallRequested
    | CallChecked
    | CallStarted
    | CallLost
    | ApprovalDemanded
    | ResultReceived
    | Progressed
    | CallFinished
    | AskedAgain
    | Told
    | WaitOpened
    | WaitRevised
    | Voted
    | StagePassed
    | Staffed
    | Chased
    | WaitClosed
    | Ended
    | Retried
)
TaggedEvent = Annotated[Event, Field(discriminator="type")]
EVENTS = TypeAdapter(list[TaggedEvent])


def encode(event: Event) -> bytes:
    """An event as JSON. The tag is the one default that must be stored."""
    rest = event.__pydantic_serializer__.to_json(event, exclude_defaults=True)
    return b'{"type":"%b",%b' % (event.type.encode(), rest[1:])
