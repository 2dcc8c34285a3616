"""The auditor's token, and what the trail holds for it."""

import asyncio
import csv
import io
import json
import os

import pytest
from harness import ADA, BEN, CY, DAN, play
from signoff.agent import Agent, Approval, Standing, permit, tool
from signoff.agent.core.oversight.freezes import Freeze
from signoff.agent.runtime import acts
from signoff.bot.commands.trail import source
from signoff.sandbox import Call
from signoff.store.audit import trail


@pytest.fixture
async def auditor(caller):
    return await caller("acme", channel=None, purpose="audit")


def far_from_redis(world, token):
    for name in [name for name in os.environ if name.startswith(("REDIS_", "SLACK_BOT", "SIGNOFF_NAMESPACE"))]:
        del os.environ[name]
    os.environ.update(SIGNOFF_URL=world.bots[-1].url, SIGNOFF_TOKEN=token)


async def test_each_kind_of_token_opens_only_its_own_routes(configured, ci, signoff):
    call = f"/v1/calls/{await ci.start()}"
    status, problem = await ci.send("GET", "/v1/audit")
    assert status == 403 and "not for reading the audit trail" in problem["message"]

    ci.token = (await signoff("token", "create", "acme", "--auditor")).strip()
    posts = ["/v1/calls", "/v1/checks", f"{call}/claim", f"{call}/result", "/mcp"]
    for method, path in [("GET", "/v1/tools"), ("GET", call), ("DELETE", call), *(("POST", path) for path in posts)]:
        assert (await ci.send(method, path, json={}))[1]["error"] == "not_allowed"
    _, page = await ci.send("GET", "/v1/audit")
    assert [r.get("purpose") for r in page["records"] if r["event"] == "token_created"] == [None, "audit"]
    assert [row["purpose"] for row in await signoff.json("token", "list")] == ["audit", "calls"]
    assert "takes no --only" in await signoff.refusal("token", "create", "b", "--auditor", "--only", "deploy")

    secret, ci.token = ci.token, ci.token.removeprefix("audit-")
    assert (await ci.send("GET", "/v1/tools"))[1]["error"] == "token_wrong"
    await signoff("token", "revoke", "acme")
    ci.token = secret
    assert (await ci.send("GET", "/v1/audit"))[1]["error"] == "token_revoked"


async def test_pages_are_bounded_and_miss_nothing_even_with_nothing_exposed(world, auditor, monkeypatch):
    monkeypatch.setattr(trail, "PAGE", 4)
    monkeypatch.setattr(trail, "PAGE_BYTES", 1_000)
    await world.serve(Agent("support"))
    for size in (0, 0, 0, 0, 2_000, 0):
        await world.store.audit.add({"at": 1, "event": "refused", "reason": "x" * size})
    pages, cursor = [], ""
    while records := (page := (await auditor.send("GET", f"/v1/audit?cursor={cursor}"))[1])["records"]:
        pages, cursor = [*pages, records], page["cursor"]
    assert [len(each) for each in pages] == [4, 2, 1] and page["cursor"] == cursor
    assert [record for each in pages for record in each] == await world.audit()
    for wrong in ("$", "yesterday", "1-", "9" * 20):
        assert (await auditor.send("GET", f"/v1/audit?cursor={wrong}"))[0] == 400


async def test_the_commands_print_the_same_without_redis(configured, ci, auditor, signoff, monkeypatch):
    monkeypatch.setattr(trail, "PAGE", 3)
    call_id = await ci.start(arguments={"version": "=1+1", "password": "hunter2-hunter2"}, started_by=DAN)
    await configured.slack.click(ADA, await configured.card(), "Approve")
    await ci.get(call_id)
    commands = [["audit"], ["audit", "--csv"], ["audit", "--json", "--since", "1h", "--person", DAN], ["report"]]
    direct = [await signoff(*words) for words in commands]

    far_from_redis(configured, auditor.token)
    assert [await signoff(*words) for words in commands] == direct and all(direct) and "hunter2" not in str(direct)
    assert "needs REDIS_URL" in await signoff.refusal("audit", "--verify")

    cursor = await configured.store.connection.command("XADD", configured.store.connection.key("audit"), "*", 3, "{")
    result = await signoff.run("audit")
    assert (result.exit_code, result.stdout) == (1, direct[0]) and f"{cursor.decode()} is damaged" in result.stderr


async def test_a_token_for_calls_leaves_the_commands_to_the_store(configured, ci, auditor, signoff):
    os.environ.update(SIGNOFF_URL=configured.bots[0].url, SIGNOFF_TOKEN=ci.token)
    assert len(await signoff.audit()) == 2
    far_from_redis(configured, ci.token)
    assert "SIGNOFF_TOKEN is not an auditor's" in (await signoff.refusal("audit")).partition(". ")[0]
    far_from_redis(configured, auditor.token[:-4] + "0000")
    assert "The token is wrong" in await signoff.refusal("report")


