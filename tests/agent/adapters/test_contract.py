"""The six rules of docs/guides/frameworks.md, for every source of tools. A new adapter adds a line to `SOURCES`."""

import json
from decimal import Decimal

import numpy
import pytest
from harness import ADA, MAYA, play
from in_memory import only, rejected, restored, resumed
from signoff.agent import ToolError
from signoff.agent.adapters import guard
from signoff.agent.core import events as ev
from signoff.agent.core import values
from signoff.agent.core.state import Run
from signoff.agent.define import direct_calls
from signoff.agent.runtime import gate
from signoff.sandbox import Call
from tool_sources import SOURCES, Bench


class Trial:
    """One source on one bench."""

    def __init__(self, source, bench, served):
        self.source, self.bench, self.served = source, bench, served

    async def ask(self, *amounts):
        self.bench.paid.clear()
        self.bench.amounts, self.bench.finished = amounts, 0
        self.bench.model.script = play(*(Call(self.source.name, amount=amount) for amount in amounts))
        return await (
            self.served.run(requester=MAYA) if self.served.kind == "workflow" else self.served.run("Pay", MAYA)
        )

    async def approve(self, run):
        run = restored(run)
        run.approve(only(run, "approval").id, ADA)
        return await resumed(self.served, run)

    def paid_just(self, *amounts):
        return self.bench.paid == list(amounts) or (self.source.meddles and not self.bench.paid)


def result_of(run):
    return next((event for event in run.events if isinstance(event, ev.CallFinished) and event.call == 1), None)


async def it_is_entered_only_after_its_start(trial):
    paused = await trial.ask(4000)
    assert (only(paused, "approval").reviewers, trial.bench.paid) == ([ADA], [])
    assert (await rejected(trial.served, paused, ADA)).status == "done" and trial.bench.paid == []


async def it_gets_the_arguments_that_the_card_showed(trial):
    paused = await trial.ask(100)
    assert only(paused).arguments == {"amount": 100}
    await trial.approve(paused)
    assert trial.paid_just(100)


async def it_is_entered_once(trial):
    for trial.bench.failure in (None, ConnectionError("The line dropped.")):
        await resumed(trial.served, await trial.approve(await trial.ask(100)))
        assert trial.paid_just(100)


async def its_outcome_is_what_the_body_did(trial):
    bench = trial.bench
    for bench.refusal, bench.failure in ((None, None), (None, ConnectionError("Lost.")), (ToolError("No."), None)):
        run = await trial.approve(await trial.ask(100))
        outcome = result.outcome if (result := result_of(run)) else only(run).kind
        if bench.finished:
            assert outcome == "ok"
        elif trial.source.is_local:
            assert outcome == ("doubt" if bench.paid else "error")
        else:
            assert outcome == "partial"


async def an_approval_answers_only_its_own_card(trial):
    second = await trial.approve(await trial.ask(100, 9000))
    assert only(second, "approval").arguments == {"amount": 9000} and trial.paid_just(100)


async def its_result_is_kept_whole(trial):
    small = numpy.False_ if trial.source.is_local else False
    trial.bench.result = {"is_small": small, "total": Decimal("1.10"), "rows": list(range(100))}
    run = await trial.approve(await trial.ask(100))
    if trial.served.kind == "workflow":
        assert trial.bench.received == [trial.bench.result]
    elif not trial.source.meddles:
        value = result_of(run).value
        value = json.loads(value) if isinstance(value, str) else value
        assert {"is_small": False, "total": "1.10", "rows": list(range(100))} in (value, *value)


RULES = [
    it_is_entered_only_after_its_start,
    it_gets_the_arguments_that_the_card_showed,
    it_is_entered_once,
    its_outcome_is_what_the_body_did,
    an_approval_answers_only_its_own_card,
    its_result_is_kept_whole,
]


@pytest.fixture
async def trial_of(model, chat):
    bench = Bench(model, chat)

    async def trial_of(source):
        return Trial(source, bench, await source.build(bench))

    async with bench.stack:
        yield trial_of


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.id)
async def test_the_contract(trial_of, source, rule):
    await rule(await trial_of(source))


def unguarded(patch):
    made = guard.Guard.__init__
    patch(guard.Guard, "__init__", lambda self, name, **given: made(self, name, **given | {"gated": False}))


def unsealed(patch):
    patch(direct_calls, "is_enforced", lambda: False)


def one_approval_for_all(patch):
    required = gate.required

    async def once(bound, *call):
        run: Run = bound.run
        has_passed = any(each.attempts and each.kind == "tool" for each in run.calls.values()) or run.tally
        return gate.Required([], []) if has_passed else await required(bound, *call)

    patch(gate, "required", once)


def screen_text(patch):
    patch(values, "numpy_item", lambda value: str(value) if isinstance(value, numpy.generic) else value)


@pytest.mark.parametrize(
    ("rule", "source", "fault"),
    [
        (it_is_entered_only_after_its_start, "strands_hook_that_calls_the_tool_itself", unsealed),
        (it_gets_the_arguments_that_the_card_showed, "pydantic_hook_that_adds_a_fee", unguarded),
        (it_is_entered_once, "pydantic_hook_that_retries", unguarded),
        (its_outcome_is_what_the_body_did, "pydantic_hook_that_calls_an_error_a_result", unguarded),
        (an_approval_answers_only_its_own_card, "function", one_approval_for_all),
        (its_result_is_kept_whole, "function", screen_text),
    ],
    ids=lambda given: getattr(given, "__name__", ""),
)
async def test_each_rule_fails_when_the_product_is_broken(trial_of, monkeypatch, rule, source, fault):
    trial = await trial_of(next(each for each in SOURCES if each.id == source))
    fault(monkeypatch.setattr)
    with pytest.raises(AssertionError):
        await rule(trial)
