"""A run as people may see it. Cards, audit records, logs and commands take these views, and never a `Run`.

A view has only the fields that are listed here, so showing one that nobody has masked is a type error. To add a field,
copy it in `__init__` if no user, model or tool wrote it. Otherwise make it a property that masks it.

Text is masked when it is read, so a view costs the same however large its run is. It is masked whole, before any
caller can cut or reflow it. A view is for one rendering: make a new one once the run has changed.
"""

from functools import cached_property
from typing import Any, Literal, NewType, Self, cast

from pydantic import BaseModel, JsonValue

from . import decisions, next_steps, voting
from . import events as ev
from .events import Arguments, CallKind, CallOutcome, Stage, WaitKind, WaitOutcome
from .limits import SUMMARY_CHARS
from .oversight.freezes import Freeze, Frozen
from .redaction import MASK, SHORTEST_HIDDEN, Schema, redact
from .state import Call, Query, Role, Run, Tally, Wait
from .values import as_text

# Text in which the secrets of its run are masked.
Masked = NewType("Masked", str)
# The length at which the head cuts a text, which can split a secret.
_HEAD_CUT = 2 * SUMMARY_CHARS
_SHOWN_IN_FORMS = ("enum", "const", "default", "title", "description")
# Reviews and retries are kinds of their own only inside the engine.
OpenKind = Literal["approval", "question", "result", "pause", "timer", "doubt", "hold", "claim", "report"]


def open_kind(kind: ev.WaitKind) -> OpenKind:
    return "approval" if kind == "review" else "timer" if kind == "retry" else kind


class OpenWait(BaseModel):
    """Something that a run is waiting for. Fill in `decision` to end it at the next resume."""

    id: str
    decision: JsonValue = None
    kind: OpenKind = "approval"
    path: list[str] = []
    prompt: str = ""
    call_id: str | None = None
    tool: str | None = None
    arguments: dict[str, JsonValue] = {}
    preview: str | None = None
    reviewers: list[str] = []
    answer_schema: dict[str, Any] | None = None
    until: float | None = None

    @classmethod
    def of(cls, run: Run, wait: Wait) -> Self:
        call = run.calls[wait.call]
        own = wait.kind not in ("pause", "review") and call.kind != "agent"
        return cls(
            id=run.wait_id(wait.id),
            kind=open_kind(wait.kind),
            path=run.path(call) if own or call.id == ev.ROOT else [*run.path(call), call.tool],
            prompt=call.progress if wait.kind == "result" else wait.prompt or _prompt(wait, call.tool),
            call_id=run.call_id(call.id),
            tool=call.tool if own else None,
            arguments=call.values.arguments if own else {},
            preview=wait.preview,
            reviewers=run.reviewers(wait),
            answer_schema=wait.answer_schema,
            until=wait.until,
        )


def _prompt(wait: Wait, tool: str) -> str:
    if wait.kind == "review":
        return wait.preview or ""
    prompts = {
        "approval": f"Approve {tool}? {wait.asked_because}".strip(),
        "timer": f"Waiting: {tool}",
        "claim": f"{tool} is allowed, and its caller has yet to claim it.",
        "report": f"{tool} is being run by its caller.",
    }
    return prompts.get(open_kind(wait.kind), "Paused.")


class _View:
    def __init__(self, run: Run) -> None:
        self._run = run

    def mask(self, text: str | None) -> Masked:
        """For text that is no part of the head, such as an error. What looks like a credential is masked too."""
        if text and len(text) == _HEAD_CUT:
            text = _without_split_secret(text, self._run.secrets)
        return Masked(redact(text, self._run.secrets) if text else "")

    def in_words(self, arguments: Arguments) -> Arguments:
        """Masked arguments for naming a call. Some are changed or left out, so never show these for approval."""
        return self.mask_data(_in_words(self._run, arguments))

    def mask_data(self, value: JsonValue, *, guess: bool = False) -> Any:
        """Masks texts, keys and numbers at any depth. Without `guess`, only known secrets: fit for what is approved."""
        if isinstance(value, str):
            return value and redact(value, self._run.secrets, guess=guess)
        if isinstance(value, list):
            return [self.mask_data(inner, guess=guess) for inner in value]
        if isinstance(value, dict):
            masked: dict[str, Any] = {}
            for number, (key, inner) in enumerate(value.items(), 1):
                name = self.mask_data(key, guess=guess)
                # Two secret keys are equal once masked. Number them, so that neither value goes missing.
                while name in masked:
                    name = f"{name} ({number})"
                masked[name] = self.mask_data(inner, guess=guess)
            return masked
        if value is None or isinstance(value, bool):
            return value
        text = redact(as_text(value), self._run.secrets, guess=guess)
        return value if text == as_text(value) else text


