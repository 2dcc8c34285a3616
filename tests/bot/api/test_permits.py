"""Permits over HTTP: ask, claim and report."""

import asyncio
import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest
from harness import ADA, BEN, CY, DAN, MAYA
from jsonschema import validate
from pydantic import SecretStr
from signoff.agent import Agent, Approval, Budget, ToolError, Window, permit, tool, workflow
from signoff.agent.core.oversight.freezes import Freeze
from signoff.agent.runtime import acts
from signoff.store.redis.replication import UNCONFIRMED, Replication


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


async def events(world):
    return [record["event"] for record in await world.audit()]


async def freeze(world):
    await world.store.freezes.freeze(Freeze.made("deploy", "operator:sam", "sam", "an incident"))


async def check(ci, version="1.10", tool="deploy", **more):
    return await ci.send("POST", "/v1/checks", json={"tool": tool, "arguments": {"version": version}, **more})


async def test_cards_and_the_trail_say_only_what_the_caller_has_said(world, serve):
    ci = await serve(finance())
    call_id = await ci.start(started_by=DAN)
    card = await world.card()
    await world.slack.click(ADA, card, "Approve")
    await ci.get(call_id)
    shown = []
    for step, words in (
        (None, "allowed"),
        (ci.claim, "being run"),
        (lambda id: ci.report(id, result=None), "reported"),
    ):
        if step:
            await step(call_id)
        await world.settled()
        shown += [message.shown for message in world.slack.messages()]
        assert words in world.slack.latest(card).shown
    assert not any("It ran" in text or ": ran" in text for text in shown)
    trail = {record["event"]: record for record in await world.audit()}
    assert list(trail)[1:] == [
        "asked",
        "approval_opened",
        "voted",
        "approved",
        "allowed",
        "started",
        "finished",
        "done",
    ]
    assert trail["asked"]["started_by"] == DAN and trail["started"]["approvers"] == [ADA]
    assert trail["started"]["permit"] is trail["finished"]["permit"] is True


async def test_of_claimants_that_race_on_two_replicas_one_wins(world, serve):
    ci = await serve()
    await world.serve(exposed=[a_permit()])
    for _ in range(3):
        call_id = await allowed(ci, by=None)
        answers = await asyncio.gather(*(ci.claim(call_id, f"c{n}", world.bots[n % 2].url) for n in range(12)))
        assert sorted(status for status, _ in answers) == [200] + [409] * 11
    assert (await events(world)).count("started") == 3


async def test_a_claimant_whose_answer_was_lost_gets_it_again_for_a_minute(world, serve):
    ci = await serve()
    call_id = await allowed(ci, by=None)
    assert [status for status, _ in await asyncio.gather(*(ci.claim(call_id) for _ in range(4)))] == [200] * 4
    await world.later(seconds=45)
    assert (await ci.claim(call_id))[0] == 200
    await world.later(seconds=20)
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "running")
    assert (await ci.report(call_id, result=1))[1]["status"] == "ok"
    assert (await events(world)).count("started") == 1


async def test_a_reported_permit_is_not_given_to_its_claimant_again(serve):
    ci = await serve()
    await ci.claim(call_id := await allowed(ci, by=None))
    await ci.report(call_id, error="no disk", acted=False)
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "failed")


@pytest.mark.parametrize("query", ["", "?unless_started=true"])
async def test_a_cancelled_permit_cannot_be_claimed(serve, query):
    ci = await serve(finance())
    call_id = await allowed(ci)
    assert (await ci.send("DELETE", f"/v1/calls/{call_id}{query}"))[1]["status"] == "cancelled"
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "cancelled")


@pytest.mark.parametrize(
    ("outcome", "status", "reason"),
    [
        ({"result": "live"}, "ok", None),
        ({"error": "no disk", "acted": False}, "failed", "no disk"),
        ({"error": "half way"}, "unknown", "half way"),
    ],
)
@pytest.mark.parametrize("cancelled", [False, True])
async def test_the_first_report_decides_even_after_a_cancel(world, serve, outcome, status, reason, cancelled):
    ci = await serve()
    await ci.claim(call_id := await allowed(ci, by=None))
    _, call = await ci.send("DELETE", f"/v1/calls/{call_id}?unless_started={not cancelled}")
    assert call["status"] == "running" and (await ci.claim(call_id))[0] == (409 if cancelled else 200)
    assert refusal(await ci.report(call_id, "another", result=1)) == (409, "report_refused", "running")

    _, call = await ci.report(call_id, **outcome)
    assert (call["status"], call["reason"], call["result"]) == (status, reason, outcome.get("result"))
    assert await ci.report(call_id, result="changed my mind") == (200, call)
    await world.settled()
    assert not world.cards("Retry") and not world.cards("Run again")


