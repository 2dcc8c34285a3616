"""Clean-ups as people in Slack see them, and end them early."""

from datetime import timedelta
from functools import partial

import pytest
from harness import ADA, APPROVALS, BEN, GENERAL, MAYA, OPS, play
from signoff.agent import Agent, Approval, Context, ToolError, tool, workflow
from signoff.sandbox import Call


@pytest.fixture
async def granted(world):
    """A run that is done, and has a revoke to come in two hours. `world.fault` is what the revoke raises."""
    world.revoked, world.fault = [], None

    @tool
    def revoke(database: str) -> None:
        if world.fault:
            raise world.fault
        world.revoked.append(database)

    @tool(approval=Approval(reviewers=["@finance"]))
    async def grant(ctx: Context, database: str) -> str:
        await ctx.defer(revoke, after=timedelta(hours=2), database=database)
        return "granted"

    world.model.script = play(Call("grant", database="prod"))
    await world.serve(Agent("access", tools=[grant]), ops_channel=OPS, approvals_channel=APPROVALS)
    await world.ask()
    await world.slack.click(ADA, await world.card(), "Approve")
    await world.saying("Results: granted")
    await world.until(lambda: len(world.cards("Clean up now")) == 2)
    return world


async def trail(world):
    await world.settled()
    return [(r["event"], r.get("by"), r.get("outcome")) for r in await world.audit() if r.get("cleanup")]


async def test_a_clean_up_that_runs_when_due_is_told_in_the_thread_and_audited(granted):
    await granted.later(hours=2)
    told = await granted.saying("As planned, the clean-up revoke (prod) has run.", GENERAL)
    assert "prod" in told.shown and granted.revoked == ["prod"]
    assert await trail(granted) == [("started", None, None), ("finished", None, "ok")]
    await granted.until(lambda: not granted.cards("Clean up now"))
    assert not granted.slack.messages(OPS)


@pytest.mark.parametrize(("person", "name", "channel"), [(MAYA, "Maya", GENERAL), (ADA, "Ada", APPROVALS)])
async def test_the_requester_and_an_approver_can_run_it_early(granted, person, name, channel):
    await granted.fill(person, await granted.card("Clean up now", channel=channel), "Clean up now")
    await granted.saying(f"the clean-up revoke (prod) has run. @{name} asked for it early.", GENERAL)
    assert (await trail(granted))[0] == ("brought_forward", person, None)
    await granted.later(hours=3)
    await granted.settled()
    assert granted.revoked == ["prod"] and [run.ending for run in await granted.runs()] == ["done"]


async def test_a_reviewer_who_did_not_approve_cannot(granted):
    await granted.slack.click(BEN, await granted.card("Clean up now", channel=APPROVALS), "Clean up now")
    await granted.whisper(BEN, "and those who approved it")
    assert await trail(granted) == [] and granted.revoked == []


async def test_a_clean_up_that_fails_is_told_to_the_requester_and_the_operators(granted):
    granted.fault = ToolError("the database is read-only")
    await granted.later(hours=2)
    for channel in (GENERAL, OPS):
        assert "read-only" in (await granted.saying("the clean-up revoke (prod) failed.", channel)).shown
    assert (await trail(granted))[-1] == ("finished", None, "error")


async def test_a_clean_up_that_times_out_may_have_taken_effect(granted):
    granted.fault = TimeoutError()
    await granted.later(hours=2)
    for channel in (GENERAL, OPS):
        await granted.saying("the clean-up revoke (prod) failed, and may have taken effect", channel)
    assert (await trail(granted))[-1] == ("finished", None, "partial")


async def test_a_clean_up_that_a_deploy_made_ambiguous_is_told_and_not_guessed(world):
    revoked = []

    def revoke(host: str) -> None:
        revoked.append(host)

    def build(*hosts):
        tools = [tool(partial(revoke, host)) for host in hosts]

        @workflow
        async def access(ctx: Context) -> None:
            await ctx.defer(tools[0], after=timedelta(hours=2))

        return access

    await world.serve(build("prod", "staging"), ops_channel=OPS)
    await world.ask("access")
    await world.saying("has finished")
    await world.redeploy(build("prod-2", "staging-2"))
    await world.later(hours=2)
    for channel in (GENERAL, OPS):
        assert "cannot tell which tool" in (await world.saying("the clean-up revoke did not run.", channel)).shown
    assert revoked == [] and (await trail(world))[-1] == ("finished", None, "error")