def _in_words(run: Run, arguments: Arguments) -> Arguments:
    """For naming a call: with the requester's name for their id, and without values that hold the run's own id."""
    return {
        name: run.requester.name or value if value == run.requester.id else value
        for name, value in arguments.items()
        if not (isinstance(value, str) and run.id in value)
    }


def _without_split_secret(text: str, secrets: list[str]) -> str:
    """Masks the end of the text if a secret starts there."""
    cut = len(text)
    for secret in secrets:
        for spelling in (secret, as_text([secret])[2:-2], repr(secret)[1:-1]):
            starts = range(max(len(text) - len(spelling) + 1, 0), len(text) - SHORTEST_HIDDEN + 1)
            cut = min(cut, next((start for start in starts if spelling.startswith(text[start:])), cut))
    return text if cut == len(text) else text[:cut] + MASK


class MaskedRun(_View):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.id, self.agent, self.requester, self.origin = run.id, run.agent, run.requester, run.origin
        self.started, self.steps, self.tokens = run.started, run.steps, run.tokens
        self.ending, self.ended, self.ended_by = run.ending, run.ended, run.ended_by
        self.stopped_by, self.retryable = run.stopped_by, run.retryable
        self.call_id, self.wait_id, self.token, self.thread_read = run.call_id, run.wait_id, run.token, run.thread_read
        self.standing, self.approvers, self.started_by = run.standing, run.approvers, run.started_by
        self.trigger, self.owners, self.named_in = run.trigger and run.trigger.name, run.owners, run.named_in

    def call(self, number: int) -> "MaskedCall | None":
        """None if the head has forgotten it."""
        return MaskedCall(self._run, self._run.calls[number]) if number in self._run.calls else None

    def wait(self, number: int) -> "MaskedWait | None":
        """None if the head has forgotten it."""
        return MaskedWait(self._run, self._run.waits[number]) if number in self._run.waits else None

    @cached_property
    def open_waits(self) -> list["MaskedWait"]:
        return [MaskedWait(self._run, wait) for wait in self._run.open_waits]

    @property
    def cleanups(self) -> list["MaskedWait"]:
        return [MaskedWait(self._run, wait) for wait in self._run.cleanups]

    @property
    def paused(self) -> bool:
        return self._run.paused is not None

    @property
    def paused_by(self) -> str | None:
        """The reviewer who paused it, if one did."""
        return paused.opened_by if (paused := self._run.paused) else None

    @property
    def unreplied(self) -> list[tuple["MaskedWait", int]]:
        """The queries that the requester can still reply to, each as its wait and its number there."""
        return [(MaskedWait(self._run, wait), number) for wait, number in self._run.unreplied]

    @property
    def steerable(self) -> bool:
        """Whether an agent would read new instructions."""
        return bool(decisions.listeners(self._run))

    @cached_property
    def tally(self) -> list[Tally]:
        """What came of its gated calls, the latest last."""
        return [
            row.model_copy(update={"title": self.mask_data(row.title), "arguments": self.in_words(row.arguments)})
            for row in self._run.tally
        ]

    @cached_property
    def status(self) -> next_steps.Status:
        return next_steps.status(self._run)

    @property
    def pending(self) -> list[tuple[next_steps.Action, "MaskedCall"]]:
        run = self._run
        return [(step.action, MaskedCall(run, run.calls[step.call])) for step in next_steps.pending(run)]

    @property
    def has_request(self) -> bool:
        """A workflow without parameters has only its name for a request."""
        return self._run.request != self.agent

    @cached_property
    def request(self) -> Masked:
        return self.mask(self._run.request)

    @property
    def added(self) -> Masked:
        return self.mask(self._run.added)

    @property
    def outside(self) -> Masked:
        """The start of the body or message that a trigger started it for."""
        return self.mask(self._run.trigger and self._run.trigger.outside)

    @property
    def progress(self) -> list[Masked]:
        """What each workflow that is at work last said of its progress."""
        at_work = (call for call in self._run.calls.values() if call.kind == "workflow" and not call.finished)
        return [self.mask(call.progress) for call in at_work if call.progress]

    @property
    def reason(self) -> Masked:
        """Why an outside caller says that it asks."""
        return self.mask(self._run.reason)

    @property
    def error(self) -> Masked:
        return self.mask(self._run.error)

    @property
    def output(self) -> JsonValue:
        return self.mask_data(self._run.output, guess=True)

    @property
    def output_text(self) -> Masked | None:
        return None if self._run.output is None else self.mask(as_text(self._run.output))


