"""What a turn stores of its tokens, and `Agent(spend=)`, in the library."""

import asyncio
import os
from datetime import timedelta
from decimal import Decimal

import pytest
from harness import MAYA, play
from in_memory import only, resumed, until
from model_replies import error, in_turn
from signoff.agent import Agent, Approval, Budget, Continuation, Person, tool
from signoff.agent.core import decisions
from signoff.agent.core import events as ev
from signoff.agent.core.errors import DefinitionError
from signoff.agent.define.agents import verify_spend
from signoff.agent.testing import Call as Scripted
from signoff.agent.testing import scripted
from signoff.sandbox import Call, Hang, Raw

USED = {"prompt_tokens": 70, "completion_tokens": 30}


@tool
def look(size: int = 1) -> str:
    return "x" * size


def reply(text="Done.", usage=USED):
    return Raw({"choices": [{"message": {"content": text}}], "usage": usage})


def uses(run):
    return [event.use for event in run.events if isinstance(event, ev.ModelReplied | ev.TurnLost)]


def turns(limit, **options):
    """A budget of which each turn takes one."""
    return Budget("turns", limit, **{"of": lambda: 1} | options)


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_turn_stores_its_agent_model_and_tokens(model, api):
    os.environ["SIGNOFF_MODEL_API"] = api
    model.script = in_turn(Call("inner", request="Go"))
    run = await Agent("outer", model="big", tools=[Agent("inner", model="small")]).run("Go")
    assert [(use.agent, use.model) for use in uses(run)] == [("outer", "big"), ("inner", "small"), ("outer", "big")]
    assert all(use.input_tokens > 0 < use.output_tokens and not use.estimated for use in uses(run))
    assert run.head.tokens == sum(use.input_tokens + use.output_tokens for use in uses(run))


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({**USED, "total_tokens": 150}, (70, 80)),
        ({"prompt_tokens": "70", "completion_tokens": 30.0}, (70, 30)),
        ({"completion_tokens": 30, "total_tokens": 100}, (70, 30)),
    ],
)
async def test_counts_are_read_as_servers_write_them(model, usage, counted):
    model.script = in_turn(reply(usage=usage))
    (use,) = uses(await Agent("a").run("Go"))
    assert (use.input_tokens, use.output_tokens, use.estimated) == (*counted, False)


@pytest.mark.parametrize(
    "usage", [None, "n/a", dict.fromkeys(USED, 0), dict.fromkeys(USED, -5), dict.fromkeys(USED, 10**30)]
)
async def test_a_reply_with_no_usage_is_estimated_and_charged(model, usage):
    model.script = in_turn(reply("y" * 300, usage))
    (use,) = uses(await Agent("a", instructions="x" * 3000, spend=Budget("tokens", 10**6)).run("Go"))
    assert use.estimated and 1000 < use.input_tokens < 1200 and use.output_tokens == 100
    assert use.charges[0].amount == use.input_tokens + 100


async def test_repeats_count_with_their_turn_or_else_by_themselves(model):
    model.script = in_turn(reply(""), reply())
    assert [use.input_tokens for use in uses(await Agent("a").run("Go"))] == [140]
    model.script = in_turn(reply(""), Raw({"error": {"code": "invalid_api_key"}, "usage": USED}))
    agent = Agent("a", spend=Budget("tokens", 150))
    run = await agent.run("Go")
    assert (run.status, run.head.tokens, run.head.turns) == ("failed", 200, 0)
    assert "used up" in only(await resumed(agent, run), "hold").prompt


async def test_a_summary_counts_with_its_turn(model):
    too_long = error(400, message="This model's maximum context length is 2000 tokens.")
    model.script = in_turn(too_long, reply("A summary."), reply())
    history = [{"role": role, "content": "word " * 300} for role in ["user", "assistant"] * 10]
    run = await Agent("a").run("Go", history=history)
    assert "Summarize" in model.requests[1].request and [use.output_tokens for use in uses(run)] == [60]


async def test_a_request_that_is_refused_costs_nothing(model):
    model.script = in_turn(error(401))
    assert uses(await Agent("a").run("Go")) == []


