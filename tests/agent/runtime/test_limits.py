"""Each limit ends in a message that names it."""

import asyncio
import gc
from datetime import timedelta

import pytest
from harness import play
from in_memory import only, restored, results, resumed
from signoff.agent import Agent, Context, Pending, Refused, tool, workflow
from signoff.agent.core import limits
from signoff.agent.runtime.workflows import watchdog
from signoff.sandbox import Call


def nested(depth):
    return [nested(depth - 1)] if depth else 0


async def test_an_agent_that_calls_itself_stops_at_the_greatest_depth(model):
    agent = Agent("echo")
    agent.tools.append(agent)
    model.script = play(Call("echo", request="Again"))
    run = await agent.run("Go")
    assert (run.status, list(agent.family())) == ("done", [agent])
    assert run.output.count("Results:") == limits.DEPTH
    assert run.told == ["Agents and workflows may be nested 16 deep, and echo is deeper."]


async def test_an_agent_that_never_finishes_stops_and_can_be_given_more_turns(model, make, ran):
    agent = Agent("shop", tools=[make("look")], max_turns=3)
    model.script = play(*[Call("look")] * 4)
    run = await agent.run("Go")
    assert (run.error, len(ran)) == ("The agent shop used its 3 turns without finishing.", 3)
    assert ((await resumed(agent, run)).status, len(ran)) == ("done", 4)


@pytest.mark.parametrize(("count", "runs"), [(64, 64), (65, 0)])
async def test_a_turn_with_too_many_calls_runs_none(model, make, ran, count, runs):
    model.script = play([Call("look")] * count)
    await Agent("shop", tools=[make("look")]).run("Go")
    assert len(ran) == runs
    assert runs or set(results(model)) == {"Error: Not run: one turn may have 64 calls, and this had 65."}


@pytest.mark.parametrize(
    ("result", "problem"),
    [("x" * 256_001, "256,001 characters, over 256,000"), (nested(250), "nested more than 64")],
    ids=range(2),
)
async def test_a_result_past_the_limits_is_cut_for_a_model_and_an_error_for_a_workflow(model, result, problem):
    @tool
    def dump():
        return result

    @workflow
    async def flow(ctx: Context):
        await ctx.step(dump)

    model.script = play(Call("dump"))
    assert restored(await Agent("shop", tools=[dump]).run("Go")).status == "done"
    assert problem in results(model)[0]
    assert problem in restored(await flow.run()).error


async def test_an_outside_result_past_the_limits_is_refused_and_the_wait_stays_open():
    @workflow
    async def flow(ctx: Context):
        await ctx.step(lambda: Pending("filed"))

    run = await flow.run()
    for result, problem in [("x" * 256_001, "256,000"), (nested(65), "64 deep")]:
        with pytest.raises(Refused, match=problem):
            run.complete(only(run).call_id, result)
    run.complete(only(run).call_id, nested(64))
    assert (await resumed(flow, run)).status == "done"


async def test_a_workflow_that_never_ends_stops(make, ran, monkeypatch):
    look = make("look")

    @workflow
    async def flow(ctx: Context):
        while True:
            await ctx.step(look)

    monkeypatch.setattr(limits, "WORKFLOW_STEPS", 20)
    assert ((await flow.run()).error, len(ran)) == ("The workflow flow reached its limit of 20 steps.", 20)


@pytest.mark.parametrize(
    ("text", "history", "problem"),
    [(" \n", (), "empty"), ("x" * 200_001, (), "limit is 200,000"), ("Go", ["my role"], 'needs a "role"')],
    ids=range(3),
)
async def test_a_bad_request_is_refused_before_any_model_call(model, text, history, problem):
    with pytest.raises(Refused, match=problem):
        await Agent("shop").run(text, history=history)
    assert model.requests == []


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("use", ["step", "approve", "ask", "sleep"])
async def test_a_workflow_that_swallows_its_suspension_in_a_loop_fails_and_says_why(make, ran, use):
    argument = {"step": make("pay"), "sleep": timedelta(days=1)}.get(use, "Go on?")

    @workflow
    async def stubborn(ctx: Context):
        while True:
            try:
                return await getattr(ctx, use)(argument)
            except BaseException:
                continue

    run = await stubborn.run()
    # Python complains when it collects a coroutine that will not end. Let that happen here, not in a later test.
    await asyncio.sleep(watchdog.UNWIND_SECONDS + 0.01)
    gc.collect()
    assert (run.status, "A bare `except:`" in run.error, ran) == ("failed", True, [])