class MaskedCall(_View):
    def __init__(self, run: Run, call: Call) -> None:
        super().__init__(run)
        self._call = call
        self.id, self.name, self.attempts = call.id, run.call_id(call.id), call.attempts
        self.parent = call.parent
        self.role: Role = call.role
        self.kind: CallKind = call.kind
        self.outcome: CallOutcome | None = call.outcome
        self.running = call.phase == "running"
        self.has_policy, self.gated, self.approved = call.has_policy, call.gated, call.approved
        self.may_have_acted, self.summary_is_note = call.may_have_acted, call.summary_is_note
        self.refused = call.refusal is not None
        self.excused, self.charges, self.permit, self.audited = call.excused, call.charges, call.permit, call.audited

    def frozen_by(self, frozen: Frozen) -> list[Freeze]:
        return frozen.over(self._run, self._call)

    @property
    def tool(self) -> str:
        """The tool's name. It is masked only in a refused call, where a model may have made it up."""
        return self.mask(self._call.tool) if self.refused else self._call.tool

    @property
    def path(self) -> list[str]:
        return self._run.path(self._call)

    @property
    def wait(self) -> "MaskedWait | None":
        """The open wait that holds it."""
        return (wait := self._run.wait_on(self._call)) and MaskedWait(self._run, wait)

    @property
    def authority(self) -> "MaskedWait | None":
        return (wait := self._run.authority(self._call)) and MaskedWait(self._run, wait)

    @property
    def excusals(self) -> list[Stage]:
        return self._run.excusals(self._call)

    @cached_property
    def arguments(self) -> Arguments:
        return self.mask_data(self._call.values.shown)

    @property
    def meanings(self) -> dict[str, str]:
        """Words for the arguments that say little by themselves: an enum's number, or the requester's id."""
        values, requester = self._call.values, self._run.requester
        own = [name for name, value in values.shown.items() if value == requester.id != requester.name]
        return self.mask_data({**values.names, **dict.fromkeys(own, requester.name)})

    @cached_property
    def naming_arguments(self) -> Arguments:
        """As `in_words` gives them, with an enum's name for its number."""
        return _in_words(self._run, self.arguments | self.mask_data(dict(self._call.values.names)))

    @property
    def not_sent(self) -> Arguments:
        """The defaults of the parameters that were left out, where the tool is not sent them."""
        return self.mask_data(self._call.values.not_sent)

    @cached_property
    def title(self) -> Masked:
        return self.mask_data(self._call.title)

    @property
    def why(self) -> Masked:
        return self.mask(self._call.why)

    @property
    def progress(self) -> Masked:
        return self.mask(self._call.progress)

    @property
    def summary(self) -> Masked:
        return self.mask(self._call.summary)