async def test_with_no_report_it_is_unknown_and_nobody_is_asked(world, serve):
    ci = await serve(finance(), timeout=timedelta(minutes=10))
    await ci.claim(call_id := await allowed(ci))
    await world.later(minutes=11)
    call = await ci.get(call_id)
    assert call["status"] == "unknown" and "did not report" in call["reason"]
    assert refusal(await ci.report(call_id, result=1)) == (409, "report_refused", "unknown")
    await world.settled()
    assert "doubt_opened" not in await events(world) and not any(m.buttons for m in world.slack.messages())


@pytest.mark.parametrize(
    ("policy", "minutes"), [(finance(valid_for=timedelta(minutes=5)), 5), (finance(valid_for=None), 1440), (None, 1440)]
)
async def test_an_unclaimed_permit_expires_and_is_never_asked_again(world, serve, policy, minutes):
    ci = await serve(policy)
    call_id = await allowed(ci, by=policy and ADA)
    await world.later(minutes=minutes - 1)
    assert (await ci.get(call_id))["status"] == "allowed"
    world.clock.advance(minutes=2)
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "expired")
    assert "before its caller claimed it" in (await ci.get(call_id))["reason"]
    await world.settled()
    assert not world.cards() and "started" not in await events(world)


async def test_a_permit_that_a_freeze_holds_past_its_time_expires(world, serve):
    ci = await serve(finance(valid_for=timedelta(minutes=5)))
    call_id = await allowed(ci)
    await freeze(world)
    await ci.claim(call_id)
    await world.later(minutes=6)
    await world.store.freezes.thaw("deploy", "operator:sam", "sam")
    assert (await ci.get(call_id))["status"] == "expired"
    assert (await events(world)).count("approval_opened") == 1


async def test_a_freeze_stops_a_claim_a_repeat_of_one_and_a_check_at_once(world, serve):
    ci = await serve(finance(when=lambda version: version != "0"))
    call_id, running = await allowed(ci), await allowed(ci, arguments={"version": "0"}, by=None)
    await ci.claim(running)
    await freeze(world)
    assert (await check(ci, "0"))[1]["verdict"] == "held"
    assert refusal(await ci.claim(running)) == (409, "not_claimable", "running")
    assert refusal(held := await ci.claim(call_id)) == (409, "not_claimable", "waiting")
    assert "an incident" in held[1]["message"] and "an incident" in held[1]["call"]["reason"]
    assert (await ci.report(running, result=None))[1]["status"] == "ok"

    waiting = asyncio.create_task(ci.get(call_id))
    await world.store.freezes.thaw("deploy", "operator:sam", "sam")
    assert (await waiting)["status"] == "allowed" and (await ci.claim(call_id))[0] == 200
    assert (await events(world)).count("voted") == 1


async def test_a_paused_permit_waits_until_it_is_resumed(world, serve):
    ci = await serve()
    bound = await world.bots[0].service.backend.open(call_id := await allowed(ci, by=None))
    await acts.pause(bound, "operator:sam")
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "waiting")
    waiting = asyncio.create_task(ci.get(call_id))
    await acts.resume(bound.journal, "operator:sam")
    assert (await waiting)["status"] == "allowed" and (await ci.claim(call_id))[0] == 200
    assert [event for event in await events(world) if event in ("paused", "resumed")] == ["paused", "resumed"]


async def test_a_permit_is_claimed_only_inside_its_window(world, serve):
    now = datetime.now(UTC)
    world.clock.advance(seconds=(now.replace(hour=8, minute=0) + timedelta(days=1) - now).total_seconds())
    ci = await serve(
        finance(window=Window("0 9 * * *", timedelta(hours=1), timezone="UTC"), valid_for=timedelta(days=2))
    )
    call_id = await ci.start()
    await world.slack.click(ADA, await world.card(), "Approve")
    await world.settled()
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "waiting")
    await world.later(minutes=65)
    assert (await ci.get(call_id))["status"] == "allowed"
    await world.later(hours=1)
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "waiting")
    await world.later(hours=23)
    assert (await ci.get(call_id))["status"] == "allowed" and (await ci.claim(call_id))[0] == 200


