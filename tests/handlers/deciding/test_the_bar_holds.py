"""Nothing runs with fewer or other votes than the policy asks, whatever happens while it waits."""

from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, play
from signoff.agent import Agent, Approval, tool
from signoff.sandbox import Call


@pytest.mark.parametrize("looser", [None, True, Approval(reviewers=[DAN]), Approval(reviewers=["@finance"])])
async def test_a_deploy_does_not_loosen_an_open_approval(shop, looser):
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2))
    await shop.deploy(looser)
    await shop.refused(DAN, card, "not among")
    await shop.refused(MAYA, card, "someone else")
    await shop.click(ADA, card)
    assert await shop.made() == []


@pytest.mark.parametrize("wrapped", [lambda function: function, partial], ids=["plain", "partial"])
async def test_a_deploy_that_rewrites_a_callback_does_not_loosen_it(world, shop, wrapped):
    card = await shop.card(Approval(reviewers=wrapped(lambda: [ADA])))
    await shop.deploy(Approval(reviewers=wrapped(lambda: [DAN])))
    await shop.refused(DAN, card, "not among")
    await shop.click(ADA, card)
    assert await shop.made() == []
    await shop.click(DAN, await world.card(text="For @Dan"))
    assert await shop.made() == [120]


@pytest.mark.parametrize(
    ("stricter", "voters"),
    [
        (Approval(reviewers=["@security"]), [CY]),
        (Approval(reviewers=["@finance"], quorum=2), [ADA, BEN]),
        ([Approval(reviewers=["@finance"]), Approval(reviewers=["@security"])], [ADA, CY]),
    ],
)
async def test_votes_must_also_satisfy_the_policy_in_force_at_the_start(world, shop, stricter, voters):
    first = await shop.card(Approval(reviewers=["@finance"]))
    await shop.deploy(stricter)
    await shop.click(ADA, first)
    await world.showing(first, "needs a new approval")
    second = await world.card()
    for voter in voters:
        assert await shop.made() == []
        await shop.click(voter, second)
    assert await shop.made() == [120]


async def test_votes_that_satisfy_a_changed_policy_are_not_asked_for_again(shop):
    card = await shop.card(Approval(reviewers=["@finance"]))
    await shop.deploy(Approval(reviewers=[ADA, CY]))
    await shop.click(ADA, card)
    assert await shop.made() == [120]


async def test_a_deploy_that_ends_an_escalation_path_needs_the_usual_reviewers(world, shop):
    card = await shop.card(Approval(reviewers=[ADA], escalate_after=timedelta(hours=1), escalate_to=[DAN]))
    await shop.later(hours=1)
    await shop.deploy(Approval(reviewers=[ADA]))
    await shop.click(DAN, card)
    assert await shop.made() == []
    await shop.click(ADA, await world.card())
    assert await shop.made() == [120]


async def test_an_edit_after_a_deploy_still_needs_the_first_reviewers(world, shop):
    first = await shop.card(Approval(reviewers=[ADA]))
    await shop.deploy(Approval(reviewers=[DAN], editable=True))
    await shop.click(ADA, first)
    second = await world.card("Edit")
    await shop.edit(DAN, second, Amount="9000")
    assert await shop.made() == []
    await shop.click(ADA, second)
    assert await shop.made() == [9000]


async def test_a_default_that_a_deploy_adds_is_shown_before_it_runs(world, shop):
    @tool(approval=Approval(reviewers=[ADA]))
    def refund(order: str, amount: Decimal, currency: str = "EUR") -> None:
        shop.refunds.append((currency, amount))

    card = await shop.card(Approval(reviewers=[ADA]))
    await world.restart(Agent("support", tools=[refund]))
    await shop.click(ADA, card)
    assert await shop.made() == []
    await world.showing(card, "EUR")
    await shop.click(ADA, card)
    assert await shop.made() == [120]


