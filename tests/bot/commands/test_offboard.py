"""`signoff offboard`, and `signoff cancel` for many runs."""

import os
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, play
from signoff.agent import Agent, Approval, Standing, tool, workflow
from signoff.agent.core.oversight.freezes import Freeze
from signoff.sandbox import Call
from signoff.store.absences import Absence, Absences
from signoff.store.callers.tokens import Tokens
from signoff.store.oversight import inventory


@pytest.fixture
async def office(configured):
    """`support` refunds through `billing`, `deploy` waits for @security, and `access` ends with a clean-up to come."""
    configured.done = []

    @tool(approval=Approval(reviewers=["@finance"], standing=Standing([])))
    def refund(order: str):
        configured.done.append(order)

    @tool(approval=Approval(reviewers=["@security"]))
    def release():
        pass

    @tool
    def revoke():
        configured.done.append("revoked")

    @workflow
    async def access(ctx):
        await ctx.defer(revoke, after=timedelta(days=7))

    @workflow
    async def deploy(ctx):
        await ctx.step(release)

    @workflow
    async def billing(ctx):
        await ctx.step(refund, order="A-1")
        await ctx.sleep(timedelta(minutes=1))
        await ctx.step(refund, order="A-2")

    configured.model.script = play(Call("billing"))
    await configured.serve(Agent("support", tools=[billing]), access, deploy)

    async def begin(*requests):
        for text, user in requests:
            await configured.ask(text, user)
        await configured.settled()

    async def endings():
        await configured.settled()
        return {(run.agent, run.requester.id): run.ending for run in await configured.runs()}

    configured.begin, configured.endings = begin, endings
    return configured


@pytest.mark.parametrize(
    ("options", "cancelled"),
    [
        (["--all"], {("support", MAYA), ("support", DAN), ("deploy", MAYA)}),
        (["--agent", "Billing"], {("support", MAYA), ("support", DAN)}),
        (["--tool", "rel*"], {("deploy", MAYA)}),
        (["--requester", "Maya@example.com", "--agent", "support"], {("support", MAYA)}),
    ],
)
async def test_the_runs_that_match_are_cancelled_and_those_that_are_done_keep_their_clean_ups(
    office, signoff, options, cancelled
):
    await office.begin(("support go", MAYA), ("support go", DAN), ("deploy", MAYA), ("access", MAYA))
    assert f"Cancelled {len(cancelled)} run" in await signoff("cancel", *options, "--yes")
    assert {run for run, ending in (await office.endings()).items() if ending == "cancelled"} == cancelled
    assert "No open run matches" in await signoff("cancel", *options, "--yes")
    assert office.done == [] and (await office.endings())["access", MAYA] == "done"


async def test_a_clean_up_that_a_freeze_holds_is_named_and_fails_the_offboarding(office, signoff):
    await office.begin(("access", ADA), ("access", MAYA))
    await office.store.freezes.freeze(Freeze.made("revoke", "operator:kim", "kim", "an incident"))
    runs = {run.requester.id: run.id for run in await office.runs()}
    held = "The clean-up revoke of run {} will not run until `signoff thaw revoke`. kim froze revoke: an incident."
    for _ in ("first", "again"):
        result = await signoff.run("offboard", ADA, "--yes")
        assert result.exit_code == 1 and held.format(runs[ADA]) in result.stderr and runs[MAYA] not in result.output
        await office.settled()
    result = await signoff.run("cancel", runs[MAYA])
    assert result.exit_code == 0 and held.format(runs[MAYA]) in result.stderr and office.done == []
    await signoff("thaw", "revoke")
    await signoff("offboard", ADA, "--yes")


async def test_nothing_is_cancelled_without_a_yes_or_on_a_slip(office, signoff):
    await office.begin(("deploy", MAYA))
    await office.until(lambda: inventory.read(office.store.connection))
    asked = await signoff.run("cancel", "--all", stdin="")
    assert asked.exit_code == 1 and "Cancel 1 run in Redis at" in asked.output
    for options, cause in [
        ([], "Give RUN, or --all"),
        (["--all", "--agent", "deploy"], "Give RUN, or --all"),
        (["--agent", "deploy", "--requester", ""], "--requester is empty"),
        (["--tool", "relaese"], "Did you mean release?"),
        (["--requester", "nobody@example.com"], "Give their user id"),
    ]:
        assert cause in await signoff.refusal("cancel", *options, "--yes")
    assert await office.endings() == {("deploy", MAYA): None}


