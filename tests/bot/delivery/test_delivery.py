"""Slack's outages and limits delay messages, and lose none."""

import asyncio

import pytest
from harness import ADA, DAN, GENERAL, MAYA, OPS, play
from signoff.agent import Context, workflow
from signoff.bot.delivery import sender
from signoff.sandbox import Call
from signoff.store.redis.pacing import Pace

WRITES = ("chat.postMessage", "chat.update")


def outage(world, how, times=1_000):
    for method in WRITES:
        world.slack.fail(method, how, times)


def writes(world):
    return [call for call in world.slack.calls if call.method in WRITES and not call.error]


@pytest.mark.parametrize("how", [503, 429, "drop", "internal_error", "token_revoked"])
async def test_an_outage_loses_nothing_and_the_edits_that_waited_are_merged(world, shop, how):
    world.model.script = play(Call("refund", order="A-1"), Call("find_order", order="A-1"), Call("refund", order="A-2"))
    await world.serve(shop.agent)
    await world.ask("first")
    card = await world.card()
    await world.settled()
    outage(world, how)
    await world.slack.click(ADA, card, "Approve")
    world.slack.calls.clear()
    await world.redeploy()
    world.model.script = lambda turn: "We open at 9."
    await world.ask("second", DAN, OPS)
    await world.later(minutes=1)
    await world.settled()
    assert (len(shop.refunds), writes(world)) == (1, [])

    outage(world, how, 0)
    await world.later(minutes=1)
    await world.card(text="A-2")
    await world.settled()
    assert ["Done" in m.shown or "open at 9" in m.shown for m in world.slack.messages(OPS)] == [True, True]
    assert "It ran" in world.slack.latest(card).shown
    order = [(c.method, c.arguments.get("ts")) for c in writes(world) if c.arguments["channel"] == GENERAL]
    assert order == [("chat.update", card.ts), ("chat.postMessage", None), ("chat.update", card.thread_ts)]


async def test_retry_after_is_honoured_however_the_run_changes_meanwhile(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    world.slack.fail("chat.postMessage", 429, retry_after=600)
    await world.ask()
    await world.settled()
    await world.later(minutes=8)
    await world.settled()
    assert world.slack.messages() == []
    await world.later(minutes=2)
    await world.card()


async def test_a_reply_that_slack_did_not_take_is_sent_when_the_event_comes_again(world, shop):
    await world.serve(shop.agent, http=True)
    world.slack.retry_delays = [0]
    world.slack.fail("chat.postMessage", 500)
    await world.dm("status")
    await world.saying("Your runs")
    assert world.slack.violations.pop() == "message: not acknowledged, HTTP 503"


async def test_a_run_goes_on_in_the_dm_when_its_channel_is_archived(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent, approvals_channel="#approvals")
    await world.ask()
    card = await world.card()
    await world.settled()
    world.slack.channels[GENERAL].archived = True
    await world.slack.click(ADA, card, "Approve")
    answer = await world.saying("Results: refunded", world.slack.dm(MAYA))
    assert (await world.saying("cannot post in #general")).ts == answer.thread_ts


async def test_a_deleted_status_message_is_posted_again_at_the_next_change(world, shop):
    world.model.script = play(Call("refund", order="A-1"), Call("refund", order="A-2"))
    await world.serve(shop.agent, approvals_channel="#approvals")
    await world.ask()
    card = await world.card()
    await world.settled()
    world.slack.delete(await world.card("Cancel"))
    await world.slack.click(ADA, card, "Approve")
    await world.card(text="A-2")
    await world.settled()
    assert len(world.cards("Cancel")) == 1


async def test_a_file_that_slack_bars_is_reported_holds_up_nothing_and_follows_later(world):
    @workflow
    async def report(ctx: Context) -> str:
        await ctx.tell("Here it is.", file=("q3.csv", b"1,2"))
        return "That is all."

    await world.serve(report)
    world.slack.fail("files.getUploadURLExternal", "file_uploads_disabled", 1_000)
    await world.ask("report")
    await world.saying("That is all.")
    await world.later(minutes=1)
    await world.settled()
    world.slack.fail("files.getUploadURLExternal", "file_uploads_disabled", 0)
    await world.later(minutes=1)
    await world.until(lambda: world.slack.messages()[-1].files)
    assert len(world.said("Here it is.")) == len(world.said("would not take q3.csv (file_uploads_disabled)")) == 1


async def test_a_busy_channel_holds_up_neither_the_posts_nor_the_edits_of_another(world, shop, monkeypatch):
    # With turns an hour apart, only what fits a burst is sent while the test runs.
    bursts = {"CHANNEL_POSTS": 6, "WORKSPACE_POSTS": 9, "CHANNEL_COSMETICS": 2, "WORKSPACE_EDITS": 6}
    for name, burst in bursts.items():
        monkeypatch.setattr(sender, name, Pace(3_600, burst))
    monkeypatch.setattr(sender, "RESERVED_EDITS", 2)
    monkeypatch.setattr(sender, "SETTLE_SECONDS", 3_600)
    go = asyncio.Event()

    async def script(turn):
        await go.wait()
        return Call("refund", order=turn.request)

    world.model.script = script
    await world.serve(shop.agent, slack_pacing=True)
    for number in range(12):
        await world.ask(f"busy-{number}")
    await world.ask("quiet", DAN, OPS)
    await world.until(lambda: len(world.slack.messages()) == 7)
    go.set()
    await world.card(text="quiet", channel=OPS)
    await world.saying("Waiting for @finance", OPS)
    await world.settled()
    assert (len(world.slack.messages(GENERAL)), len(world.said("Waiting for", GENERAL))) == (6, 2)


async def test_cosmetic_edits_leave_an_allowance_for_what_a_click_changes(world, shop, monkeypatch):
    monkeypatch.setattr(sender, "WORKSPACE_EDITS", Pace(3_600, 2))
    monkeypatch.setattr(sender, "CHANNEL_POSTS", Pace(3_600, 100))
    monkeypatch.setattr(sender, "RESERVED_EDITS", 1)
    monkeypatch.setattr(sender, "SETTLE_SECONDS", 3_600)
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent, slack_pacing=True)
    for _ in range(3):
        await world.ask()
    await world.until(lambda: len(world.cards()) == 3)
    await world.settled()
    assert len(world.said("Waiting for @finance")) == 1
    card = world.cards()[-1]
    await world.slack.click(ADA, card, "Approve")
    await world.showing(card, "Approved by @Ada")
    await world.saying("Results: refunded")
