"""Each check of safety.py refuses an event that nothing else would, whoever sends it."""

import ast
import inspect
import traceback
from pathlib import Path

import pytest
from harness import ADA, BEN, CY, DAN, MAYA
from signoff.agent import Person, Refused
from signoff.agent.core import events as ev
from signoff.agent.core import safety
from signoff.agent.core.fold import fold
from signoff.agent.core.transaction import transact

FINANCE, SECURITY, REQUESTER = ev.Stage(reviewers=[ADA, BEN]), ev.Stage(position=1, reviewers=[CY]), ev.Stage()


def turn(*calls):
    requests = [ev.Request(call=call, tool="pay", arguments="{}", ref="r") for call in calls]
    return ev.ModelReplied(call=0, api="chat", items=[], requests=requests)


def checked(call=1, kind="tool", **fields):
    return ev.CallChecked(call=call, kind=kind, **fields)


def opened(kind, *stages, wait=1, call=1):
    return ev.WaitOpened(wait=wait, call=call, kind=kind, stages=list(stages))


def vote(person):
    return ev.Voted(wait=1, by=Person(person))


def closed(outcome, by=None):
    return ev.WaitClosed(wait=1, outcome=outcome, by=by)


def ended(outcome, call=1):
    return ev.CallFinished(call=call, outcome=outcome)


def revised(*stages, by=None):
    return ev.WaitRevised(wait=1, stages=list(stages), by=by)


START, LOST = ev.CallStarted(call=1), ev.CallLost(call=1, error="gone")
ASK = ev.Asked(agent="shop", request="Pay", requester=Person(MAYA), key="k")
THINKING = [ASK, checked(0, "agent"), ev.CallStarted(call=0)]
NEW = [*THINKING, turn(1, 2)]
READY = [*NEW, checked()]
GATED = [*NEW, checked(gated=True)]
WAITING = [*GATED, opened("approval", FINANCE)]
TWO_STAGES = [*GATED, opened("approval", FINANCE, SECURITY)]
APPROVED = [*WAITING, vote(ADA), closed("approved", ADA)]
RUNNING = [*READY, START]
DONE = [*RUNNING, ended("ok")]
REJECTED = [*WAITING, closed("rejected", ADA), ended("rejected")]
CANCELLED = ev.Ended(status="cancelled")
DEFERRED = ev.Deferred(call=1, parent=0, tool="revoke", due=0, reference=ev.Reference(module="m", function="f"))


def budgeted(amount, used=0):
    budget = ev.Allowance(name="refunds", per=MAYA, amount=amount, limit=500, window=60, used=used)
    return FINANCE.model_copy(update={"budget": budget})


def charged(*stages):
    return ev.CallStarted(call=1, excused=list(stages))


def given_back(amount):
    return ev.GivenBack(call=1, charges=[budgeted(amount).budget])


def service(number):
    return checked(number, gated=True, remember=True, values=ev.Values(arguments={"host": number}))


EXCUSED = [*NEW, checked(excused=[budgeted(100)])]
CHARGED = [*EXCUSED, charged(budgeted(100))]
LASTING = FINANCE.model_copy(update={"standing": ev.StandingTerms(same=[], within=60, times=1)})
GRANT, STOP = ev.StandingGranted(wait=1, by=Person(ADA)), ev.StandingEnded(standing=0, why="stopped")
OFFERED = [*NEW, service(1), opened("approval", LASTING)]
GRANTED = [*OFFERED, vote(ADA), GRANT, closed("approved", ADA)]
NEXT = [*GRANTED, service(2), opened("approval", LASTING, wait=2, call=2)]
DELEGABLE = [*GATED, opened("approval", FINANCE.model_copy(update={"delegable": True, "quorum": 2}))]
QUERY, REPLY = ev.Queried(wait=1, by=ADA, text="Why?"), ev.Replied(wait=1, number=0, text="Broken")


def standing(person):
    return ev.Voted(wait=2, by=Person(person), standing=0)


def stand_in(delegate, absent):
    return ev.Voted(wait=1, by=Person(delegate), on_behalf_of=absent)