async def test_a_preview_that_has_moved_voids_the_votes(world, shop):
    main = ["abc123"]
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2), preview=lambda: f"main is at {main[0]}")
    assert "main is at abc123" in card.shown
    await shop.click(ADA, card)
    main[0] = "def456"
    await shop.click(BEN, card)
    again = await world.showing(card, "main is at def456")
    assert all(words in again.shown for words in ("no longer count", "0 of 2", "abc123 → main is at def456"))
    assert "SFINANCE" in (await world.saying("has changed")).notified
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "changed since you saw")
    for voter in (ADA, BEN):
        assert await shop.made() == []
        await shop.click(voter, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize("working", [0, 1])
async def test_a_preview_that_fails_stops_the_call(world, shop, working):
    previews = ["fine"] * working
    await shop.ask(Approval(reviewers=[ADA]), preview=lambda: previews.pop())
    if working:
        await shop.click(ADA, await world.card())
    await world.saying("Results: Error: The preview of refund failed")
    assert await shop.made() == []


@pytest.mark.parametrize("ending", ["rejected", "expired"])
async def test_a_call_that_was_denied_cannot_be_split_into_small_ones(world, shop, ending):
    policy = Approval(reviewers=[ADA], when=lambda amount: amount > 50, expire_after=timedelta(hours=1))
    card = await shop.card(policy)
    world.model.script = play(Call("refund"), [Call("refund", order="A-1", amount=40)] * 3)
    await (world.fill(ADA, card, "Reject") if ending == "rejected" else shop.later(hours=1))
    await world.card("Approve all", "3 calls of refund")
    assert await shop.made() == []


async def test_run_again_needs_every_vote_that_the_call_did(world, shop):
    shop.timeouts = 1
    card = await shop.card([Approval(reviewers=["@finance"], quorum=2), Approval(reviewers=[CY])])
    for voter in (ADA, BEN, CY):
        await shop.click(voter, card)
    doubt = await world.card("Run again")
    for button in ("Run again", "It ran", "Give up"):
        await shop.refused(MAYA, doubt, "someone else", button)
        await shop.refused(DAN, doubt, "not among", button)
    for voter in (ADA, BEN, CY):
        assert await shop.made() == [120]
        await shop.click(voter, doubt, "Run again")
    assert await shop.made() == [120, 120]


async def test_run_again_must_satisfy_the_policy_in_force(world, shop):
    shop.timeouts = 1
    await shop.click(ADA, await shop.card(Approval(reviewers=[ADA, BEN])))
    doubt = await world.card("Run again")
    await shop.deploy(Approval(reviewers=[ADA]))
    await shop.click(BEN, doubt, "Run again")
    assert await shop.made() == [120]
    await shop.click(ADA, await world.card())
    assert await shop.made() == [120, 120]


async def test_a_doubt_goes_to_those_whom_the_approval_was_escalated_to(world, shop):
    shop.timeouts = 1
    await shop.click(DAN, await shop.card(Approval(reviewers=[MAYA], escalate_to=[DAN])))
    await shop.click(DAN, await world.card("It ran"), "It ran")
    await world.saying("Results: The call ran")
    assert await shop.made() == [120]


async def test_a_reassignment_keeps_the_quorum_and_the_later_stages(world, shop):
    card = await shop.card([Approval(reviewers=["@finance"], quorum=2), Approval(reviewers=[CY])])
    await shop.click(ADA, card)
    await shop.reassign(DAN, MAYA, ADA)
    await world.showing(card, "Handed to @Dan")
    await shop.refused(BEN, card, "not among")
    await shop.refused(MAYA, card, "someone else")
    await shop.refused(ADA, card, "already approved")
    await shop.click(DAN, await world.card(channel=world.slack.dm(DAN)))
    assert await shop.made() == []
    await shop.click(CY, card)
    assert await shop.made() == [120]
    [record] = await shop.records("reassigned")
    assert (record["by"], record["reviewers"]) == ("operator:sam", [DAN, MAYA, ADA])


@pytest.mark.parametrize("value", ["nonsense", "0000000000000000:1:0", "{run}:9:0", "{run}:1:7"])
async def test_a_button_whose_value_names_nothing_open_approves_nothing(world, shop, value):
    card = await shop.card(Approval(reviewers=[ADA]))
    await world.settled()
    [run] = await world.runs()
    card.controls[0][2]["value"] = value.format(run=run.id)
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA)
    assert await shop.made() == []