async def test_a_budget_is_charged_at_the_claim_and_given_back_if_nothing_happened(world, serve):
    ci = await serve(finance(budget=Budget("deploys", 1)))
    assert (await check(ci))[1]["verdict"] == "needs_permit"
    ids = [await allowed(ci, by=None) for _ in range(3)]
    answers = await asyncio.gather(*map(ci.claim, ids[:2]))
    assert sorted(call.get("call", call)["status"] for _, call in answers) == ["running", "waiting"]
    await world.card()
    (winner,) = [call["id"] for status, call in answers if status == 200]
    await ci.report(winner, error="no disk", acted=False)
    assert (await ci.claim(ids[2]))[0] == 200


async def test_the_claim_gives_the_arguments_as_a_reviewer_edited_them(world, serve):
    ci = await serve(finance(editable=["version"]))
    call_id = await ci.start()
    await world.fill(ADA, await world.card(), "Edit", {"Version": "1.11"})
    await ci.get(call_id)
    for _, call in (await ci.claim(call_id), await ci.report(call_id, result=None)):
        assert (call["edited"], call["arguments"]["version"]) == (True, "1.11")


async def test_a_deploy_that_raises_the_policy_asks_again_at_the_claim(world, serve):
    ci = await serve()
    call_id = await allowed(ci, by=None)
    await world.settled()
    await world.stop()
    await world.serve(exposed=[a_permit(finance())])
    assert refusal(await ci.claim(call_id)) == (409, "not_claimable", "waiting")
    await world.slack.click(ADA, await world.card(), "Approve")
    assert (await ci.get(call_id))["status"] == "allowed"


@pytest.mark.parametrize("was_permit", [True, False])
async def test_a_name_that_a_deploy_changes_between_permit_and_tool_is_run_by_nobody(world, deploy, caller, was_permit):
    both = [a_permit(finance(editable=["version"])), deploy]
    await world.serve(exposed=[both[not was_permit]])
    ci = await caller()
    call_id, card = await ci.start(), await world.card()
    await world.settled()
    await world.stop()
    await world.serve(exposed=[both[was_permit]])
    await world.slack.click(ADA, card, "Approve")
    await world.settled()
    assert (await ci.claim(call_id))[0] == 409 and world.deployed == []
    assert (await ci.get(call_id, wait=0))["status"] in ("waiting", "failed")


@permit(name="deploy")
def with_other_parameters(version: int, region: str) -> None: ...


@permit
def under_another_name() -> None: ...


def broken(version):
    raise RuntimeError("a bug")


@pytest.mark.parametrize(
    "changed",
    [
        with_other_parameters,
        under_another_name,
        a_permit(finance(), preview=broken),
        a_permit(finance(), check=broken),
        a_permit(finance(), enabled=lambda: False),
        a_permit(Approval(reviewers=broken)),
    ],
)
async def test_a_deploy_that_breaks_an_allowed_permit_gives_it_to_nobody(world, serve, changed):
    ci = await serve(finance())
    call_id = await allowed(ci)
    await world.settled()
    await world.stop()
    await world.serve(exposed=[changed])
    assert (await ci.claim(call_id))[1]["error"] == "not_claimable"
    await world.settled()
    call = await ci.get(call_id, wait=0)
    assert call["status"] in ("waiting", "failed") and "started" not in await events(world)


async def test_a_withdrawal_and_a_claim_that_race_are_not_both_taken(serve):
    ci = await serve()
    for _ in range(5):
        call_id = await allowed(ci, by=None)
        withdrawing = ci.send("DELETE", f"/v1/calls/{call_id}?unless_started=true")
        (status, _), (_, withdrawn) = await asyncio.gather(ci.claim(call_id), withdrawing)
        assert (status, withdrawn["status"], withdrawn["reason"]) in [
            (200, "running", None),
            (409, "cancelled", "It was cancelled."),
        ]


async def test_a_withdrawal_leaves_a_workflow_that_is_half_way(world, deploy, caller):
    @tool
    def build() -> None: ...

    @workflow
    async def release(ctx) -> None:
        await ctx.step(build)
        await ctx.step(deploy, version="1.10")

    await world.serve(exposed=[release])
    ci = await caller()
    call_id = await ci.start("release", {})
    await world.card()
    assert (await ci.send("DELETE", f"/v1/calls/{call_id}?unless_started=true"))[1]["status"] == "waiting"


