"""`/v1`, from a request to its answer."""

import asyncio
import io
import logging

import pytest
from harness import ADA, APPROVALS, BEN, DAN, GENERAL, GUS, MAYA
from jsonschema import validate
from signoff.agent import Agent, Approval, Context, tool, workflow
from signoff.bot.api import callers, calls
from signoff.store.callers.tokens import Tokens


async def test_a_call_runs_once_approved_and_its_waiting_caller_hears_at_once(world, ci):
    call_id = await ci.start(reason="Release day")
    waiting = asyncio.create_task(ci.get(call_id, wait=600))
    card = await world.card()
    assert (await ci.get(call_id, wait=0))["status"] == "waiting" and world.deployed == []
    await world.slack.click(ADA, card, "Approve")

    assert await asyncio.wait_for(waiting, 20) == {
        "id": call_id,
        "status": "ok",
        "result": "1.10 is live",
        "arguments": {"version": "1.10", "replicas": 1, "password": None},
        "approvers": [ADA],
        "reason": None,
        "permit": False,
        "edited": False,
    }
    assert world.deployed == ["1.10"] and (await world.runs())[0].requester == "service:ci"


async def test_a_wait_on_one_replica_hears_of_a_write_made_elsewhere_and_reads_nothing_meanwhile(
    world, ci, signoff, configured, monkeypatch
):
    monkeypatch.setattr(calls, "PRESENCE_SECONDS", 0.01)
    call_id = await ci.start()
    await world.card()
    await world.settled()
    connection, reads = world.bots[0].service.backend.store.connection, []
    command = connection.command

    async def counted(*words, **options):
        reads.extend(words[:1] if call_id in str(words) else ())
        return await command(*words, **options)

    monkeypatch.setattr(connection, "command", counted)
    waiting = asyncio.create_task(ci.get(call_id, wait=600))
    await world.until(lambda: reads)
    await asyncio.sleep(0.3)
    assert reads == ["HMGET"] and not world.bots[0].service.backend.store.work.held

    await signoff("cancel", call_id)
    assert (await asyncio.wait_for(waiting, 20))["status"] == "cancelled"


async def test_a_wait_ends_when_its_time_is_up_and_when_the_bot_stops(world, ci):
    call_id = await ci.start()
    await world.card()
    assert (await ci.get(call_id, wait=0.05))["status"] == "waiting"
    waiting = asyncio.create_task(ci.get(call_id, wait=600))
    await ci.get(call_id, wait=0.2)
    await world.stop(grace=1)
    assert (await waiting)["status"] == "waiting"


async def test_the_arguments_are_those_that_ran_and_secrets_are_masked(world, ci, caplog):
    caplog.set_level(logging.DEBUG, "signoff")
    _, started = await ci.post(arguments={"version": "1.10", "password": "hunter2-hunter2"}, reason="hunter2-hunter2")
    await world.fill(ADA, await world.card(), "Edit", {"version": "1.9"})
    await world.settled()
    if cards := world.cards():
        await world.slack.click(BEN, cards[0], "Approve")
    call = await ci.get(started["id"])
    await world.settled()

    assert (call["status"], call["arguments"]["version"], world.deployed) == ("ok", "1.9", ["1.9"])
    seen = str([started, call, world.slack.dump(), await world.audit(), caplog.text])
    assert "hunter2" not in seen and ci.token not in seen


async def test_a_key_gives_one_call_whoever_races_and_refuses_another_body(world, ci, caller):
    first, *rest = await asyncio.gather(*(ci.start(key="build-7") for _ in range(8)))
    assert set(rest) == {first} and len(await world.runs()) == 1
    await world.slack.click(ADA, await world.card(), "Approve")
    await ci.get(first)

    assert (await ci.post(key="build-7"))[1]["status"] == "ok"
    for other in ({"arguments": {"version": "2"}}, {"reason": "new"}, {"tool": "undeploy"}):
        status, problem = await ci.post(key="build-7", **other)
        assert (status, problem["error"]) == (409, "key_reused")
    assert await (await caller("other")).start(key="build-7") != first
    assert world.deployed == ["1.10"]


async def test_a_key_gives_its_call_even_after_the_tool_has_gone(world, ci):
    call_id = await ci.start(key="k")
    await world.settled()
    await world.stop()
    await world.serve(exposed=[tool(lambda: None, name="other")])
    assert await ci.start(key="k") == call_id


async def test_a_token_sees_only_its_own_calls_and_not_those_of_an_earlier_namesake(world, ci, caller):
    call_id = await ci.start()
    await Tokens(world.store).revoke("ci", "operator:test")
    for stranger in (await caller("other"), await caller("ci")):
        for method in ("GET", "DELETE"):
            status, problem = await stranger.send(method, f"/v1/calls/{call_id}")
            assert (status, problem["error"]) == (404, "unknown_call")
    assert (await world.runs())[0].ending is None


