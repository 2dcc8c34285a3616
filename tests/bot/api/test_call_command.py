"""`signoff call`, which a pipeline judges by its exit status."""

import asyncio
import json
import os
from typing import Literal

import pytest
from harness import ADA
from signoff.agent import ToolError, tool
from signoff.remote import connection

NOWHERE = "http://127.0.0.1:1"


@pytest.fixture
def calling(world, signoff, monkeypatch):
    """Starts the command with only an address and a token."""
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0.02)

    def start(caller, *words, url=None):
        os.environ.update(SIGNOFF_URL=url or world.bots[-1].url, SIGNOFF_TOKEN=caller.token)
        return asyncio.create_task(signoff.run("call", *words))

    return start


async def test_it_exits_0_once_the_call_has_been_approved_and_has_run(world, ci, calling):
    command = calling(ci, "deploy", "version=1.10", "replicas=3", "--reason", "Release day")
    await world.slack.click(ADA, await world.card(), "Approve")
    ended = await command
    printed = json.loads(ended.stdout)
    assert (ended.exit_code, printed["result"], printed["arguments"]["replicas"]) == (0, "1.10 is live", 3)
    assert (await world.runs())[0].reason == "Release day" and ci.token not in ended.output


async def test_it_exits_1_for_a_rejection(world, ci, calling):
    command = calling(ci, "deploy", "version=1.10")
    await world.fill(ADA, await world.card(), "Reject", {"Reason": "Not on a Friday"})
    ended = await command
    assert (ended.exit_code, json.loads(ended.stdout)["reason"], world.deployed) == (1, "Not on a Friday", [])


@pytest.mark.parametrize(("error", "status"), [(ToolError, 1), (OSError, 3)])
async def test_a_failure_exits_1_only_if_nothing_took_effect(world, caller, calling, error, status):
    def breaks():
        raise error("no")

    await world.serve(exposed=[tool(breaks)])
    assert (await calling(await caller(), "breaks")).exit_code == status


async def test_a_timeout_exits_3_and_the_key_that_it_names_takes_the_same_call_up(world, ci, calling):
    ended = await calling(ci, "deploy", "version=1.10", "--timeout", "0.3s")
    assert ended.exit_code == 3
    await world.slack.click(ADA, await world.card(), "Approve")
    key = ended.stderr.split()[-1]
    assert [(await calling(ci, "deploy", "version=1.10", "--key", key)).exit_code for _ in range(2)] == [0, 0]
    other = await calling(ci, "deploy", "version=2", "--key", key)
    assert other.exit_code == 1 and "another request" in other.stderr and world.deployed == ["1.10"]


async def test_a_bot_that_cannot_be_asked_about_a_given_key_is_not_taken_for_nothing_ran(ci, calling):
    words = ("deploy", "version=1.10", "--timeout", "0.05")
    assert (await calling(ci, *words, url=NOWHERE)).exit_code == 1
    assert (await calling(ci, *words, "--key", "build-7", url=NOWHERE)).exit_code == 3
    assert (await calling(ci, "deploy", "--key", "build-7")).exit_code == 1


async def test_values_are_read_as_their_parameters_take_them(world, caller, calling):
    @tool
    def echo(text: str, maybe: str | None, size: Literal["1", "2"], dry: bool, hosts: list[str], ratio: float) -> None:
        """The answer shows the arguments."""

    await world.serve(exposed=[echo])
    pairs = ["text=a=b é", "maybe=007", "size=2", "dry=True", 'hosts=["a", "b"]', "ratio=1.50"]
    ended = await calling(await caller(), "echo", *pairs, url=world.bots[0].url + "/v1/")
    expected = {"text": "a=b é", "maybe": "007", "size": "2", "dry": True, "hosts": ["a", "b"], "ratio": 1.5}
    assert json.loads(ended.stdout)["arguments"] == expected


async def test_each_mistake_is_named_and_starts_nothing(world, ci, calling):
    for words, url, cause in [
        (["deplyo"], None, "Did you mean deploy?"),
        (["deploy", "version=1", "replicas=many"], None, "replicas"),
        (["deploy", "hunter2"], None, "Argument 1 is not NAME=VALUE"),
        (["deploy", "version=1", "version=2"], None, "given twice"),
        (["deploy", "version=1", "--key", " "], None, "--key"),
        (["deploy", "version=1", "--timeout", "soon"], None, "--timeout"),
        (["deploy", "version=1"], "localhost:3000", "SIGNOFF_URL"),
        (["deploy", "version=1"], world.bots[0].url + "/healthz", "Check the address"),
    ]:
        ended = await calling(ci, *words, url=url)
        assert ended.exit_code == 1 and cause in ended.stderr and "hunter2" not in ended.stderr, ended.output
    for ci.token, cause in [("", "SIGNOFF_TOKEN"), ("nonsense", "token is wrong")]:
        ended = await calling(ci, "deploy", "version=1")
        assert ended.exit_code == 1 and cause in ended.stderr
    assert await world.runs() == []


@pytest.mark.parametrize(("typed", "sent"), [("1.10", "1.10"), ("1e3", "1e3"), ("NaN", "NaN"), ("7", 7), ("[1]", [1])])
async def test_a_parameter_with_no_annotation_loses_nothing_of_what_was_typed(world, caller, calling, typed, sent):
    await world.serve(exposed=[tool(lambda version: [version], name="release")])
    ended = await calling(await caller(), "release", f"version={typed}")
    assert json.loads(ended.stdout)["result"] == [sent]


async def test_a_result_is_not_masked_on_a_guess(world, caller, calling):
    await world.serve(exposed=[tool(lambda: "sk-1234-fix-login-page", name="branch")])
    assert json.loads((await calling(await caller(), "branch")).stdout)["result"] == "sk-1234-fix-login-page"


@pytest.mark.parametrize(("size", "status"), [(200_000, "ok"), (950_000, "unknown")])
async def test_a_long_result_is_short_in_slack_and_one_past_the_limit_is_no_success(
    world, caller, calling, size, status
):
    await world.serve(exposed=[tool(lambda: "x " * (size // 2), name="dump", approval=True)])
    command = calling(await caller(person=ADA), "dump")
    await world.slack.click(ADA, await world.card(), "Approve")
    printed = json.loads((await command).stdout)
    await world.settled()
    assert (printed["status"], len(printed["result"] or "")) == (status, size if status == "ok" else 0)
    assert status == "ok" or "950,000 characters, over 256,000" in printed["reason"]
    assert sum(len(message.shown) for message in world.slack.messages()) < 5_000
