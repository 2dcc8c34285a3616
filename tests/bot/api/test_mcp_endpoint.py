"""`/mcp`, through the official client. `python -m dev.interop` tries other frameworks' clients."""

import asyncio
import contextlib
import subprocess
import sys

import httpx2
import pytest
from harness import ADA, MAYA
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from signoff.agent import Approval, permit, tool
from signoff.agent.mcp import MCPServer
from signoff.bot.api import mcp_endpoint
from signoff.store.callers.tokens import Tokens

DEPLOY = ("deploy", {"version": "1.10"})


@contextlib.asynccontextmanager
async def connected(caller, wait=0, bot=-1, **options):
    url = f"{caller.world.bots[bot].url}/mcp" + ("" if wait is None else f"?wait={wait}")
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {caller.token}"}, timeout=30, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


def text(result):
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_call_that_is_approved_in_time_gives_its_result(world, ci, mode):
    async with connected(ci, wait=25, mode=mode) as client:
        listed = (await client.list_tools()).tools
        assert [each.name for each in listed] == ["deploy", "signoff_result"]
        assert listed[0].input_schema["required"] == ["version"]
        calling = asyncio.create_task(client.call_tool("deploy", {"version": "1.10", "password": "hunter2-hunter2"}))
        await world.slack.click(ADA, await world.card(), "Approve")
        result = await calling
    assert not result.is_error and "1.10 is live" in text(result) and "hunter2" not in str(result)
    assert result.structured_content["approvers"] == [ADA]


async def test_an_unfinished_call_is_collected_later_from_any_replica(world, ci, deploy):
    async with connected(ci) as client:
        first = await client.call_tool(*DEPLOY)
    call_id = first.structured_content["id"]
    assert first.is_error and "not finished" in text(first)
    assert f'signoff_result with {{"id": "{call_id}"}}' in text(first)

    await world.fill(ADA, await world.card(), "Reject", {"Reason": "Not on a Friday"})
    await world.serve(exposed=[deploy])
    async with connected(ci, wait=25) as client:
        result = await client.call_tool("signoff_result", {"id": call_id})
    assert result.is_error and "rejected, and nothing ran" in text(result) and "Not on a Friday" in text(result)


async def test_repeats_join_the_first_call_on_any_replica_until_ten_minutes_after_its_end(world, ci, deploy, caller):
    await world.serve(exposed=[deploy])
    async with connected(ci, bot=0) as one, connected(ci, bot=1) as other:
        spelled_out = ("deploy", {"replicas": 1, "version": "1.10"})
        results = await asyncio.gather(*[one.call_tool(*DEPLOY) for _ in range(4)], other.call_tool(*spelled_out))
        (call_id,) = {result.structured_content["id"] for result in results}
        assert sum("has joined it" in text(result) for result in results) == 4
        card = await world.card()
        await world.settled()
        assert world.cards() == [card]

        world.clock.advance(minutes=30)
        assert (await one.call_tool(*DEPLOY)).structured_content["id"] == call_id
        await world.slack.click(ADA, card, "Approve")
        await ci.get(call_id)
        world.clock.advance(minutes=9)
        again = await other.call_tool(*DEPLOY)
        assert not again.is_error and "has joined it" in text(again) and world.deployed == ["1.10"]

        async with connected(await caller("other")) as stranger:
            assert "joined" not in text(await stranger.call_tool(*DEPLOY))
        assert "joined" not in text(await one.call_tool("deploy", {"version": "1.11"}))
        world.clock.advance(minutes=2)
        assert "joined" not in text(await one.call_tool(*DEPLOY))
    assert len(await world.runs()) == 4


async def test_a_wait_for_a_person_is_told_soon_while_a_slow_tool_is_waited_for(world, deploy, caller, monkeypatch):
    async def slow():
        await asyncio.sleep(0.3)
        return "at last"

    monkeypatch.setattr(mcp_endpoint, "NOTICE_SECONDS", 0.1)
    monkeypatch.setattr(mcp_endpoint, "WAIT_SECONDS", 600)
    await world.serve(exposed=[deploy, tool(slow)])
    async with connected(ci := await caller(), wait=None) as client:
        assert text(await client.call_tool("slow")) == "at last"
        async with connected(ci) as hasty:
            await hasty.call_tool(*DEPLOY)
        await world.card()
        assert "not finished" in text(await client.call_tool(*DEPLOY))