async def test_all_that_a_closed_account_has_is_ended_and_a_repeat_changes_nothing(office, signoff):
    tokens, absences, until = Tokens(office.store), Absences(office.store), office.clock.now() + 86_400
    await office.begin(("deploy", ADA), ("access", ADA), ("support go", MAYA))
    await office.slack.click(ADA, await office.card("Approve and allow more"), "Approve and allow more")
    await office.settled()
    await tokens.create("laptop", "operator:kim", person=ADA)
    await tokens.create("ci", "operator:kim")
    for absent, delegate in ((ADA, DAN), (CY, ADA), (MAYA, DAN)):
        await absences.set(absent, Absence(until=until, delegate=delegate))
    office.slack.people[ADA].deleted = True

    said = await signoff("offboard", "Ada@Example.com", "--yes", "--by", "kim")
    assert "Cancelled 1 run." in said and "Revoked 1 token: laptop." in said
    assert "Ended 1 standing vote and 2 delegations." in said and "still open" not in said
    await office.later(minutes=2)
    assert await office.endings() == {("deploy", ADA): "cancelled", ("access", ADA): "done", ("support", MAYA): None}
    assert office.done == ["A-1", "revoked"] and office.cards(text="A-2")
    assert {token.name: token.state for token in await tokens.all()} == {"ci": "active", "laptop": "revoked"}
    assert {who: away.delegate for who, away in (await absences.everyone()).items()} == {ADA: None, CY: None, MAYA: DAN}

    before = await office.audit()
    [record] = [record for record in before if record["event"] == "offboarded"]
    assert (record["by"], record["person"], record["cleaned_up"]) == ("operator:kim", ADA, 1)
    assert "Cancelled 0 runs." in await signoff("offboard", ADA.lower(), "--yes")
    assert [record["event"] for record in (await office.audit())[len(before) :]] == ["offboarded"]
    assert "offboarded" in await signoff("audit")


async def test_a_closed_account_that_has_only_a_token_is_found_by_its_address(office, signoff):
    await Tokens(office.store).create("laptop", "operator:kim", person=DAN)
    office.slack.people[DAN].deleted = True
    assert "Revoked 1 token" in await signoff("offboard", "dan@example.com", "--yes")


async def test_the_waits_that_need_the_leaver_are_named_while_slack_still_lists_them(office, signoff):
    await office.begin(("deploy", MAYA), ("support go", MAYA))
    assert "Every open wait has enough reviewers" in await signoff("offboard", BEN, "--yes")
    said = await signoff("offboard", CY, "--yes")
    [run] = [run for run in await office.runs() if run.agent == "deploy"]
    assert f"{run.id}-w1  release for Maya, asks @security" in said and "left for 1 wait." in said
    assert "account is still open" in said


async def test_without_slack_the_store_is_still_dealt_with_and_it_is_no_success(office, signoff):
    await office.begin(("deploy", MAYA), ("deploy", DAN))
    os.environ["SLACK_BOT_TOKEN"] = "xoxb-revoked"
    result = await signoff.run("offboard", "maya@example.com", "--yes")
    assert result.exit_code == 1 and "Not checked without Slack: 1 wait" in result.stdout
    assert await office.endings() == {("deploy", MAYA): "cancelled", ("deploy", DAN): None}


async def test_a_slip_is_no_success(office, signoff):
    for person, cause in [("UNOBODY", "nor does Slack know"), ("@finance", "is a group"), ("", "is no user id")]:
        assert cause in await signoff.refusal("offboard", person, "--yes")
    assert (await signoff.run("offboard", MAYA, stdin="n\n")).exit_code == 1
    assert MAYA not in [record.get("person") for record in await office.audit()]
