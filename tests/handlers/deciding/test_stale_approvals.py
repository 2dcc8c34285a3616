"""Reminders, escalation and expiry."""

import asyncio
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, OPS, play
from signoff.agent import Agent, Approval, ask_human
from signoff.bot.replica import jobs
from signoff.sandbox import Call
from signoff.store.slack.reminders import CLAIM_SECONDS, LONGEST_GATHER

HOUR = timedelta(hours=1)
HOURLY = Approval(reviewers=[ADA], remind_every=HOUR)


def reminders(world, person):
    return world.said("Reminder", world.slack.dm(person))


async def pass_time(shop, **duration):
    await shop.later(**duration)
    await shop.later(seconds=LONGEST_GATHER)


async def test_a_reminder_comes_once_a_period_however_many_replicas_run(world, shop):
    card = await shop.card(Approval(reviewers=[ADA]))
    for _ in range(2):
        await world.serve(shop.agent(Approval(reviewers=[ADA])))
    await pass_time(shop, hours=3, minutes=50)
    assert reminders(world, ADA) == []
    for sent, wait in enumerate([10, 240, 240], 1):
        await shop.later(minutes=wait)
        world.clock.advance(seconds=LONGEST_GATHER)
        await asyncio.gather(*(jobs.send_reminders(bot.service.backend) for bot in world.bots))
        await world.until(lambda sent=sent: len(reminders(world, ADA)) >= sent)
        await world.settled()
        assert len(reminders(world, ADA)) == sent
    last = reminders(world, ADA)[-1]
    assert ADA in last.notified and card.ts.replace(".", "") in str(last.blocks)


async def test_the_scheduler_sends_reminders_by_itself(world, shop):
    await shop.card(Approval(reviewers=[ADA], remind_every=timedelta(seconds=0.2)))
    await world.saying("Reminder", world.slack.dm(ADA))


async def test_downtime_ends_in_one_reminder(world, shop):
    await shop.card(HOURLY)
    await world.settled()
    await world.stop()
    world.clock.advance(days=3)
    await world.restart()
    await pass_time(shop, seconds=1)
    await pass_time(shop, minutes=50)
    assert len(reminders(world, ADA)) == 1


async def test_reminders_can_be_turned_off(world, shop):
    await shop.card(Approval(reviewers=[ADA], remind_every=None))
    await pass_time(shop, days=3)
    assert reminders(world, ADA) == []


@pytest.mark.parametrize("how", ["approved", "cancelled", "reassigned", "next stage"])
async def test_a_reminder_that_is_already_gathered_does_not_follow_a_decision(world, shop, how):
    stages = [Approval(reviewers=["@finance"], remind_every=HOUR), *[Approval(reviewers=[CY])] * (how == "next stage")]
    card = await shop.card(stages)
    await shop.later(hours=1)
    if how == "reassigned":
        await shop.reassign(DAN)
    elif how == "cancelled":
        await shop.click(MAYA, await world.card("Cancel"), "Cancel")
    else:
        await shop.click(BEN, card)
    await pass_time(shop, minutes=2)
    assert world.said("Reminder") == []


async def test_only_those_who_can_still_vote_are_reminded(world, shop):
    card = await shop.card(Approval(reviewers=["@finance", MAYA, CY], quorum=2, remind_every=HOUR))
    await shop.click(ADA, card)
    await pass_time(shop, hours=1)
    assert sorted(message.channel for message in world.said("Reminder")) == [world.slack.dm(BEN), world.slack.dm(CY)]


async def test_waits_that_go_stale_at_different_times_share_a_reminder(world, shop):
    await shop.card(HOURLY)
    for count in (2, 3, 4):
        await shop.later(minutes=5)
        await world.ask(f"request {count}")
        await world.until(lambda count=count: len(world.cards()) == count)
    await pass_time(shop, minutes=45)
    for _ in range(3):
        await pass_time(shop, minutes=5)
    assert len(reminders(world, ADA)) == 1
    await pass_time(shop, minutes=15)
    _, second = reminders(world, ADA)
    assert "3 requests are waiting" in second.shown
    assert second.shown.index("request 2") < second.shown.index("request 3") < second.shown.index("request 4")


