"""`exposed` in an agents file, and what an outside call shares with any other run."""

import asyncio
from pathlib import Path
from typing import Literal

import pytest
from harness import ADA, GENERAL, MAYA, OPS
from signoff.agent import Approval, Context, Standing, tool, workflow
from signoff.bot.setup.agents_file import read_agents_file
from signoff.bot.setup.errors import SetupError
from signoff.store.redis.connection import Unavailable

HEAD = """
from signoff.agent import Agent, Approval, tool

@tool
def deploy(): ...

support = Agent("support")
"""


def read(source):
    Path("agents.py").write_text(HEAD + source)
    return read_agents_file(Path("agents.py"))


def test_agents_may_be_left_out_only_if_something_is_exposed():
    file = read("exposed = [deploy]")
    assert (file.agents, [callee.name for callee in file.callees], file.warnings) == ([], ["deploy"], [])
    with pytest.raises(SetupError, match="needs a list of what to serve"):
        read("exposed = []")


@pytest.mark.parametrize("value", ["True", "[80, 443]", "{'a': 1}", "deploy"])
def test_a_variable_of_that_name_that_is_no_list_of_tools_is_ignored_with_a_warning(value):
    file = read(f"agents = [support]\nexposed = {value}")
    assert not file.exposed and "`exposed` is ignored" in file.warnings[0]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("deploy, support", "support.*no tool, workflow or MCP server"),
        ("deploy, print", "'print'"),
        ("deploy, tool(lambda: 1, name='deploy')", "two named 'deploy'"),
        ("tool(lambda: 1, name='signoff_result')", "Signoff's own"),
        ("tool(lambda: 1, name='pay', approval=Approval(reviewers=['ada']))", "'ada' is no user id"),
    ],
)
def test_a_wrong_entry_stops_start_up_and_is_named(entries, cause):
    with pytest.raises(SetupError, match=cause):
        read(f"exposed = [{entries}]")


async def test_the_routes_stand_beside_slacks_own_in_http_mode(world, deploy, caller):
    await world.serve(exposed=[deploy], http=True)
    call_id = await (ci := await caller()).start()
    await world.slack.click(ADA, await world.card(), "Approve")
    assert (await ci.get(call_id))["status"] == "ok"


async def test_word_that_a_call_has_finished_addresses_no_service(world, caller):
    @tool
    def warm(): ...

    await world.serve(exposed=[warm])
    await (await caller()).start("warm", {})
    assert (await world.saying("has finished")).shown == "✅ warm (token ci) has finished."


async def test_a_services_question_goes_to_the_operators(world, caller):
    @workflow
    async def choose(ctx: Context) -> str:
        return await ctx.ask("Which region?", Literal["east", "west"])

    world.slack.channels[OPS].members.add(ADA)
    await world.serve(exposed=[choose], ops_channel=OPS)
    call_id = await (ci := await caller()).start("choose", {})
    await world.slack.click(ADA, await world.card("west", channel=OPS), "west")
    assert (await ci.get(call_id))["result"] == "west"


@pytest.mark.parametrize(("person", "settler", "place"), [(None, ADA, OPS), (MAYA, MAYA, GENERAL)])
async def test_a_doubt_with_no_reviewers_goes_to_the_requester_or_for_a_service_the_operators(
    world, caller, person, settler, place
):
    began = asyncio.Event()

    async def stuck():
        began.set()
        await asyncio.Event().wait()

    world.slack.channels[OPS].members.add(ADA)
    await world.serve(exposed=[tool(stuck)], ops_channel=OPS, lease_seconds=0.5)
    call_id = await (ci := await caller(person=person)).start("stuck", {})
    await began.wait()
    await world.restart()
    await world.slack.click(settler, await world.card("Give up", channel=place), "Give up")
    assert (await ci.get(call_id))["status"] == "unknown"


async def test_a_call_whose_tool_is_no_longer_exposed_fails_for_good(world, deploy, caller, monkeypatch):
    monkeypatch.setattr("signoff.agent.runtime.steps.HANDOVER_TRIES", 1)
    await world.serve(exposed=[deploy])
    call_id = await (ci := await caller()).start()
    card = await world.card()
    await world.settled()
    await world.stop()
    await world.serve(exposed=[tool(lambda: None, name="other")], lease_seconds=0.5)
    await world.slack.click(ADA, card, "Approve")
    call = await ci.get(call_id)
    assert (call["status"], world.deployed) == ("failed", []) and "deploy" in call["reason"]


async def test_a_store_that_is_away_gives_503(world, ci, monkeypatch):
    async def away(*_, **__):
        raise Unavailable(ConnectionRefusedError())

    monkeypatch.setattr(world.bots[0].service.backend.store, "write", away)
    status, problem = await ci.post()
    assert (status, problem["error"], ci.headers["Retry-After"]) == (503, "unavailable", "1")


async def test_a_callers_one_call_is_offered_no_standing_vote(world, caller):
    await world.serve(
        exposed=[tool(lambda: None, name="restart", approval=Approval(reviewers=[ADA], standing=Standing([])))]
    )
    await (await caller()).start("restart", {})
    assert "more" not in (await world.card()).shown