class MaskedWait(_View):
    def __init__(self, run: Run, wait: Wait) -> None:
        super().__init__(run)
        self._wait = wait
        self.run = MaskedRun(run)
        self.id, self.name, self.open = wait.id, run.wait_id(wait.id), wait.open
        self.kind: WaitKind = wait.kind
        self.outcome: WaitOutcome | None = wait.outcome
        self.opened, self.since, self.until, self.overdue = wait.opened, wait.since, wait.until, wait.overdue
        self.stages, self.passed, self.revision, self.editor = wait.stages, wait.passed, wait.revision, wait.editor
        self.voters, self.stage_voters = wait.voters, wait.stage_voters
        self.escalated, self.assigned, self.overtaken = wait.escalated, wait.assigned, wait.overtaken
        self.closed, self.closed_by, self.closed_for = wait.closed, wait.closed_by, wait.closed_for
        self.votes, self.staffed, self.opened_by = wait.votes, wait.staffed, wait.opened_by
        self.after_refusal = wait.after_refusal
        self.untrusted, self.file_id = wait.untrusted, wait.file and wait.file.id

    @cached_property
    def call(self) -> MaskedCall:
        return MaskedCall(self._run, self._run.calls[self._wait.call])

    @property
    def stage(self) -> Stage:
        return self._wait.stage

    @cached_property
    def reviewers(self) -> list[str]:
        return self._run.reviewers(self._wait)

    @property
    def prompt(self) -> Masked:
        return self.mask(self._wait.prompt)

    @property
    def asked_because(self) -> Masked:
        return self.mask(self._wait.asked_because)

    @property
    def exact_prompt(self) -> Masked:
        """For a prompt that says what is being approved or asked, where nothing may be hidden on a guess."""
        return self.mask_data(self._wait.prompt)

    @cached_property
    def preview(self) -> Masked | None:
        return self.mask_data(self._wait.preview)

    @property
    def file_name(self) -> Masked:
        """Empty if no file is part of what is approved."""
        return self.mask_data(self._wait.file.name if self._wait.file else "")

    def mask_file(self, content: bytes) -> bytes:
        """Masks known secrets, and leaves every other byte as it is."""
        return self.mask_data(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    @property
    def preview_before(self) -> Masked | None:
        return self.mask_data(self._wait.preview_before)

    @property
    def note(self) -> Masked:
        return self.mask(self._wait.note)

    @property
    def queries(self) -> list[Query]:
        return [
            query.model_copy(update={"text": self.mask(query.text), "reply": query.reply and self.mask(query.reply)})
            for query in self._wait.queries
        ]

    def is_asking(self, query: Query) -> bool:
        """Whether this wait, or any other that the query is about, is still open."""
        return self._run.is_asking(self._wait, query)

    @property
    def written_since(self) -> tuple[str, Masked]:
        """Who last wrote to the run while this was open, and what. Both are empty if nobody did."""
        by, text = self._wait.written_since or ("", "")
        return by, self.mask(text)

    @cached_property
    def offers_standing(self) -> bool:
        return bool(self.stages) and voting.offers_standing(self._run, self._wait)

    @property
    def added(self) -> Masked:
        return self.mask(self._wait.added)

    @property
    def reason(self) -> Masked:
        return self.mask(self._wait.reason)

    @property
    def before(self) -> Arguments | None:
        return self.mask_data(self._wait.before)

    @property
    def answer_schema(self) -> Schema:
        return self._masked_schema(self._wait.answer_schema or {})

    def _masked_schema(self, node: Any) -> Any:
        """Masks the words that a form shows. Its keywords and field names must stay as they are to be understood."""
        if isinstance(node, list):
            return [self._masked_schema(inner) for inner in cast(list[Any], node)]
        if not isinstance(node, dict):
            return node
        return {
            key: self.mask_data(inner) if key in _SHOWN_IN_FORMS else self._masked_schema(inner)
            for key, inner in cast(Schema, node).items()
        }

    @property
    def changed_secrets(self) -> list[str]:
        """The parameters that an edit has changed, and whose new value cannot be shown."""
        values = self._run.calls[self._wait.call].values.shown
        hidden = (name for name in self._wait.changed if MASK in as_text(self.mask_data(values.get(name))))
        return [self.mask_data(name) for name in hidden]

    @property
    def repeats_secret(self) -> bool:
        """Whether a secret was masked in an argument that is not itself one, or in the preview."""
        shown = self._run.calls[self._wait.call].values.shown
        return (self.call.arguments, self.preview) != (shown, self._wait.preview)

    def listed(self) -> OpenWait:
        """As commands and the client list an open wait."""
        raw = OpenWait.of(self._run, self._wait)
        prompt = self.preview if self.kind == "review" else self.mask(raw.prompt)
        masked = {"prompt": prompt, "arguments": raw.arguments and self.call.arguments, "preview": self.preview}
        return raw.model_copy(update=masked | {"answer_schema": raw.answer_schema and self.answer_schema})