async def test_a_token_that_is_revoked_during_a_wait_does_not_get_the_result(world, ci):
    call_id = await ci.start()
    waiting = asyncio.create_task(ci.send("GET", f"/v1/calls/{call_id}?wait=600"))
    card = await world.card()
    await Tokens(world.store).revoke("ci", "operator:test")
    await world.slack.click(ADA, card, "Approve")
    assert (await waiting)[1]["error"] == "token_revoked"


async def test_each_kind_of_bad_token_is_named(world, ci, caller):
    expired, revoked = await caller("old", expires=world.clock.now() + 60), await caller("gone")
    leaver = await caller("dans", person=DAN)
    await Tokens(world.store).revoke("gone", "operator:test")
    world.slack.people[DAN].deleted = True
    world.clock.advance(minutes=2)
    for token, cause in [
        (None, "token_missing"),
        ("nonsense", "token_wrong"),
        (ci.token[:-40] + "0" * 40, "token_wrong"),
        (expired.token, "token_expired"),
        (revoked.token, "token_revoked"),
        (leaver.token, "account_closed"),
    ]:
        ci.token = token
        for method, path in [("GET", "/v1/tools"), ("POST", "/v1/calls"), ("GET", "/v1/calls/0"), ("POST", "/mcp")]:
            status, problem = await ci.send(method, path, json={"tool": "deploy", "arguments": {"version": "1"}})
            assert (status, problem["error"], ci.headers["WWW-Authenticate"]) == (401, cause, "Bearer")
    assert await world.runs() == []


async def test_each_kind_of_bad_request_is_named_and_starts_nothing(world, ci):
    async def endless():
        for _ in range(40):
            yield b" " * 100_000

    def body(arguments):
        return {"data": f'{{"tool": "deploy", "arguments": {arguments}}}'}

    good = body('{"version": "1"}')
    for options, expected, cause in [
        ({"json": {"tool": "Deplyo"}}, 404, "Did you mean deploy?"),
        ({"json": {"tool": " "}}, 404, "no tool"),
        (body("{}"), 422, "version"),
        (body('{"version": "1", "force": true}'), 422, "force"),
        (body('{"version": "1", "replicas": NaN}'), 422, "JSON"),
        (body('{"version": "1", "password": ["hunter2"]}'), 422, "password"),
        (body('{"version": "' + "x" * 200_000 + '"}'), 422, "over 100,000"),
        (body('{"version": ' + "[" * 100 + "]" * 100 + "}"), 422, "nested"),
        (body("[]"), 422, "arguments"),
        ({"json": {"tool": "deploy", "args": {}}}, 422, "args"),
        ({"json": {"tool": "deploy", "reason": "x" * 1001}}, 422, "reason"),
        ({"json": []}, 422, "not a call"),
        ({"data": "[" * 100_000}, 400, "not JSON"),
        ({"data": b"\xff"}, 400, "not JSON"),
        (body(r'{"version": "\ud83d"}'), 400, "not JSON"),
        ({"data": io.BytesIO(b" " * 1_000_001)}, 413, "1,000,000 bytes"),
        ({"data": endless()}, 413, "1,000,000 bytes"),
        ({**good, "headers": {"Idempotency-Key": ""}}, 400, "Idempotency-Key"),
        ({**good, "headers": {"Idempotency-Key": "k" * 256}}, 400, "Idempotency-Key"),
    ]:
        status, problem = await ci.send("POST", "/v1/calls", **options)
        assert status == expected and cause in problem["message"] and "hunter2" not in problem["message"], problem
    for method, path, expected in [
        ("GET", "/v1/calls/nonsense", 404),
        ("GET", "/v1/calls/0123456789abcdef?wait=nan", 400),
        ("GET", "/v1/calls/0123456789abcdef?wait=-1", 400),
        ("GET", "/v1/calls/0123456789abcdef?wait=3601", 400),
        ("PUT", "/v1/calls", 405),
        ("GET", "/v1/votes", 404),
    ]:
        assert (await ci.send(method, path))[0] == expected
    assert await world.runs() == []


async def test_a_flood_is_refused_while_repeats_and_other_tokens_go_through(world, deploy, caller, monkeypatch):
    await world.serve(exposed=[deploy], requests_per_minute=2)
    ci = await caller()
    first, _ = await ci.start(key="a"), await ci.start()
    status, problem = await ci.post()
    assert (status, problem["error"]) == (429, "too_many") and int(ci.headers["Retry-After"]) > 0
    assert await ci.start(key="a") == first and await (await caller("other")).start()
    assert len(await world.runs()) == 3

    monkeypatch.setattr(calls, "OPEN_WAITS", 1)
    answers = await asyncio.gather(*(ci.send("GET", f"/v1/calls/{first}?wait=0.5") for _ in range(2)))
    assert sorted(status for status, _ in answers) == [200, 429]
    monkeypatch.setattr(callers, "REQUESTS_PER_MINUTE", 1)
    assert [(await ci.send("GET", "/v1/tools"))[0] for _ in range(2)][-1] == 429


