"""No way of calling a gated tool inside a run goes round its policy by accident."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ADA, BEN, CY, MAYA, play
from in_memory import approved, only, rejected, results
from signoff.agent import Agent, Approval, Context, Rejected, tool, workflow
from signoff.sandbox import Call


@pytest.fixture
def refund(make):
    return make("refund", reviewers=[ADA, BEN], when=lambda amount: amount > 50)


def test_outside_a_run_it_is_a_plain_function(refund):
    assert refund(9000) == "refund 9000 done"


@pytest.mark.parametrize("amount", [9000, 1])
async def test_a_workflows_body_cannot_call_it(refund, ran, amount):
    @workflow
    async def flow(ctx: Context):
        refund(amount)

    run = await flow.run()
    assert (run.status, "ctx.step(refund" in run.error, ran) == ("failed", True, [])


async def test_nor_can_a_task_or_thread_that_it_starts(refund, ran):
    @workflow
    async def flow(ctx: Context):
        await asyncio.create_task(asyncio.to_thread(refund, 9000))

    assert ((await flow.run()).status, ran) == ("failed", [])


async def test_nor_can_it_call_a_gated_workflow(make, ran):
    @workflow(approval=True)
    async def inner(ctx: Context):
        await ctx.step(make("pay"))

    @workflow
    async def flow(ctx: Context):
        await inner(ctx)

    assert ((await flow.run()).status, ran) == ("failed", [])


async def test_nor_can_a_callback(model, refund, ran):
    @tool(approval=True, preview=lambda: refund(9000))
    def close(): ...

    model.script = play(Call("close"))
    await Agent("shop", tools=[close]).run("Close")
    assert ("ctx.step" in results(model)[0], ran) == (True, [])


@pytest.mark.parametrize(("amount", "effects"), [(9000, []), (5, ["refund 5"])])
async def test_an_ungated_tool_can_only_where_no_stage_applies(model, refund, ran, amount, effects):
    @tool
    def close():
        return refund(amount=amount)

    model.script = play(Call("close"))
    await Agent("shop", tools=[close]).run("Close")
    assert (ran, "ctx.step" in results(model)[0]) == (effects, not effects)


@pytest.mark.parametrize(("reviewer", "effects"), [(ADA, ["refund 9000"]), (CY, [])])
async def test_a_step_can_if_its_votes_pass_the_inner_policy(refund, ran, reviewer, effects):
    def settle():
        refund(9000)

    @workflow
    async def flow(ctx: Context):
        await ctx.approve("Settle?", Approval(reviewers=[reviewer]))
        await ctx.step(settle)

    await approved(flow, await flow.run(), reviewer)
    assert ran == effects


async def test_a_stage_that_cannot_be_judged_on_the_spot_applies(make, ran):
    async def never(amount):
        return False

    refund = make("refund", reviewers=[ADA], when=never)

    def settle():
        refund(1)

    @workflow
    async def flow(ctx: Context):
        await ctx.step(settle)

    assert ((await flow.run()).status, ran) == ("failed", [])


async def test_function_is_the_deliberate_way_round(refund, ran):
    def settle():
        refund.function(9000)

    @workflow
    async def flow(ctx: Context):
        await ctx.step(settle)

    assert ((await flow.run()).status, ran) == ("done", ["refund 9000"])


async def test_a_rejected_checkpoint_cannot_be_split_into_small_ones(model, make, ran):
    @workflow
    async def pay(ctx: Context, amount: int):
        try:
            await ctx.approve(f"Pay {amount}?", Approval(reviewers=[ADA], when=lambda amount: amount > 50))
        except Rejected:
            return "refused"
        return await ctx.step(make("transfer"), amount=amount)

    agent = Agent("shop", tools=[pay])
    model.script = play(Call("pay", amount=120), Call("pay", amount=40))
    run = await rejected(agent, await agent.run("Pay", MAYA), ADA)
    assert (only(run).prompt, only(run).reviewers, ran) == ("Pay 40?", [ADA], [])


def through_a_pool(refund):
    with ThreadPoolExecutor() as pool:
        list(pool.map(refund, [9000]))


def through_the_executor(refund):
    async def call():
        await asyncio.get_running_loop().run_in_executor(None, refund, 9000)

    asyncio.run(call())


def through_a_thread(refund):
    raised = []

    def call():
        try:
            refund(9000)
        except ValueError as error:
            raised.append(error)

    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    raise raised[0]


@pytest.mark.parametrize("way", [through_a_pool, through_the_executor, through_a_thread])
async def test_a_thread_without_the_context_cannot_call_it_during_a_run(model, refund, ran, way):
    @tool
    def close():
        way(refund)

    model.script = play(Call("close"))
    await Agent("shop", tools=[close]).run("Close")
    assert (ran, "refund.function(...)" in results(model)[0]) == ([], True)
    assert refund(9000) == "refund 9000 done"


async def test_a_pool_may_call_the_function_on_purpose(model, refund, ran):
    @tool
    def close():
        through_a_pool(refund.function)

    model.script = play(Call("close"))
    await Agent("shop", tools=[close]).run("Close")
    assert ran == ["refund 9000"]


async def test_a_task_that_outlives_an_approved_step_loses_its_votes(refund, ran):
    later, tasks = asyncio.Event(), []

    async def in_the_background():
        await later.wait()
        refund(9000)

    async def settle():
        tasks.append(asyncio.create_task(in_the_background()))

    @workflow
    async def flow(ctx: Context):
        await ctx.approve("Settle?", Approval(reviewers=[ADA]))
        await ctx.step(settle)

    await approved(flow, await flow.run(), ADA)
    later.set()
    with pytest.raises(ValueError, match="has a policy"):
        await tasks[0]
    assert ran == []


async def test_nothing_can_call_it_while_the_bot_serves(world, refund, ran):
    await world.serve(Agent("shop", tools=[refund]))
    with pytest.raises(ValueError, match="does not know its run"):
        refund(9000)
    assert ran == []


POOLS = """
import asyncio, multiprocessing
from concurrent.futures import ProcessPoolExecutor
from signoff.agent import Approval, Context, tool, workflow

@tool(approval=Approval(reviewers=["UADA"], when=lambda amount: amount > 50))
def refund(amount: int):
    return "paid"

def one(amount):
    return refund(amount)

def settle(method: str):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return type(pool.submit(one, 1).exception()).__name__

@workflow
async def flow(ctx: Context):
    return [await ctx.step(settle, method=method) for method in ("fork", "spawn")]

if __name__ == "__main__":
    print(*asyncio.run(flow.run()).output, settle("fork"))
"""


def test_a_process_pool_cannot_call_it_during_a_run(tmp_path):
    (script := tmp_path / "pools.py").write_text(POOLS)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60, check=False)
    assert done.stdout.split() == ["DefinitionError", "DefinitionError", "NoneType"], done.stderr