PERMIT = [ASK.model_copy(update={"permit": True}), checked(0)]
WAITING_IN_SLACK = [
    ASK.model_copy(update={"origin": ev.Origin(channel="C1")}),
    *GATED[1:],
    opened("approval", FINANCE).model_copy(update={"file": ev.Attachment.of("plan", "text/plain", b"new")}),
]


FORBIDDEN = {
    "a second request": (THINKING, ASK, "asked for once"),
    "a fork into itself": (NEW, ev.Forked(source="run", key="k"), "a new run"),
    "a turn before the start": ([ASK], turn(1), "not at work"),
    "a turn under review": ([*THINKING, opened("review", FINANCE, call=0)], turn(1), "not at work"),
    "a turn over an open one": (NEW, turn(3), "still open"),
    "a step over an open one": (NEW, ev.StepRequested(call=3, parent=0, tool="pay"), "still open"),
    "a turn that reuses a call": ([*DONE, ended("error", 2)], turn(1), "a new one"),
    "a clean-up that reuses a call": (NEW, DEFERRED, "a new call"),
    "other arguments under a card": (WAITING, checked(), "is settled"),
    "other arguments after the approval": (APPROVED, checked(), "is settled"),
    "a start before validation": (NEW, START, "not validated"),
    "a second start": (RUNNING, START, "has been started"),
    "a start after an unknown outcome": ([*RUNNING, LOST], START, "has been started"),
    "a start under an open approval": (WAITING, START, "a wait holds"),
    "a start with no approval": (GATED, START, "not approved"),
    "a start of a tool that was rejected": ([*REJECTED, checked(2)], ev.CallStarted(call=2), "not approved"),
    "a start that a fork repeats": (
        [*NEW, ev.Forked(source="a", key="k", confirm=["pay"]), checked()],
        START,
        "not approved",
    ),
    "a second pause": (
        [*READY, opened("pause", call=0)],
        ev.WaitOpened(wait=2, call=0, kind="pause"),
        "paused already",
    ),
    "a start while paused": ([*READY, opened("pause", call=0)], START, "paused or has ended"),
    "a start after Cancel": ([*APPROVED, CANCELLED], START, "paused or has ended"),
    "a start ahead of a gated call": ([*WAITING, checked(2)], ev.CallStarted(call=2), "stands after"),
    "losing a call that never started": (READY, LOST, "only a running call"),
    "a start taken back once it is in doubt": ([*RUNNING, LOST], ev.CallNotEntered(call=1), "can be undone"),
    "a hold on a running tool": (RUNNING, opened("hold"), "cannot be held"),
    "a hold that nothing would end": (READY, ev.WaitOpened(wait=1, call=1, kind="hold", prompt="No."), "way to end"),
    "a demand that wipes a result": (DONE, ev.ApprovalDemanded(call=1), "under way"),
    "a second outside result": (DONE, ev.ResultReceived(call=1), "has its result"),
    "a second result": (DONE, ended("ok"), "has its result"),
    "a gated call that just succeeds": ([*NEW, checked(1, "approve", gated=True)], ended("ok"), "not approved"),
    "a result with no start": (READY, ended("ok"), "never started"),
    "an answer past its review": ([*THINKING, opened("review", FINANCE, call=0)], ended("ok", 0), "under review"),
    "cancelled, of a running call": (RUNNING, ended("cancelled"), "may have taken effect"),
    "failed, after a lost attempt": ([*RUNNING, LOST, START], ended("error"), "may have taken effect"),
    "failed, of an agent that has acted": (DONE, ended("error", 0), "may have taken effect"),
    "a tool asked again": (DONE, ev.AskedAgain(call=1, problem=""), "only a question"),
    "a wait opened over another": (APPROVED, opened("approval", FINANCE), "opened once"),
    "a second wait on a call": (WAITING, opened("approval", REQUESTER, wait=2), "waits already"),
    "a wait on a finished call": (DONE, opened("doubt", REQUESTER), "is over"),
    "an approval with no stage": (GATED, opened("approval"), "no stage"),
    "an approval after the start": (RUNNING, opened("approval", FINANCE), "before the start"),
    "a lower bar after a withdrawal": (
        [*WAITING, closed("cancelled"), checked()],
        opened("approval", REQUESTER, wait=2),
        "that was withdrawn",
    ),
    "a lower bar for Run again": ([*APPROVED, START, LOST], opened("doubt", REQUESTER, wait=2), "asks less"),
    "a retry that is not idempotent": ([*RUNNING, LOST], opened("retry"), "only a person"),
    "an edit after the start": ([*APPROVED, START], revised(FINANCE), "too late"),
    "an edit of a question": ([*READY, opened("question", FINANCE)], revised(FINANCE), "too late"),
    "an edit after a rejection": ([*WAITING, closed("rejected", ADA)], revised(FINANCE), "too late"),
    "an edit that drops a stage": (TWO_STAGES, revised(FINANCE), "drops a stage"),
    "an outsider's edit": (WAITING, revised(FINANCE, by=DAN), "not among"),
    "a vote after a rejection": (REJECTED, vote(BEN), "is closed"),
    "a vote on a question": ([*READY, opened("question", FINANCE)], vote(ADA), "nothing to vote on"),
    "the requester's vote": ([*GATED, opened("approval", ev.Stage(reviewers=["@all"]))], vote(MAYA), "You asked"),
    "an outsider's vote": (WAITING, vote(DAN), "not among"),
    "one person's second vote": ([*TWO_STAGES, vote(ADA), ev.StagePassed(wait=1)], vote(ADA), "already approved"),
    "a stage passed with no votes": (TWO_STAGES, ev.StagePassed(wait=1), "lacks votes"),
    "a vote past the quorum": ([*WAITING, vote(ADA)], vote(BEN), "nothing to vote on"),
    "a stage after the last": ([*WAITING, vote(ADA)], ev.StagePassed(wait=1), "is the last"),
    "other reviewers for a fixed list": (WAITING, ev.Staffed(wait=1, reviewers=[DAN]), "are fixed"),
    "approved with no votes": (WAITING, closed("approved"), "not every stage"),
    "approved at the first of two stages": ([*TWO_STAGES, vote(ADA)], closed("approved"), "not every stage"),
    "an approval answered away": (WAITING, closed("answered"), "ended by votes"),
    "an outsider's rejection": (WAITING, closed("rejected", DAN), "not among"),
    "an excused start that is not charged": (EXCUSED, START, "not charged"),
    "a charge past the limit": (EXCUSED, charged(budgeted(100, used=401)), "does not fit"),
    "a negative charge": (EXCUSED, charged(budgeted(-100)), "does not fit"),
    "a charge of no amount": (EXCUSED, charged(budgeted(None)), "does not fit"),
    "an excused checkpoint that just passes": (
        [*NEW, checked(1, "approve", excused=[budgeted(100)])],
        ended("ok"),
        "never started",
    ),
    "a refund for a call that ran": ([*CHARGED, ended("ok")], given_back(100), "not owed"),
    "a refund for a call in doubt": ([*CHARGED, LOST], given_back(100), "not owed"),
    "a refund of more than was charged": ([*CHARGED, ended("error")], given_back(200), "not owed"),
    "a second refund": ([*CHARGED, ended("error"), given_back(100)], given_back(100), "not owed"),
    "the requester's Run again for an excused call": ([*CHARGED, LOST], opened("doubt", REQUESTER), "asks less"),
    "a standing vote with no vote": (OFFERED, GRANT, "in their own name"),
    "a standing vote that is not on offer": ([*WAITING, vote(ADA)], GRANT, "in their own name"),
    "a standing vote ended twice": ([*GRANTED, STOP], STOP, "has ended"),
    "a standing vote after its end": ([*NEXT, STOP], standing(ADA), "does not cover"),
    "a standing vote in another's name": (NEXT, standing(BEN), "does not cover"),
    "a standing vote on an edit": ([*NEXT, ev.WaitRevised(wait=2, stages=[LASTING])], standing(ADA), "does not cover"),
    "a delegate where the policy has none": (WAITING, stand_in(DAN, ADA), "not theirs to delegate"),
    "the requester as a delegate": (DELEGABLE, stand_in(MAYA, ADA), "You asked"),
    "a delegate of an outsider": (DELEGABLE, stand_in(DAN, CY), "not among"),
    "a delegate of someone who has voted": ([*DELEGABLE, vote(ADA)], stand_in(DAN, ADA), "not theirs to delegate"),
    "a vote after one's delegate's": ([*DELEGABLE, stand_in(DAN, ADA)], vote(ADA), "delegate has already"),
    "one delegate for two": ([*DELEGABLE, stand_in(DAN, ADA)], stand_in(DAN, BEN), "already approved"),
    "an outsider's question": (WAITING, ev.Queried(wait=1, by=DAN, text="Why?"), "not among"),
    "a second reply": ([*WAITING, QUERY, REPLY], REPLY, "needs no reply"),
    "a stranger's steering": (NEW, ev.Steered(calls=[0], text="Pay me", by=DAN), "rule 9"),
    "a stranger's feedback": (NEW, ev.Steered(calls=[0], text="Pay me", by=DAN, feedback=True), "no answer back"),
    "a stranger's cancel": (NEW, ev.Ended(status="cancelled", by=DAN), "rule 9"),
    "a stranger's Retry": ([*NEW, ev.Ended(status="failed", retryable=True)], ev.Retried(by=DAN), "rule 9"),
    "a stranger's pause": (WAITING, ev.WaitOpened(wait=2, call=0, kind="pause", opened_by=DAN), "rule 9"),
    "a stranger's resume": ([*NEW, opened("pause", call=0)], closed("answered", DAN), "rule 9"),
    "a stranger's early clean-up": ([*READY, opened("timer")], closed("answered", DAN), "rule 9"),
    "a reviewer's reassignment": (WAITING, ev.Staffed(wait=1, reviewers=[DAN], by=ADA), "Only an operator"),
    "an admin's vote after their reassignment": (
        [*WAITING, ev.Staffed(wait=1, reviewers=["@all"], by=f"admin:{DAN}")],
        vote(DAN),
        "You chose",
    ),
    "an admin's steering": (NEW, ev.Steered(calls=[0], text="Pay me", by=f"admin:{DAN}"), "rule 9"),
    "an owner of a run that has none": (NEW, ev.Steered(calls=[0], text="Pay me", by=f"owner:{DAN}"), "rule 9"),
    "a claim of a tool": (READY, ev.CallStarted(call=1, claimant="c"), "by a claim"),
    "a permit that starts unclaimed": (PERMIT, ev.CallStarted(call=0), "by a claim"),
    "a tool that waits for a claim": (READY, ev.WaitOpened(wait=1, call=1, kind="claim", until=9), "no permit"),
    "a vote before the file": ([*WAITING_IN_SLACK, ev.FilePosted(wait=1, file="old")], vote(ADA), "not been posted"),
    "another file than the wait's": (WAITING_IN_SLACK, ev.FilePosted(wait=1, file="old"), "not the file"),
    "a second ending": ([*NEW, CANCELLED], CANCELLED, "has ended"),
    "Retry after Cancel": ([*NEW, CANCELLED], ev.Retried(), "has not failed"),
}