async def test_only_users_and_enabled_decide_what_is_listed_and_taken(world, deploy, caller):
    @workflow(users=[MAYA, "service:ci"])
    async def release(ctx: Context) -> str:
        return "released"

    @tool(enabled=lambda ctx: ctx.requester == MAYA)
    def peek(what: str) -> str:
        return what

    @tool(enabled=lambda env: env != "prod")
    def wipe(env: str) -> None: ...

    await world.serve(exposed=[deploy, release, peek, wipe])
    ci, maya, dan = await caller(), await caller("m", person=MAYA), await caller("d", person=DAN)
    guest, narrow = await caller("g", person=GUS), await caller("n", only=["dep*"])
    assert await maya.tools() == ["deploy", "release", "peek", "wipe"]
    assert await ci.tools() == ["deploy", "release", "wipe"]
    assert (await dan.tools(), await guest.tools(), await narrow.tools()) == (["deploy", "wipe"], [], ["deploy"])
    for who, *asked in [
        (dan, "release", {}),
        (ci, "peek", {}),
        (ci, "wipe", {"env": "prod"}),
        (narrow, "wipe", {"env": "test"}),
        (guest, "deploy"),
    ]:
        assert (await who.post(*asked))[0] == 403
    assert await world.runs() == []
    assert (await ci.get(await ci.start("release", {})))["result"] == "released"


async def test_a_person_cannot_approve_what_their_token_asked_for(world, ci, caller):
    call_id = await (ada := await caller("laptop", person=ADA)).start()
    await world.slack.click(ADA, await world.card(channel=GENERAL), "Approve")
    await world.whisper(ADA)
    assert (await ada.get(call_id, wait=0))["status"] == "waiting" and world.deployed == []


async def test_a_persons_token_with_no_channel_asks_in_their_dm(world, ci, caller):
    ada = await caller("laptop", person=ADA, channel=None)
    call_id = await ada.start()
    card = await world.card(channel=world.slack.dm(BEN))
    await world.saying("deploy", world.slack.dm(ADA))
    await world.settled()
    assert world.cards() == [card]
    await world.slack.click(BEN, card, "Approve")
    assert (await ada.get(call_id))["approvers"] == [BEN]


@pytest.mark.parametrize("channel", [None, APPROVALS])
async def test_a_service_with_no_channel_still_reaches_its_reviewers(world, deploy, caller, channel):
    await world.serve(exposed=[deploy], **({"approvals_channel": channel} if channel else {}))
    ci = await caller(channel=None)
    call_id = await ci.start()
    await world.slack.click(ADA, await world.card(channel=channel or world.slack.dm(ADA)), "Approve")
    assert (await ci.get(call_id))["status"] == "ok"
    await world.settled()


async def test_a_service_can_confirm_nothing(world, caller):
    await world.serve(exposed=[tool(lambda: "ran", name="confirmed", approval=Approval())])
    ci = await caller()
    call = await ci.get(await ci.start("confirmed", {}))
    assert (call["status"], call["result"]) == ("failed", None) and call["reason"]


async def test_the_description_fits_what_the_routes_give(world, ci):
    _, described = await ci.send("GET", "/v1/openapi.json")
    call_id = await ci.start()
    for method, path, (status, answer) in [
        ("get", "/v1/tools", await ci.send("GET", "/v1/tools")),
        ("post", "/v1/calls", await ci.post()),
        ("post", "/v1/calls", await ci.post("nothing")),
        ("get", "/v1/calls/{id}", await ci.send("GET", f"/v1/calls/{call_id}")),
        ("delete", "/v1/calls/{id}", await ci.send("DELETE", f"/v1/calls/{call_id}")),
    ]:
        responses = described["paths"][path][method]["responses"]
        schema = responses.get(str(status), responses["default"])["content"]["application/json"]["schema"]
        validate(answer, schema | {"components": described["components"]})


async def test_without_exposed_the_routes_are_not_there(world, caller):
    await world.serve(Agent("support"))
    ci = await caller()
    for method, path in [("GET", "/v1/tools"), ("POST", "/v1/calls"), ("POST", "/mcp")]:
        status, problem = await ci.send(method, path)
        assert status == 404 and "`exposed`" in problem["message"]


async def test_a_bot_with_no_agents_still_answers_in_slack(world, ci):
    assert (await world.ask("deploy it")).acked
    await world.mention("deploy it")
    await world.settled()
    assert await world.runs() == [] and world.slack.ephemerals(MAYA)
