"""What is asked just before a call starts, whatever was true when its card was posted."""

from dataclasses import dataclass, replace
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, play
from signoff.agent import Agent, Approval, Budget, ToolError, tool, workflow
from signoff.agent.core.holds import Hold
from signoff.agent.runtime import conditions
from signoff.agent.runtime.conditions.answers import Condition, Go
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"])


def close(world, person):
    world.slack.people[person] = replace(world.slack.people[person], deleted=True)
    world.clock.advance(seconds=11)


async def paused_and_approved(shop, policy):
    card = await shop.card(policy)
    await shop.click(MAYA, await shop.world.card("Pause"), "Pause")
    await shop.click(ADA, card)
    await shop.world.settled()
    return card


async def resume(shop):
    await shop.click(MAYA, await shop.world.card("Resume"), "Resume")


async def test_a_requester_whose_account_is_closed_gets_nothing_and_their_clean_ups_run(world):
    done = []

    @tool
    def revoke():
        done.append("revoke")

    @tool(approval=FINANCE)
    def grant():
        done.append("grant")

    @workflow
    async def access(ctx):
        await ctx.defer(revoke, after=timedelta(days=1))
        await ctx.step(grant)

    await world.serve(access)
    await world.ask("access")
    card = await world.card()
    close(world, MAYA)
    await world.slack.click(ADA, card, "Approve")
    await world.showing(card, "account is closed")
    await world.until(lambda: done)
    await world.settled()
    [run] = await world.runs()
    assert (done, run.ending, run.retryable) == (["revoke"], "failed", False)


async def test_the_vote_of_a_closed_account_does_not_count(shop, world):
    card = await shop.card(Approval(reviewers=[ADA, BEN, CY], quorum=2))
    await shop.click(ADA, card)
    await world.settled()
    close(world, ADA)
    await shop.click(BEN, card)
    again = await world.card(text="someone who approved it has been closed")
    assert await shop.made() == []
    for person in (BEN, CY):
        await shop.click(person, again)
    assert await shop.made() == [120]


async def test_while_slack_cannot_say_a_gated_call_is_held_and_any_other_goes_on(shop, world):
    card = await shop.card(Approval(reviewers=[ADA], when=lambda amount: amount > 50))
    await world.settled()
    world.clock.advance(minutes=2)
    world.slack.fail("users.info", 500, 1000)
    await shop.click(ADA, card)
    await world.showing(card, "cannot find out whether this may start")
    world.model.script = play(Call("refund", order="A-2", amount=5))
    [held] = await world.runs()
    await world.store.start((await (await world.store.open(held.id)).events())[0].model_copy(), admitted=True)
    await world.until(lambda: shop.refunds)
    assert await shop.made() == [5]
    world.slack.fail("users.info", 500, 0)
    await shop.later(seconds=11)
    assert await shop.made() == [5, 120]


async def test_a_check_that_a_deploy_has_tightened_refuses_the_call(shop, world):
    def at_most_100(amount):
        if amount > 100:
            raise ToolError("That is over the new limit.")

    card = await shop.card(FINANCE)
    await shop.deploy(FINANCE, check=at_most_100)
    await shop.click(ADA, card)
    await world.showing(card, "over the new limit")
    assert await shop.made() == []


async def test_a_check_that_cannot_find_out_holds_the_call_and_keeps_its_vote(shop, world):
    is_down = []

    def in_the_database():
        if is_down:
            raise ConnectionError

    card = await shop.card(FINANCE, check=in_the_database)
    is_down.append(True)
    await shop.click(ADA, card)
    await world.showing(card, "raises ConnectionError")
    assert await shop.made() == []
    is_down.clear()
    await shop.later(seconds=11)
    assert await shop.made() == [120]


@pytest.mark.parametrize(("users", "said"), [([DAN], "may no longer use support"), (["@gone"], "cannot be found")])
async def test_users_that_a_deploy_has_tightened_keep_the_call_from_running(shop, world, users, said):
    card = await shop.card(FINANCE)
    await world.redeploy(Agent("support", tools=shop.agent(FINANCE).tools, users=users))
    await shop.click(ADA, card)
    await world.showing(card, said)
    assert await shop.made() == []


async def test_an_edit_that_a_deploy_has_forbidden_is_refused_in_a_form_that_was_open(shop, world):
    card = await shop.card(Approval(reviewers=["@finance"], editable=True), 10)
    await shop.click(ADA, card, "Edit")
    await world.until(lambda: world.slack.modal(ADA))
    await shop.deploy(Approval(reviewers=["@finance"], editable=["order"]))
    await world.slack.submit(ADA, {"Amount": "9000"})
    assert "no longer lets that be edited" in world.slack.modal(ADA).shown and await shop.made() == []
    await world.slack.close_modal(ADA)
    await shop.click(ADA, card, "Edit")
    assert list((await world.until(lambda: world.slack.modal(ADA))).inputs) == ["Order"]


