"""Every lasting refusal by Slack ends in a notice to someone who can act, and is not tried for ever."""

from datetime import timedelta

import pytest
from harness import ADA, GENERAL, MAYA, OPS, play
from signoff.agent import Context, workflow
from signoff.bot.delivery.reminders import send_reminders
from signoff.sandbox import Call
from signoff.slack_api.web_client import SlackFailure

CODES = ["app_access_restricted", "never_heard_of_this"]


def refuse(world, code, *places):
    """The sandbox can fail a method, but not just for some channels."""
    slack = world.bots[0].service.backend.slack
    post = slack.post

    async def refusing(channel, *message):
        if channel in places:
            raise SlackFailure(code)
        return await post(channel, *message)

    slack.post = refusing


def tries(world, method):
    return sum(call.method == method for call in world.slack.calls)


@pytest.mark.parametrize("code", CODES)
async def test_a_run_whose_channel_refuses_it_goes_on_in_the_dm(world, shop, code):
    world.model.script = lambda turn: "We open at 9."
    await world.serve(shop.agent)
    world.slack.fail("chat.postMessage", code)
    await world.ask()
    await world.saying("cannot post in #general", world.slack.dm(MAYA))
    await world.saying("We open at 9.", world.slack.dm(MAYA))


@pytest.mark.parametrize("code", CODES)
async def test_the_operators_are_told_when_the_requester_cannot_be(world, shop, code):
    world.model.script = lambda turn: "We open at 9."
    await world.serve(shop.agent, ops_channel=OPS)
    refuse(world, code, GENERAL, MAYA)
    await world.ask()
    await world.saying(f"Slack refuses its messages ({code})", OPS)
    await world.later(minutes=5)
    await world.settled()
    assert len(world.said("Slack refuses", OPS)) == 1


@pytest.mark.parametrize("code", CODES)
async def test_a_refused_edit_is_reported_once_and_given_up_after_a_day(world, shop, code):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent, ops_channel=OPS)
    await world.ask()
    card = await world.card()
    await world.settled()
    world.slack.fail("chat.update", code, 1_000)
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: refunded")
    await world.settled()
    counts = []
    for _ in range(4):
        await world.later(hours=13)
        await world.settled()
        counts.append(tries(world, "chat.update"))
    assert counts[0] < counts[1] == counts[2] == counts[3]
    assert [m.notified for m in world.said(f"would not take a message of support ({code})")] == [{MAYA}]
    assert len(world.said(code, OPS)) == 1


async def test_content_that_slack_never_takes_is_named_and_holds_up_nothing(world):
    @workflow
    async def report(ctx: Context) -> str:
        await ctx.sleep(timedelta(minutes=10))
        await ctx.tell("The first.")
        return "The second."

    await world.serve(report)
    await world.ask("report")
    await world.saying("Sleeping")
    await world.settled()
    world.slack.fail("chat.postMessage", "msg_blocks_too_long", 2)
    await world.later(minutes=11)
    await world.saying("The second.")
    assert len(world.said("is missing here, because Slack would not take it (msg_blocks_too_long)")) == 1


async def test_the_operators_hear_of_a_reviewer_who_cannot_be_reminded(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    bot = await world.serve(shop.agent, ops_channel=OPS)
    await world.ask()
    await world.card()
    await world.later(hours=4, seconds=1)
    await world.settled()
    refuse(world, "app_access_restricted", ADA)
    await world.later(minutes=2)
    await send_reminders(bot.service.backend, OPS)
    await world.saying("will not let me remind @Ada", OPS)
