"""Made-up runs, one in each state that people can see, from which sample_cards.py draws its cards and forms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, JsonValue, SecretStr

from ....agent.core import decisions, outcomes, transaction
from ....agent.core import events as ev
from ....agent.core.limits import QUERY_CHARS, TITLE_CHARS
from ....agent.core.people import Person
from ....agent.core.redaction import MASK, Schema
from ....agent.core.state import Run, Wait
from ....agent.core.views import MaskedRun, MaskedWait

NOW, HOUR = 1_800_000_000, 3600
MAYA, ADA, BEN, CY, DAN, GENERAL = "UMAYA", "UADA", "UBEN", "UCY", "UDAN", "CGENERAL"


class Claim(BaseModel):
    purpose: str = Field(description="What it was for.")
    amount: Decimal
    nights: int = 1
    spent_on: date
    billable: bool
    team: Literal["Sales", "Support", "Design", "Legal", "Finance"]
    receipts: list[Literal["Hotel", "Train", "Meals"]] = []
    card_number: SecretStr | None = None
    split: dict[str, int] = {}


def _refund(amount: str) -> ev.Arguments:
    return {"order": "A-1001", "amount": amount, "notify": ["mail", "sms"]}


@dataclass
class Words:
    """All that comes from a person, a model or a developer."""

    tool: str = "refund"
    request: str = "Refund order A-1001, the lamp arrived broken"
    title: str = "Refund $120.00 on A-1001"
    why: str = "The customer sent a photo of the damage, and the order is 9 days old."
    prompt: str = "Which address should the replacement go to?"
    preview: str = "Order A-1001 · Desk lamp · 120.00 EUR\nPaid by card on 3 January\nRefunded so far: 0.00"
    reason: str = "The photo is of another lamp."
    error: str = "TimeoutError: the bank did not answer"
    result: str = "Refunded **120.00 EUR** for order A-1001.\n\n- It reaches the card in 3 days\n- The case is closed"
    arguments: ev.Arguments = field(default_factory=lambda: _refund("120.00"))
    edited: ev.Arguments = field(default_factory=lambda: _refund("80.00"))
    schema: Schema = field(
        default_factory=lambda: {"properties": {"amount": {"type": "number"}}, "required": ["amount"], "type": "object"}
    )
    form: Schema = field(default_factory=Claim.model_json_schema)
    choices: list[str] = field(default_factory=lambda: ["Home", "Office", "Pick-up point"])
    reviewers: list[str] = field(default_factory=lambda: ["@finance"])


class Story:
    """A run whose agent has asked for one call. Each method moves it on by the real rules."""

    def __init__(
        self,
        words: Words,
        kind: ev.CallKind = "tool",
        values: ev.Values | None = None,
        title: str = "",
        calls: int = 1,
        **how: Any,
    ) -> None:
        self.words, self.run, self.now = words, Run(id="3f9a1c0b7d2e4a68"), NOW
        asked = ev.Asked(agent="support", request=words.request, requester=Person(MAYA), key="k", **how)
        asked.origin = ev.Origin(channel=GENERAL)
        requests = [ev.Request(call=n, tool=words.tool, arguments="{}", ref=str(n)) for n in range(1, calls + 1)]
        self.then(asked, ev.CallChecked(call=ev.ROOT, kind="agent"))
        self.then(ev.ModelReplied(call=ev.ROOT, api="chat", items=[], text=words.why, requests=requests, tokens=1840))
        values = values or ev.Values(arguments=words.arguments)
        self.then(*(ev.CallChecked(call=asked.call, kind=kind, values=values, title=title) for asked in requests))

    @property
    def wait(self) -> Wait:
        return self.run.waits[max(self.run.waits)]

    @property
    def shown(self) -> MaskedRun:
        return MaskedRun(self.run)

    @property
    def shown_wait(self) -> MaskedWait:
        return MaskedWait(self.run, self.wait)

    @property
    def shown_waits(self) -> list[MaskedWait]:
        return [MaskedWait(self.run, wait) for wait in self.run.waits.values()]

    def then(self, *events: ev.Event) -> Self:
        transaction.transact(self.run, lambda run, now: events, self.now, lambda event: None)
        return self

    def opens(self, kind: ev.WaitKind, *stages: ev.Stage, call: int = 1, **fields: Any) -> Self:
        return self.then(ev.WaitOpened(wait=self.run.next_wait, call=call, kind=kind, stages=list(stages), **fields))

    def gated(self, *later: ev.Stage, preview: str | None = None, prompt: str = "", **policy: Any) -> Self:
        first = ev.Stage(reviewers=self.words.reviewers, **policy)
        return self.opens("approval", first, *later, preview=preview, prompt=prompt)

    def voted(self, *people: str) -> Self:
        for person in people:
            self.then(ev.Voted(wait=self.wait.id, by=Person(person)))
        return self

    def decided(self, decide: Callable[..., list[ev.Event]], *details: object, by: str = ADA) -> Self:
        return self.then(*decide(self.run, self.wait, by, True, *details))

    def after(self, hours: float) -> Self:
        self.now += hours * HOUR
        return self.then()

    def started(self) -> Self:
        return self.gated().voted(ADA).then(ev.CallStarted(call=1))

    def returned(self, value: JsonValue, failed: bool = False) -> Self:
        return self.then(*(outcomes.failed if failed else outcomes.finished)(self.run, self.run.calls[1], value))

    def finished(self, outcome: ev.CallOutcome, value: JsonValue) -> Self:
        return self.then(ev.CallFinished(call=1, outcome=outcome, value=value))

    def lost(self) -> Self:
        return self.started().then(ev.CallLost(call=1, error=self.words.error))

    def deferred(self) -> Self:
        """The running call defers a clean-up, and succeeds."""
        values, reference = ev.Values(arguments=self.words.arguments), ev.Reference(module="shop", function="undo")
        self.then(ev.Deferred(call=2, parent=1, tool="undo", values=values, due=NOW + HOUR, reference=reference))
        self.then(ev.CallChecked(call=2, kind="tool", values=values))
        return self.opens("timer", call=2, until=NOW + HOUR).returned("ok")

    def revised(self, **fields: Any) -> Self:
        return self.then(ev.WaitRevised(wait=self.wait.id, stages=self.wait.stages, **fields))

    def cancelled(self) -> Self:
        return self.then(*decisions.cancel(self.run, MAYA))


def stories(words: Words) -> dict[str, Story]:
    """A run in each state that people can see, by the name of that state."""

    def call(**options: Any) -> Story:
        return Story(words, **options)

    def question(schema: Schema) -> Story:
        return call(kind="ask").opens("question", ev.Stage(), prompt=words.prompt, answer_schema=schema)

    def review() -> Story:
        stage = ev.Stage(reviewers=words.reviewers)
        return (
            call()
            .then(ev.CallStarted(call=1))
            .returned("ok")
            .opens("review", stage, call=ev.ROOT, preview=words.result)
        )

    def edited() -> Story:
        story = call().gated(quorum=2, editable=list(words.arguments), preview=words.preview)
        return story.revised(values=ev.Values(arguments=words.edited), preview=words.preview, by=BEN).voted(BEN)

    def paused() -> Story:
        story = call().then(ev.CallStarted(call=1)).returned("ok")
        return story.then(*decisions.pause(story.run, "support has used 20 turns and 48,000 tokens.", ask=True))

    def titled(**policy: Any) -> Story:
        stage = ev.Stage(reviewers=words.reviewers, name=words.tool, **policy)
        return call(title=words.title[:TITLE_CHARS]).opens("approval", stage, note=words.reason)

    def allowing() -> Story:
        story = titled(standing=terms)
        return story.then(*decisions.approve(story.run, story.wait, Person(ADA), True, standing=True))

    def asked() -> Story:
        return call().gated().then(ev.Queried(wait=1, by=ADA, text=words.prompt[:QUERY_CHARS]))

    terms = ev.StandingTerms(same=list(words.arguments)[:1], within=HOUR, times=20)
    budget = ev.Allowance(
        name=words.tool, per=MAYA, amount=Decimal(120), limit=Decimal(500), window=24 * HOUR, used=Decimal(410)
    )
    security = ev.Stage(reviewers=["@security"])
    secret: ev.Arguments = {"password": "hunter22", "note": "Yours is hunter22"}
    masked = ev.Values(arguments=secret, masked=secret | {"password": MASK}, secrets=["hunter22"])
    long: ev.Arguments = {"to": "board@example.com", "file": "invoice\u202efdp.exe", "body": words.why * 40}
    file = ev.Attachment.of("plan.txt", "text/plain", b"3 to destroy")
    booking: ev.Arguments = {
        "flights": [{"number": "HA136", "date": "2027-05-20"}, {"number": "HA39", "date": "2027-05-27"}],
        "passenger": {"name": "Mia Sample", "born": "1990-04-05"},
        "layover": "PT2H30M",
    }
    return {
        "approval": call().gated(),
        "with a preview": call().gated(editable=["amount"], preview=words.preview, expire_after=24 * HOUR),
        "over a budget": titled(budget=budget),
        "allow more": titled(standing=terms),
        "allowing": allowing(),
        "asked": asked(),
        "replied": asked().then(ev.Replied(wait=1, number=0, text=words.reason[:QUERY_CHARS])),
        "confirmation": call().opens("approval", ev.Stage()),
        "one of two": call().gated(security, quorum=2).voted(ADA),
        "second stage": call().gated(security).voted(ADA),
        "edited": edited(),
        "preview moved": call().gated(preview="before").voted(ADA).revised(preview=words.preview),
        "escalated": call().gated(escalate_after=HOUR, escalate_to=[CY]).after(2),
        "reassigned": call().gated().then(ev.Staffed(wait=1, reviewers=[DAN], by="operator:sam")),
        "secret": call(values=masked).gated(),
        "cut": call(values=ev.Values(arguments=long)).gated(),
        "in a workflow": call(kind="approve").gated(prompt=words.request),
        "written to since": call().gated().then(ev.Steered(calls=[ev.ROOT], text=words.reason, by=MAYA)),
        "with a file": call().opens("approval", ev.Stage(reviewers=words.reviewers), preview=words.preview, file=file),
        "with a window": call().gated(window=ev.WindowTerms(cron="0 22 * * *", seconds=HOUR, timezone="UTC")),
        "after outside text": call().then(ev.OutsideRead(call=1, sources=[words.tool])).gated(),
        "from a trigger": call(trigger=ev.Occasion(name="alerts", owners=[ADA], outside=words.error)).gated(),
        "from a caller": call(token="ci", reason=words.reason, started_by=Person(DAN)).gated(),
        "with records": call(values=ev.Values(arguments=booking)).gated(),
        "with progress": call().started().then(ev.Progressed(call=1, status=words.reason)),
        "running": call().started(),
        "ran": edited().voted(ADA).then(ev.CallStarted(call=1)).returned(words.result.partition("\n")[0]),
        "ran with data": call().started().returned(words.arguments),
        "call failed": call().started().returned(words.error, failed=True),
        "rejected": call().gated().decided(decisions.reject, words.reason),
        "expired": call().gated(expire_after=HOUR).after(2),
        "withdrawn": call().gated().cancelled(),
        "unstaffed": call().gated().then(ev.WaitClosed(wait=1, outcome="unstaffed", reason=words.reason)),
        "call failed part of the way": call().started().finished("partial", words.error),
        "cancelled while lost": call().lost().cancelled(),
        "clean-up to come": call().started().deferred(),
        "doubt": call().lost(),
        "it ran": call().lost().decided(decisions.it_ran),
        "run again": call().lost().voted(BEN),
        "given up": call().lost().decided(decisions.reject),
        "question": question({"type": "string"}),
        "choices": question({"type": "string", "enum": words.choices}),
        "form": question(words.form),
        "answered": question({"type": "string"}).decided(decisions.answer, words.reason, by=MAYA),
        "review": review(),
        "sent back": review().decided(decisions.send_back, words.reason),
        "accepted": review().voted(ADA),
        "overtaken": review().then(ev.Steered(calls=[ev.ROOT], text="thanks", by=MAYA)).voted(ADA),
        "pause": paused(),
        "resumed": paused().then(ev.WaitClosed(wait=1, outcome="answered", by=MAYA)),
        "result": call().started().opens("result", prompt=words.reason, until=NOW + HOUR).after(2),
        "retrying": call().opens("retry", prompt=words.error, until=NOW + 60),
        "on hold": call().gated().voted(ADA).opens("hold", prompt=words.error or "Wait.", until=NOW + HOUR),
        "sleeping": call(kind="sleep").opens("timer", until=NOW + HOUR),
        "sleeping for ever": call(kind="sleep").opens("timer", until=NOW + 9_999_999 * 24 * HOUR),
        "failed": call().then(ev.Ended(status="failed", error=words.error, retryable=True)),
        "done": call().then(ev.Ended(status="done", output=words.result)),
        "done with data": call().then(ev.Ended(status="done", output=words.arguments)),
    }


def batch(words: Words, calls: int) -> Story:
    """A turn of so many calls that are alike, each with its approval open."""
    story = Story(words, calls=calls)
    for number in range(1, calls + 1):
        story.opens("approval", ev.Stage(reviewers=words.reviewers, editable=list(words.arguments)), call=number)
    return story