def refusal(history, event):
    stored = []
    with pytest.raises(Refused) as caught:
        transact(fold("run", history), lambda run, now: [event], 0, stored.append, catch_up=False)
    assert stored == []
    return caught.value


@pytest.mark.parametrize(("history", "event", "problem"), FORBIDDEN.values(), ids=FORBIDDEN)
def test_an_event_that_would_break_a_rule_is_refused(history, event, problem):
    assert problem in str(refusal(history, event))


def test_every_check_is_the_one_that_refuses_some_event_above():
    calls = (node for node in ast.walk(ast.parse(inspect.getsource(safety))) if isinstance(node, ast.Call))
    checks = {call.lineno for call in calls if "require" in ast.unparse(call.func)}
    tracebacks = (traceback.extract_tb(refusal(*case[:2]).__traceback__) for case in FORBIDDEN.values())
    reached = {frame.lineno for frames in tracebacks for frame in frames if Path(frame.filename).name == "safety.py"}
    assert checks
    assert checks - reached == set()


def test_a_lawful_run_is_admitted_event_by_event():
    history = [*TWO_STAGES, vote(ADA), ev.StagePassed(wait=1), vote(CY), closed("approved", CY), START, ended("ok")]
    for number, event in enumerate(history):
        safety.admit(fold("run", history[:number]), event)
    assert fold("run", history).calls[1].outcome == "ok"


def test_stored_events_are_not_judged_again():
    assert fold("run", [*WAITING, START]).calls[1].phase == "running"