async def test_an_edit_that_was_made_before_a_deploy_forbade_it_does_not_run(shop, world):
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2, editable=True), 10)
    await shop.edit(ADA, card, Amount="9000")
    await shop.deploy(Approval(reviewers=["@finance"], quorum=2, editable=["order"]))
    await shop.click(BEN, card)
    await world.showing(card, "edited amount, which the policy no longer allows")
    assert await shop.made() == []


@pytest.mark.parametrize(
    ("stored", "current", "hours", "lapses"),
    [(24, 24, 23, False), (24, 24, 720, True), (None, None, 720, False), (None, 1, 2, True), (1, None, 2, True)],
)
async def test_an_approval_lapses_by_the_stricter_of_the_stored_and_the_current_time(
    shop, world, stored, current, hours, lapses
):
    def policy(valid):
        return Approval(reviewers=["@finance"], valid_for=valid and timedelta(hours=valid))

    await paused_and_approved(shop, policy(stored))
    await shop.deploy(policy(current))
    await shop.later(hours=hours)
    await resume(shop)
    assert await shop.made() == ([] if lapses else [120])
    if lapses:
        await shop.click(BEN, await world.card(text="has lapsed"))
        assert await shop.made() == [120]


@pytest.mark.parametrize("is_paused", [False, True])
async def test_a_workflows_approval_outlasts_its_sleep_and_not_a_pause(shop, world, is_paused):
    done = []

    def deploy():
        done.append("deploy")

    @workflow
    async def release(ctx):
        await ctx.approve("Release?", FINANCE)
        await ctx.sleep(timedelta(days=3))
        await ctx.step(deploy)

    await world.serve(release)
    await world.ask("release")
    await shop.click(ADA, await world.card())
    await shop.later(days=2)
    if is_paused:
        await shop.click(MAYA, await world.card("Pause"), "Pause")
    await shop.later(days=30)
    if is_paused:
        await resume(shop)
        again = await world.card(text="has lapsed")
        assert done == []
        await shop.click(ADA, again)
    await world.settled()
    assert done == ["deploy"]


async def test_a_stage_that_a_deploy_adds_is_explained_and_linked(shop, world):
    card = await shop.card(FINANCE)
    await shop.deploy([FINANCE, Approval(reviewers=["@security"])])
    await shop.click(ADA, card)
    again = await world.card(text="Asked again. The policy has changed")
    await world.until(lambda: again.ts.replace(".", "") in str(world.slack.latest(card).blocks))
    assert "The policy has changed" in world.slack.latest(card).shown


async def test_a_budget_whose_owner_has_no_lasting_name_gates_the_call_and_says_why(shop):
    @dataclass
    class Customer:
        balance: int

    card = await shop.card(Approval(reviewers=["@finance"], budget=Budget("each", 500, per=lambda: Customer(7))))
    assert "its `per` gave a Customer" in card.shown.replace("its per", "its `per`") and await shop.made() == []


async def test_a_window_that_a_deploy_lengthens_counts_the_earlier_charges(shop, world):
    def policy(**window):
        return Approval(reviewers=["@finance"], budget=Budget("calls", 1, window=timedelta(**window)))

    await shop.ask(policy(seconds=8))
    await world.saying("Results")
    await shop.deploy(policy(hours=1))
    await shop.later(minutes=5)
    await world.ask("again")
    await world.card(text="Over the budget")
    assert await shop.made() == [120]


async def test_a_new_condition_is_a_function_and_a_row_and_its_pin_is_checked_in_the_write(shop, world, monkeypatch):
    connection, asked = world.store.connection, []

    async def is_unlocked(start):
        version = int(await connection.command("HGET", connection.key("lock"), "version") or 0)
        asked.append(version)
        if version:
            return Hold("The books are being closed.") if version == 1 else Go({"lock": version})
        await connection.command("HSET", connection.key("lock"), "version", 1)
        return Go({"lock": version})

    monkeypatch.setattr(conditions, "CONDITIONS", [Condition(is_unlocked), *conditions.CONDITIONS])
    card = await shop.card(FINANCE)
    await shop.click(ADA, card)
    await world.showing(card, "The books are being closed.")
    assert (asked[:2], await shop.made()) == ([0, 1], [])
    await connection.command("HSET", connection.key("lock"), "version", 2)
    await shop.later(minutes=2)
    assert await shop.made() == [120] and len(await shop.records("voted")) == 1


@pytest.mark.parametrize("id", ["approve_quickly", "approve", "show_all", ""])
async def test_a_form_with_an_unknown_id_is_refused(shop, world, id):
    await shop.click(ADA, await shop.card(FINANCE), "Reject")
    (await world.until(lambda: world.slack.modal(ADA))).source["callback_id"] = id
    await world.slack.submit(ADA)
    assert "I do not know that form" in world.slack.modal(ADA).shown
    assert (await shop.made(), await shop.records("rejected"), len(world.cards())) == ([], [], 1)