async def test_a_claim_that_redis_replicas_do_not_confirm_is_taken_back(world, serve, monkeypatch):
    ci = await serve(finance(budget=Budget("deploys", 1)))
    call_id = await allowed(ci, by=None)

    async def unconfirmed(self, receipt):
        return UNCONFIRMED

    async def start_unconfirmed(self, receipt):
        return receipt and UNCONFIRMED

    with monkeypatch.context() as patched:
        patched.setattr(Replication, "_ask", start_unconfirmed)
        assert refusal(held := await ci.claim(call_id)) == (409, "not_claimable", "waiting")
        assert "not confirming" in held[1]["message"]
        assert (await ci.report(call_id, result=1))[0] == 409
    await world.later(seconds=6)
    assert (await ci.get(call_id))["status"] == "allowed" and (await ci.claim(call_id, "second"))[0] == 200
    assert (await ci.claim(call_id))[0] == 409
    monkeypatch.setattr(Replication, "_ask", unconfirmed)
    assert (await ci.claim(call_id, "second"))[0] == 503
    assert [event for event in await events(world) if event in ("started", "not_entered")] == [
        "started",
        "not_entered",
        "started",
    ]


async def test_only_its_own_token_claims_or_reports_a_permit_and_a_tool_is_no_permit(world, deploy, caller):
    @permit
    def shell(command: str) -> None: ...

    await world.serve(exposed=[deploy, shell])
    ci, other = await caller(), await caller("other")
    call_id = await allowed(ci, "shell", {"command": "ls"}, by=None)
    assert (await other.claim(call_id))[0] == (await other.report(call_id, result=1))[0] == 404
    assert refusal(await ci.report(call_id, result=1)) == (409, "report_refused", "allowed")
    for _, problem in (await check(ci), await ci.post(session="s"), await ci.post(session="s", key="k")):
        assert problem["error"] == "not_a_permit"
    assert len(await world.runs()) == 1
    status, problem = await ci.claim(await ci.start())
    assert status == 409 and "no permit" in problem["message"]


async def test_a_body_that_does_not_say_one_clear_thing_changes_nothing(serve):
    ci = await serve()
    call_id = await allowed(ci, by=None)
    for claimant in ("", " ", None, 7, "x" * 256):
        assert (await ci.claim(call_id, claimant))[1]["error"] == "bad_arguments"
    await ci.claim(call_id)
    unclear = [{}, {"acted": False}, {"result": 1, "acted": False}, {"result": 1, "error": "x"}, {"eror": "x"}]
    for outcome in [*unclear, {"error": "x", "acted": "no"}, {"error": None}]:
        assert (await ci.report(call_id, **outcome))[1]["error"] == "bad_arguments"
    for result in ("x" * 900_000, json.loads("[" * 150 + "]" * 150)):
        assert refusal(await ci.report(call_id, result=result)) == (409, "report_refused", "running")
    assert (await ci.send("DELETE", f"/v1/calls/{call_id}?unless_started=yes"))[0] == 400
    assert (await ci.report(call_id, result=float("nan")))[1]["result"] == "nan"


async def test_a_check_gives_a_verdict_and_makes_no_run_or_message(world, caller):
    def not_broken(version, password):
        if password:
            raise ToolError(f"That fails with {password.get_secret_value()}")

    policy = finance(when=lambda version: version != "0")
    await world.serve(exposed=[a_permit(policy, check=not_broken)], requests_per_minute=1)
    ci, narrow = await caller(), await caller("narrow", only=["other"])
    assert await check(ci, "0", session="s", started_by=BEN) == (200, {"verdict": "free", "reason": None})
    assert await check(ci, "1") == (200, {"verdict": "needs_permit", "reason": None})
    _, refused = await check(ci, arguments={"version": "0", "password": "hunter2-hunter2"})
    assert refused["verdict"] == "refused" and "That fails" in refused["reason"] and "hunter2" not in refused["reason"]
    assert (await check(narrow))[1]["error"] == "not_allowed"
    assert (await check(narrow, tool="other"))[1]["error"] == "unknown_tool"
    await world.settled()
    assert await world.runs() == [] == world.slack.messages() and set(await events(world)) == {"token_created"}
    assert (await ci.post())[0] == 202


async def test_a_session_joins_only_its_own_permit_and_only_until_that_is_claimed_or_ends(world, serve, caller):
    ci = await serve()
    (first,) = set(await asyncio.gather(*(ci.start(session="s") for _ in range(6))))
    others = [
        await ci.start(session="another"),
        await ci.start(session="s", arguments={"version": "2"}),
        await ci.start(session="s", started_by=ADA),
        await (await caller("other")).start(session="s"),
    ]
    await ci.get(first)
    assert len({first, *others}) == 5 and await ci.start(session="s", reason="again") == first
    await ci.claim(first)
    second = await ci.start(session="s")
    await ci.send("DELETE", f"/v1/calls/{second}")
    assert len({first, second, await ci.start(session="s")}) == 3


