"""Permits over HTTP: ask, claim and report."""

import asyncio

import pytest
from harness import ADA
from pydantic import SecretStr
from signoff.agent import Approval, permit


def a_permit(approval=None, **options):
    @permit(name="deploy", approval=approval, **options)
    def deploy(version: str, replicas: int = 1, password: SecretStr | None = None) -> None:
        """Deploy a version."""
        raise AssertionError("the body of a permit ran")

    return deploy


def finance(**terms):
    return Approval(reviewers=["@finance"], **terms)


@pytest.fixture
def serve(world, caller):
    async def start(*given, **options):
        await world.serve(exposed=[a_permit(*given, **options)])
        return await caller()

    return start


async def allowed(ci, *given, by=ADA, **more):
    """The id of a new permit, once it can be claimed."""
    call_id = await ci.start(*given, **more)
    if by:
        await ci.world.slack.click(by, await ci.world.card(), "Approve")
    assert (await ci.get(call_id))["status"] == "allowed"
    return call_id


def refusal(answer):
    status, problem = answer
    return status, problem["error"], problem["call"]["status"]


async def test_a_permit_is_asked_for_allowed_claimed_once_and_reported(world, serve):
    ci = await serve(finance())
    assert (await ci.send("GET", "/v1/tools"))[1]["tools"][0]["permit"] is True
    _, call = await ci.post(arguments={"version": "1.10", "password": "hunter2-hunter2"})
    call_id, card = call["id"], await world.card()
    assert (call["status"], call["permit"], call["edited"]) == ("waiting", True, False)
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "waiting")

    waiting = asyncio.create_task(ci.get(call_id))
    await world.slack.click(ADA, card, "Approve")
    assert (await waiting)["status"] == "allowed"
    status, claimed = await ci.claim(call_id)
    assert (status, claimed["status"], claimed["approvers"]) == (200, "running", [ADA])
    assert claimed["arguments"] == {"version": "1.10", "replicas": 1, "password": "hunter2-hunter2"}
    second = await ci.claim(call_id, "second")
    assert refusal(second) == (409, "not_claimable", "running")

    status, done = await ci.report(call_id, result={"used": "hunter2-hunter2"})
    assert (status, done["status"], list(done["result"])) == (200, "ok", ["used"])
    await world.settled()
    elsewhere = [call, second, done, await ci.get(call_id), await world.audit(), *world.slack.messages()]
    assert "hunter2" not in repr(elsewhere)


async def test_a_check_makes_no_run_and_a_session_joins_only_an_unclaimed_permit(world, serve):
    ci = await serve(finance(when=lambda version: version != "0"))
    for version, verdict in (("0", "free"), ("1", "needs_permit")):
        body = {"tool": "deploy", "arguments": {"version": version}, "started_by": "ben@example.com"}
        assert await ci.send("POST", "/v1/checks", json=body) == (200, {"verdict": verdict, "reason": None})
    assert await world.runs() == []
    call_id = await allowed(ci, session="s")
    assert await ci.start(session="s") == call_id
    await ci.claim(call_id)
    assert await ci.start(session="s") != call_id