async def test_a_request_that_is_in_flight_at_a_cancel_is_estimated(model):
    model.script = lambda turn: Hang()
    run = Continuation.begin(decisions.ask("a", "Go", Person(MAYA)))
    driving = asyncio.create_task(Agent("a", model="big", spend=turns(5)).resume(run))
    await until(lambda: model.requests)
    run.cancel()
    (use,) = uses(await driving)
    assert (run.status, use.model, use.estimated, use.charges[0].amount) == ("cancelled", "big", True, 1)


async def test_a_run_holds_until_there_is_room_and_says_when(model, clock):
    model.script = play(*[Call("look")] * 3)
    agent = Agent("a", tools=[look], spend=turns(2, window=timedelta(hours=1)))
    run = await agent.run("Go")
    hold, stored = only(run, "hold"), len(run.events)
    assert hold.prompt == "The spending budget 'turns' of a is used up. This goes on when there is room."
    assert len(model.requests) == 2 and hold.until == pytest.approx(clock.now() + 3600, abs=20)
    clock.advance(minutes=30)
    run = await resumed(agent, run)
    assert len(run.events) == stored
    clock.advance(minutes=31)
    assert (await resumed(agent, run)).status == "done"


async def test_a_deploy_that_raises_the_limit_ends_the_hold(model):
    run = await Agent("a", spend=turns(0)).run("Go")
    assert only(run, "hold").until is None and not model.requests
    assert (await resumed(Agent("a", spend=turns(1)), run)).status == "done"


@pytest.mark.parametrize("own", [None, turns(2)])
async def test_it_caps_the_agents_beneath_and_charges_a_shared_budget_once(model, own):
    model.script = in_turn(Call("inner", request="Go"), Call("look"))
    run = await Agent("outer", tools=[Agent("inner", tools=[look], spend=own)], spend=turns(2)).run("Go")
    assert only(run, "hold").path == ["outer", "inner"]
    assert [len(use.charges) for use in uses(run)] == [1, 1]


async def test_of_takes_the_model_and_the_tokens(model):
    model.script, prices = in_turn(reply()), {"big": Decimal("0.01")}
    budget = Budget(
        "usd", 5, of=lambda model, input_tokens, output_tokens: prices[model] * (input_tokens + 5 * output_tokens)
    )
    assert uses(await Agent("a", model="big", spend=budget).run("Go"))[0].charges[0].amount == Decimal("2.2")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"of": lambda model: {}[model]}, "`of` of the spending budget 'turns' raises KeyError."),
        ({"of": lambda: float("nan")}, "gives no number"),
        ({"of": lambda: -1}, "gives no number"),
        ({"per": lambda: 1 / 0}, "`per` of the spending budget 'turns' raises ZeroDivisionError."),
        ({"per": lambda: None}, "gives no text"),
    ],
)
async def test_a_broken_callback_holds_the_run_before_anything_is_paid(model, options, words):
    assert words in only(await Agent("a", spend=turns(9, **options)).run("Go"), "hold").prompt
    assert not model.requests


async def test_a_paid_turn_that_cannot_be_priced_takes_the_whole_budget(model, caplog):
    model.script = play(Call("look"))
    budget = turns(9, of=lambda output_tokens: 1 if output_tokens == 1000 else None)
    run = await Agent("a", tools=[look], spend=budget).run("Go")
    assert "used up" in only(run, "hold").prompt and "has taken all of it" in caplog.text


async def test_a_tools_budget_of_the_same_name_is_counted_apart():
    @tool(approval=Approval(budget=turns(2)))
    def pay() -> str:
        return "paid"

    with scripted(Scripted("pay"), Scripted("pay"), "Done."):
        assert (await Agent("a", tools=[pay], spend=turns(3)).run("Go")).status == "done"


@pytest.mark.parametrize(
    ("spend", "words"),
    [(5, "must be a Budget"), (turns(1, of=lambda amount: 1), "'amount'"), (turns(1, per=lambda model: 1), "'model'")],
)
def test_a_wrong_spend_is_refused_where_it_is_defined(spend, words):
    with pytest.raises(DefinitionError, match=words):
        Agent("a", spend=spend)


def test_agents_that_share_a_budget_must_agree_on_its_size():
    with pytest.raises(DefinitionError, match="a and b give the budget 'turns' different limits"):
        verify_spend([Agent("a", spend=turns(1)), Agent("b", spend=turns(2))])