@pytest.mark.parametrize("named", [ADA, " uada ", "Ada@Example.com", f"<@{ADA}>"])
async def test_whoever_started_it_cannot_approve_it(world, serve, named):
    ci = await serve(finance())
    call_id = await ci.start(started_by=named)
    await world.slack.click(ADA, card := await world.card(text="unchecked"), "Approve")
    await world.whisper(ADA, "someone else has to decide")
    await world.slack.click(BEN, card, "Approve")
    assert (await ci.get(call_id))["approvers"] == [BEN]


@pytest.mark.parametrize("starter", [ADA, DAN])
async def test_whoever_started_it_neither_has_a_delegate_nor_is_one(world, caller, starter):
    await world.serve(Agent("support"), exposed=[a_permit(finance())])
    ci = await caller("ben", person=BEN)
    world.slack.add_group("SFINANCE", "finance", [ADA, BEN, CY])
    await world.ask(f"away until Monday <@{DAN}>", ADA)
    call_id = await ci.start(started_by=starter)
    card = await world.card()
    for person in (DAN, BEN):
        await world.slack.click(person, card, "Approve")
    await world.settled()
    assert "voted" not in await events(world)
    await world.slack.click(CY, card, "Approve")
    assert (await ci.get(call_id))["approvers"] == [CY]


async def test_started_by_grants_nothing_and_must_be_one_known_person(world, serve):
    ci = await serve(Approval())
    for named in ("UNOBODY", "nobody@example.com", "@finance", "", "service:ci", "Ada Lovelace"):
        status, problem = await ci.post(started_by=named)
        assert (status, problem["error"]) == (422, "unknown_person")
    assert await world.runs() == []
    assert (await ci.get(await ci.start(started_by=MAYA)))["status"] == "failed"


async def test_a_key_must_come_with_the_same_started_by_and_without_one_matches_what_release_02_stored(world, ci):
    call_id = await ci.start(key="k", started_by=DAN)
    assert await ci.start(key="k", started_by="udan") == call_id
    assert (await ci.post(key="k"))[0] == (await ci.post(key="k", started_by=ADA))[0] == 409
    run = (await world.store.open(await ci.start(key="plain"))).run
    assert run.body_digest == hashlib.sha256(b'["deploy", {"version": "1.10"}, ""]').hexdigest()[:32]


async def test_the_description_fits_each_step(serve, caller):
    ci, auditor = await serve(), await caller("auditor", purpose="audit")
    _, described = await ci.send("GET", "/v1/openapi.json")
    call_id = await allowed(ci, by=None)
    for method, path, (status, answer) in [
        ("post", "/v1/checks", await check(ci)),
        ("post", "/v1/calls/{id}/claim", await ci.claim(call_id)),
        ("post", "/v1/calls/{id}/claim", await ci.claim(call_id, "second")),
        ("post", "/v1/calls/{id}/result", await ci.report(call_id, "second", result=1)),
        ("post", "/v1/calls/{id}/result", await ci.report(call_id, result=1)),
        ("get", "/v1/audit", await auditor.send("GET", "/v1/audit")),
    ]:
        schema = described["paths"][path][method]["responses"][str(status)]["content"]["application/json"]["schema"]
        validate(answer, schema | {"components": described["components"]})


async def test_an_allowed_permit_reads_waiting_while_it_is_frozen(world, serve):
    ci = await serve(finance())
    call_id = await allowed(ci)
    await freeze(world)
    await world.bots[0].service.backend.store.freezes.read()
    assert (await ci.get(call_id, wait=0))["status"] == "waiting"
    await world.settled()
    assert "an incident" in (await ci.get(call_id, wait=0))["reason"]
    await world.store.freezes.thaw("deploy", "operator:sam", "sam")
    await world.bots[0].service.backend.store.freezes.read()
    assert (await ci.get(call_id))["status"] == "allowed"


@pytest.mark.parametrize(
    ("report", "said"),
    [
        ({"result": None}, "was reported as done"),
        ({"error": "no"}, "was reported as failed"),
        ({}, "never reported on"),
    ],
)
async def test_a_claimed_permit_offers_no_pause_and_its_thread_says_what_was_reported(world, serve, report, said):
    ci = await serve()
    await ci.claim(call_id := await allowed(ci, by=None))
    assert (await world.saying("being run by its caller")).buttons == []
    await (ci.report(call_id, **report) if report else world.later(hours=2))
    await world.until(lambda: [message for message in world.said(said) if message.thread_ts])
