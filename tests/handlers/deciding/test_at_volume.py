"""Titles, checks, notes, budgets, standing votes, Ask and delegates, as people meet them in Slack."""

from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, play
from signoff.agent import Approval, Budget, Standing, ToolError
from signoff.sandbox import Call

ALLOW = "Approve and allow more"
STANDING = Approval(reviewers=["@finance"], standing=Standing(["order"], times=2, within=timedelta(minutes=30)))
BUDGET = Approval(reviewers=["@finance"], name="Refunds", budget=Budget("refunds", 100, of=lambda amount: amount))


def title(order, amount):
    return f"Refund ${amount:.2f} on {order}"


def refunds(*amounts, order="A-1"):
    return [Call("refund", order=order, amount=amount) for amount in amounts]


async def begin(world, shop, policy, *turns, **options):
    world.model.script = play(*turns)
    await world.serve(shop.agent(policy, **options))
    await world.ask("refund them")


async def test_a_title_names_the_call_everywhere_and_the_arguments_stay(world, shop):
    policy = Approval(reviewers=["@finance"], name="Large refunds", editable=True)
    card = await shop.card(policy, title=title, note=lambda: "3 refunds today")
    assert card.shown.startswith("✋ Approve Refund $120.00 on A-1?") and "Refund $120.00 on A-1" in card.text
    assert all(
        words in card.shown for words in ("amount  120", "Policy: Large refunds", "For reference: “3 refunds today")
    )
    for button in ("Reject", "Edit", "Ask"):
        await world.slack.close_modal(ADA)
        await shop.click(ADA, card, button)
        assert "Refund $120.00 on A-1" in (await world.until(lambda: world.slack.modal(ADA))).shown
    await shop.edit(ADA, card, Amount="80")
    await world.saying("Done · Refund $80.00 on A-1 ran")
    assert "Refund $80.00 on A-1" in world.slack.latest(card).shown


async def test_a_check_refuses_an_edit_beside_its_field(world, shop):
    def check(amount):
        if amount > 120:
            raise ToolError("The order came to only 120.")

    await shop.edit(ADA, await shop.card(Approval(reviewers=[ADA], editable=True), check=check), Amount="890")
    assert world.slack.modal(ADA).errors == {"Amount": "The order came to only 120."} and await shop.made() == []


async def test_calls_within_a_budget_run_unasked_and_the_card_of_the_next_says_what_was_used(world, shop):
    await begin(world, shop, BUDGET, refunds(40, 40, 40))
    card = await world.card()
    assert await shop.made() == [40, 40] and "needs 40, with 20 of 100 left per day." in card.shown
    await shop.click(ADA, card)
    started = await shop.records("started")
    assert [(record["approvers"], "excused" in record) for record in started] == [
        ([], True),
        ([], True),
        ([ADA], False),
    ]
    assert started[0]["excused"][0]["budget"]["name"] == "refunds"


async def test_a_standing_vote_covers_what_it_says_and_is_counted_on_its_card(world, shop):
    await begin(world, shop, STANDING, *refunds(1), *refunds(2, order="A-2"), *refunds(3, 4, 5))
    first = await world.card(ALLOW)
    assert "up to 2 more calls of refund with the same order in this run, for 30 minutes" in first.shown
    await shop.click(ADA, first, ALLOW)
    await shop.click(BEN, await world.card(text="A-2"))
    await world.card(text="amount  5")
    assert await shop.made() == [1, 2, 3, 4] and len(world.said("✋") + world.said("Approved by")) == 3
    assert "2 of 2 were used" in world.slack.latest(first).shown and world.slack.latest(first).buttons == []
    [granted], votes = await shop.records("standing_granted"), await shop.records("voted")
    assert (granted["by"], granted["same"], granted["times"]) == (ADA, ["order"], 2)
    assert [vote.get("standing") for vote in votes] == [None, None, granted["wait"], granted["wait"]]


@pytest.mark.parametrize("end", ["stopped", "time"])
async def test_a_standing_vote_can_be_stopped_and_its_button_goes_when_its_time_is_up(world, shop, end):
    await begin(world, shop, STANDING, *refunds(1), *refunds(2, order="A-2"), *refunds(3))
    await shop.click(ADA, first := await world.card(ALLOW), ALLOW)
    await world.card("Stop allowing", "0 of 2 used")
    if end == "stopped":
        await shop.refused(DAN, first, "Only the requester and the reviewers", "Stop allowing")
        await shop.click(MAYA, first, "Stop allowing")
        assert [(record["by"], record["why"]) for record in await shop.records("standing_ended")] == [(MAYA, "stopped")]
    else:
        await shop.later(minutes=31)
    await world.until(lambda: world.slack.latest(first).buttons == [])
    await shop.click(BEN, await world.card(text="A-2"))
    await world.card(text="amount  3")
    assert await shop.made() == [1, 2]


async def test_a_reviewer_asks_the_requester_replies_and_the_model_reads_both(world, shop):
    card = await shop.card(Approval(reviewers=["@finance"]))
    await shop.refused(DAN, card, "not among", "Ask")
    await world.fill(ADA, card, "Ask", {"Question": "Was it <!channel> damaged?"})
    question = await world.card("Reply")
    assert MAYA in question.notified
    await shop.refused(BEN, question, "for the person who made the request", "Reply")
    await world.fill(MAYA, question, "Reply", {"Reply": "Yes, cracked."})
    assert "Yes, cracked." in (await world.saying("replied about", world.slack.dm(ADA))).shown
    assert "Approve" in (await world.showing(card, "Yes, cracked.")).buttons
    await shop.click(ADA, card)
    answer = await world.saying("Results:")
    assert "damaged?" in answer.shown and "Yes, cracked." in answer.shown
    told = [(r["event"], r["by"], r["text"]) for r in await world.audit() if "text" in r]
    assert told == [("queried", ADA, "Was it <!channel> damaged?"), ("replied", MAYA, "Yes, cracked.")]


async def test_a_card_names_a_delegate_and_their_vote_is_audited_as_for_the_reviewer(world, shop):
    card = await shop.card(Approval(reviewers=[ADA], delegable=True))
    await world.ask(f"away until Monday <@{CY}>", ADA)
    await world.showing(card, "Cy stands in for @Ada, who is away")
    await shop.click(CY, card)
    await world.showing(card, "Approved by @Cy for @Ada")
    assert [(vote["by"], vote["on_behalf_of"]) for vote in await shop.records("voted")] == [(CY, ADA)]