async def test_a_question_gets_reminders_too(world, shop):
    world.model.script = play(Call("ask_human", question="Which order?"))
    await world.serve(Agent("support", tools=[ask_human]))
    await world.ask()
    await world.card("Answer")
    await pass_time(shop, hours=4)
    [reminder] = reminders(world, MAYA)
    assert "Answer the question “Which order?”" in reminder.shown


async def test_a_reminder_goes_to_whoever_is_on_call_by_then(world, shop):
    on_call = [ADA]
    await shop.card(Approval(reviewers=lambda: on_call, remind_every=HOUR))
    on_call[:] = [DAN]
    await pass_time(shop, hours=1)
    assert [message.channel for message in world.said("Reminder")] == [world.slack.dm(DAN)]


async def test_a_large_group_is_reminded_once_under_its_card(world, shop):
    world.slack.add_group("SCROWD", "crowd", [world.slack.add_person(f"UX{n}", f"X{n}").id for n in range(30)])
    await shop.card(Approval(reviewers=["@crowd"], remind_every=HOUR))
    await pass_time(shop, hours=1)
    [reminder] = world.said("is still waiting")
    assert "SCROWD" in reminder.notified and world.said("Reminder") == []


async def test_a_reminder_that_slack_refuses_is_sent_later(world, shop):
    await shop.card(HOURLY)
    await shop.later(hours=1)
    world.slack.fail("chat.postMessage", 500)
    await shop.later(seconds=LONGEST_GATHER)
    await world.until(lambda: any(call.error for call in world.slack.calls))
    assert reminders(world, ADA) == []
    await shop.later(seconds=CLAIM_SECONDS)
    await world.until(lambda: len(reminders(world, ADA)) == 1)


async def test_operators_hear_of_an_approval_whose_reviewers_have_all_left(world, shop):
    card = await shop.card(Approval(reviewers=["@security"], remind_every=HOUR), settings={"ops_channel": OPS})
    await world.settled()
    world.slack.groups["SSECURITY"].members.clear()
    await pass_time(shop, hours=1)
    await world.saying("signoff reassign", OPS)
    await shop.reassign(DAN)
    await shop.click(DAN, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize("second", [ADA, BEN])
async def test_escalation_adds_reviewers_and_keeps_the_quorum(world, shop, second):
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2, escalate_after=HOUR, escalate_to=["@security"]))
    await shop.later(minutes=59)
    await shop.refused(CY, card, "not among")
    await shop.later(minutes=1)
    assert "SSECURITY" in (await world.saying("was escalated")).notified
    await shop.click(CY, await world.card(channel=world.slack.dm(CY)))
    assert await shop.made() == []
    await shop.click(second, card)
    assert await shop.made() == [120]
    assert len(await shop.records("escalated")) == 1


async def test_those_added_to_one_stage_have_no_say_in_the_next(world, shop):
    first = Approval(reviewers=[ADA], escalate_after=HOUR, escalate_to=[BEN, DAN, MAYA])
    card = await shop.card([first, Approval(reviewers=[CY])])
    await shop.later(hours=1)
    await shop.refused(MAYA, card, "someone else")
    await shop.click(BEN, card)
    await shop.refused(DAN, card, "not among")
    assert await shop.made() == []


async def test_card_audit_and_model_all_say_expired_and_not_rejected(world, shop):
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2, expire_after=HOUR))
    assert "Expires" in card.shown
    await shop.click(ADA, card)
    await shop.later(hours=1)
    settled = await world.showing(card, "Expired")
    assert settled.buttons == [] and "It did not run" in settled.shown
    assert MAYA in (await world.saying("expired before anyone decided.")).notified
    assert "expired" in world.model.requests[-1].results[0].output
    assert len(await shop.records("expired")) == 1
    assert "reject" not in f"{[m.shown for m in world.slack.messages()]} {await world.audit()}".lower()
    assert await shop.made() == []


async def test_a_vote_cannot_beat_an_expiry_that_is_not_yet_noticed(world, shop):
    card = await shop.card(Approval(reviewers=[ADA], expire_after=HOUR))
    await world.settled()
    world.clock.advance(hours=1)
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "has expired")
    assert await shop.made() == []