async def test_following_through_the_bot_gives_new_records_once(world, ci, auditor, monkeypatch):
    monkeypatch.setattr(source, "FOLLOW_SECONDS", 0.01)
    far_from_redis(world, auditor.token)
    records = source.ServedTrail().read("0", follow=True, damaged=pytest.fail)
    assert [(await anext(records))["event"] for _ in range(2)] == ["token_created"] * 2
    following = asyncio.ensure_future(anext(records))
    await ci.start()
    assert (await following)["event"] == "asked"
    await records.aclose()


SHOP = """
from signoff.agent import Agent, Approval, permit, tool

@tool(approval=Approval(reviewers=["@finance"]))
def look_up(order: str) -> str: ...

@tool
def refund(order: str) -> str: ...

@permit
def shell(command: str) -> None: ...

agents, exposed = [Agent("support", tools=[look_up, refund])], [shell]
"""


async def test_the_fuller_trail_is_exported_reported_and_simulated(configured, caller, signoff, tmp_path):
    world = configured

    @tool
    def look_up(order: str) -> str:
        return "paid"

    @tool(approval=[Approval(reviewers=["@finance"]), Approval(reviewers=["@security"])])
    def refund(order: str) -> str:
        return "refunded"

    @permit(approval=Approval(reviewers=["@finance"]))
    def shell(command: str) -> None: ...

    world.model.script = play(Call("look_up", order="A-1"), ["=It was paid twice.", Call("refund", order="A-1")])
    bot = await world.serve(Agent("support", tools=[look_up, refund]), exposed=[shell], audit="all", admins=DAN)
    await world.ask()
    await world.slack.click(ADA, await world.card(), "Approve")
    bound = await bot.service.backend.open((await world.runs())[0].id)
    await acts.pause(bound, admin := await acts.in_role(bound, DAN))
    await acts.resume(bound.journal, admin)
    await world.settled()
    await world.slack.click(CY, await world.card(), "Approve")
    await world.saying("Results")
    await world.store.freezes.freeze(Freeze.made("ref*", "operator:sam", "sam", "=HYPERLINK(1)"))
    await world.store.freezes.thaw("ref*", "operator:sam", "sam")
    ci = await caller()
    call_id = await ci.start("shell", {"command": "ls"})
    await world.slack.click(BEN, await world.card(text="shell"), "Approve")
    await ci.get(call_id)
    await ci.claim(call_id)
    await ci.report(call_id, result=None)

    records = await signoff.audit()
    first = {record["event"]: record for record in reversed(records)}
    assert [record["tool"] for record in records if record["event"] == "started"] == ["look_up", "refund", "shell"]
    assert first["approval_opened"]["agent_reason"] == "=It was paid twice."
    assert (first["stage_passed"]["stage"], first["stage_passed"]["voters"]) == (1, [ADA])
    assert [(first[event]["by"], first[event]["role"]) for event in ("paused", "resumed")] == [(DAN, "admin")] * 2
    assert first["frozen"]["frozen"] == first["thawed"]["frozen"] == "ref*" and first["allowed"]["until"].endswith("Z")

    rows = list(csv.DictReader(io.StringIO((await signoff("audit", "--csv")).removeprefix("\ufeff"))))
    assert len(rows) == len(records) and not any(cell.startswith("=") for row in rows for cell in row.values())
    assert {row["policy"]: (row["cards"], row["approved"]) for row in await signoff.json("report")} == dict.fromkeys(
        ["refund: @finance", "refund: @security", "shell: @finance"], (1, 1)
    )
    (tmp_path / "shop.py").write_text(SHOP)
    simulated = json.loads(await signoff("simulate", tmp_path / "shop.py", "--json"))
    changes = {row["tool"]: (row["calls"], row["saved"], row["added"]) for row in simulated["tools"]}
    assert changes == {"look_up": (1, 0, 1), "refund": (1, 1, 0), "shell": (1, 1, 0)}


async def test_a_withdrawn_standing_vote_is_recorded_and_passes_nothing_in_the_report(configured, signoff):
    world = configured

    @tool(approval=Approval(reviewers=["@finance"], quorum=2, standing=Standing(["order"])))
    def refund(order: str, amount: int) -> None: ...

    world.model.script = play(*(Call("refund", order="A-1", amount=amount) for amount in (1, 2)))
    await world.serve(Agent("support", tools=[refund]))
    await world.ask()
    await world.slack.click(ADA, first := await world.card(), "Approve and allow more")
    await world.slack.click(BEN, first, "Approve")
    await world.card(text="amount  2")
    await world.settled()
    await world.slack.click(BEN, await world.card("Stop allowing"), "Stop allowing")

    (withdrawn,) = [record for record in await signoff.audit("--person", ADA) if record["event"] == "vote_withdrawn"]
    assert (withdrawn["voter"], withdrawn["by"], withdrawn["why"]) == (ADA, BEN, "stopped")
    assert [(row["cards"], row["approved"]) for row in await signoff.json("report")] == [(2, 1)]
