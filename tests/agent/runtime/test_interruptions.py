"""What workflows, people and clean-ups make of work that is cut short, or whose result comes late."""

import asyncio
from datetime import timedelta

import pytest
from harness import ADA, MAYA
from in_memory import answered, approved, only, rejected, resumed
from signoff.agent import Approval, Context, Continuation, OutcomeUnknown, Pending, Person, ToolError, tool, workflow
from signoff.agent.core import decisions
from signoff.agent.library.in_process import MemoryJournal
from signoff.agent.runtime.driver import Driver
from signoff.agent.runtime.host import Host

HOUR = timedelta(hours=1)


async def test_a_workflow_that_is_cancelled_after_an_effect_is_no_tool_error(make):
    pay = make("pay")

    @workflow
    async def inner(ctx: Context):
        await ctx.step(pay)
        await ctx.approve("Go on?")

    @workflow
    async def outer(ctx: Context):
        try:
            await ctx.step(inner)
        except ToolError:
            await ctx.tell("Nothing was paid.")
        except OutcomeUnknown:
            await ctx.tell("It may have paid.")

    run = await outer.run()
    run.cancel()
    assert (await resumed(outer, run)).told == ["It may have paid."]


@pytest.mark.parametrize("what", ["tell", "defer"])
async def test_a_workflow_cannot_catch_a_failure_of_the_store(make, ran, what):
    card, bank, revoke = make("card"), make("bank"), make("revoke")

    class Unavailable(Exception):
        pass

    class Failing(MemoryJournal):
        failures = (Unavailable,)

        async def commit_fact(self, decide):
            raise Unavailable

    @workflow
    async def flow(ctx: Context):
        try:
            await (ctx.tell("Paying") if what == "tell" else ctx.defer(revoke, after=HOUR))
            await ctx.step(card)
        except Exception:
            await ctx.step(bank)

    run = Continuation.begin(flow.asked({}, Person(MAYA)))
    with pytest.raises(Unavailable):
        await Driver(Host({"flow": flow}, None), Failing(run)).drive()
    assert ((await resumed(flow, run)).status, ran) == ("done", ["card 1"])


async def test_a_clean_up_that_was_given_up_on_is_not_said_to_have_failed():
    @tool
    async def revoke():
        raise asyncio.CancelledError

    @workflow
    async def flow(ctx: Context):
        await ctx.defer(revoke, after=timedelta(0))

    run = await rejected(flow, await flow.run())
    assert run.told == ["The clean-up revoke may or may not have taken effect. Nobody knows, so check it by hand."]


async def test_a_tool_is_cleaned_up_again_if_its_result_comes_after_its_clean_up(make, ran, clock):
    revoke = make("revoke")

    @tool
    async def grant(ctx: Context):
        await ctx.defer(revoke, after=HOUR)
        return Pending("Asked the directory")

    @workflow
    async def flow(ctx: Context):
        await ctx.step(grant)

    run = await flow.run()
    clock.advance(hours=2)
    run = await resumed(flow, run)
    assert only(run, "result")
    ran.append("granted")
    assert ((await answered(flow, run, "Granted")).status, ran) == ("done", ["revoke 1", "granted", "revoke 1"])


async def test_a_grant_that_ends_after_its_run_has_failed_is_revoked_without_retry(make, ran):
    revoke = make("revoke")

    async def grant():
        return Pending("Asked the directory")

    @workflow
    async def flow(ctx: Context):
        await ctx.step(grant)
        await ctx.defer(revoke, after=HOUR)

    run = await flow.run()
    run.apply(lambda run, now: decisions.fail(run, "Another branch has failed."))
    run.answer(only(run, "result").id, "Granted")
    await Driver(Host({"flow": flow}, None), MemoryJournal(run)).drive()
    assert (run.status, ran) == ("failed", ["revoke 1"])


async def test_a_late_result_counts_while_a_second_attempt_awaits_a_stricter_approval():
    def served(approval):
        @tool(approval=approval)
        async def pay():
            raise TimeoutError

        @workflow
        async def flow(ctx: Context):
            return await ctx.step(pay)

        return flow

    before, after = served(True), served(Approval(reviewers=[ADA]))
    run = await approved(after, await approved(before, await before.run()))
    run.complete(only(run, "approval").call_id, "Paid")
    assert (run.waits, (await resumed(after, run)).output) == ([], "Paid")


async def test_a_workflow_that_swallows_the_stop_of_its_worker_says_nothing_more():
    entered, left = asyncio.Event(), asyncio.Event()

    @workflow
    async def flow(ctx: Context):
        try:
            entered.set()
            await asyncio.Event().wait()
        except BaseException:
            await ctx.tell("That failed.")
        finally:
            left.set()

    run = Continuation.begin(flow.asked({}, Person(MAYA)))
    worker = asyncio.create_task(flow.resume(run))
    await entered.wait()
    worker.cancel()
    await left.wait()
    assert run.told == []
