"""Someone who types where they should have clicked is told so, and starts no run."""

import pytest
from harness import ADA, APPROVALS, BEN, DAN, MAYA, play
from signoff.agent import Agent, Context, workflow
from signoff.sandbox import Call


@workflow
async def survey(ctx: Context):
    return await ctx.ask("Which day?", to=["@finance"])


async def test_someone_who_is_asked_and_replies_in_the_thread_is_sent_to_the_card(world):
    await world.serve(Agent("chat"), survey)
    await world.ask("survey")
    card = await world.card("Answer")
    await world.settled()
    await world.mention("Tuesday", ADA, thread=card.thread_ts)
    await world.whisper(ADA, "answered on its card")
    assert len(await world.runs()) == 1
    await world.mention("hello", DAN, thread=card.thread_ts)
    await world.saying("Hello.")


async def test_a_reply_under_a_card_in_a_dm_is_sent_to_the_card_and_any_other_dm_is_a_request(world):
    await world.serve(Agent("chat"), survey)
    await world.dm("survey")
    card = await world.card("Answer", channel=world.slack.dm(BEN))
    await world.settled()
    await world.dm("Tuesday", BEN, thread=card.ts)
    await world.saying("outside this thread", card.channel)
    await world.settled()
    assert len(await world.runs()) == 1
    await world.dm("hello", ADA)
    await world.saying("Hello.", world.slack.dm(ADA))


@pytest.mark.parametrize("person", [ADA, MAYA])
async def test_a_reply_under_a_card_in_another_channel_decides_and_starts_nothing(world, shop, person):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent, approvals_channel="#approvals")
    await world.ask()
    card = await world.card()
    await world.settled()
    await world.slack.say(person, APPROVALS, f"<@{world.slack.bot_user_id}> approve", card.ts)
    await world.whisper(person, "still stands")
    await world.settled()
    assert (len(await world.runs()), shop.refunds) == (1, [])