async def test_a_call_with_no_policy_runs_each_time(world, caller):
    counter = iter(range(10))
    await world.serve(exposed=[tool(lambda: next(counter), name="count")])
    async with connected(await caller(), wait=25) as client:
        assert [text(await client.call_tool("count")) for _ in range(2)] == ["0", "1"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_client_that_gives_up_cancels_nothing(world, ci, mode):
    async with connected(ci, wait=25, mode=mode) as client:
        calling = asyncio.create_task(client.call_tool(*DEPLOY))
        card = await world.card()
        calling.cancel()
        await asyncio.wait([calling])
    await world.slack.click(ADA, card, "Approve")
    async with connected(ci, wait=25) as client:
        assert "1.10 is live" in text(await client.call_tool(*DEPLOY))
    assert world.deployed == ["1.10"]


async def test_a_model_is_told_what_was_wrong_with_its_call(world, ci, caller):
    theirs = await (await caller("other")).start()
    async with connected(ci) as client:
        for name, arguments, cause in [
            ("deplyo", {}, "Did you mean deploy?"),
            ("deploy", {"replicas": 2}, "version"),
            ("signoff_result", {}, "takes the id of a call"),
            ("signoff_result", {"id": theirs}, "no such call"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and cause in text(result)
    assert len(await world.runs()) == 1


async def test_a_token_that_is_revoked_during_the_wait_does_not_get_the_result(world, ci):
    async with connected(ci, wait=25) as client:
        calling = asyncio.create_task(client.call_tool(*DEPLOY))
        card = await world.card()
        await Tokens(world.store).revoke("ci", "operator:test")
        await world.slack.click(ADA, card, "Approve")
        assert "is live" not in str(await calling)


async def test_what_is_no_mcp_request_gets_a_json_error(world, ci):
    accept = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    for method, body, expected in [("GET", None, 405), ("POST", "{", 400), ("POST", "[" * 100_000, 400)]:
        status, problem = await ci.send(method, "/mcp", accept, data=body)
        assert status == expected and problem["error"]


async def test_the_real_git_server_commits_only_after_approve(world, caller, tmp_path):
    def git(*words):
        return subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    git("commit", "--allow-empty", "--message", "Begin the manual")
    (tmp_path / "manual.txt").write_text("Press the button.\n")
    git("add", "manual.txt")
    command = [sys.executable, "-m", "mcp_server_git", "--repository", tmp_path]
    policy = Approval(reviewers=["@finance"], editable=["message"])
    await world.serve(exposed=[MCPServer(command, policies={"git_commit": policy})])

    here = {"repo_path": str(tmp_path)}
    async with connected(await caller(person=MAYA, only=["git_log", "git_commit"]), wait=25) as client:
        assert {each.name for each in (await client.list_tools()).tools} == {"git_log", "git_commit", "signoff_result"}
        assert "Begin the manual" in text(await client.call_tool("git_log", here))
        assert "may call only" in text(await client.call_tool("git_reset", here))
        committing = asyncio.create_task(client.call_tool("git_commit", here | {"message": "Fix"}))
        card = await world.card()
        await world.settled()
        assert git("log", "--format=%s") == "Begin the manual\n" and not committing.done()
        await world.fill(ADA, card, "Edit", {"message": "Explain the button"})
        result = await committing
    assert not result.is_error and "Explain the button" in text(result)
    assert git("log", "--format=%s") == "Explain the button\nBegin the manual\n"


async def test_an_ended_call_is_joined_only_if_it_is_the_tokens_latest_of_the_tool(world, caller):
    flag = []

    @tool(approval=Approval(reviewers=["@finance"], when=lambda: False))
    def set_flag(on: bool) -> str:
        flag.append(on)
        return f"now {on}"

    await world.serve(exposed=[set_flag])
    ci = await caller()
    async with connected(ci, wait=25) as client:
        results = [
            (await client.call_tool("set_flag", {"on": on})).structured_content for on in (False, True, False, False)
        ]
        await ci.get(await ci.start("set_flag", {"on": True}))
        await client.call_tool("set_flag", {"on": False})
    assert flag == [False, True, False, True, False]
    assert [result["joined"] for result in results] == [False, False, False, True]
    assert "To have it run again on purpose" in results[-1]["message"]


async def test_the_data_of_an_unfinished_call_says_how_to_collect_it(ci):
    async with connected(ci) as client:
        assert "call signoff_result with" in (await client.call_tool(*DEPLOY)).structured_content["message"]


async def test_a_servers_annotations_are_passed_on(world, caller, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    await world.serve(exposed=[MCPServer([sys.executable, "-m", "mcp_server_git", "--repository", tmp_path])])
    async with connected(await caller()) as client:
        hints = {each.name: each.annotations for each in (await client.list_tools()).tools}
    assert hints["git_status"].read_only_hint and hints["git_reset"].destructive_hint
    assert (hints["git_commit"].destructive_hint, hints["git_commit"].open_world_hint) == (False, False)


async def test_a_request_from_another_sites_page_is_refused(ci):
    status, problem = await ci.send("POST", "/mcp", {"Origin": "https://elsewhere.example"}, json={})
    assert (status, problem["error"]) == (403, "not_allowed")


async def test_a_permit_is_neither_listed_nor_taken(world, deploy, caller):
    @permit
    def shell(command: str) -> None: ...

    await world.serve(exposed=[deploy, shell])
    async with connected(await caller()) as client:
        assert [each.name for each in (await client.list_tools()).tools] == ["deploy", "signoff_result"]
        result = await client.call_tool("shell", {"command": "ls"})
    assert result.is_error and "is a permit" in text(result) and await world.runs() == []
