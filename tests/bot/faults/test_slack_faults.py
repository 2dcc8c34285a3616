"""Slack drops, ignores or loses things."""

import pytest
from harness import ADA, BEN
from signoff.agent import Agent
from signoff.bot.replica import socket_mode


@pytest.mark.parametrize("cut", ["drop_sockets", "silence_sockets"])
async def test_a_deaf_bot_fails_its_health_check_until_it_has_reconnected(world, http, monkeypatch, cut):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.7)
    bot = await world.serve(Agent("support"))

    def health_is(status):
        async def check():
            async with http.get(f"{bot.url}/healthz") as answer:
                return answer.status == status

        return world.until(check)

    await health_is(200)
    world.slack.fail("apps.connections.open", 500, 1000)
    getattr(world.slack, cut)()
    await health_is(503)
    await world.until(lambda: any(call.error for call in world.slack.calls))
    world.slack.fail("apps.connections.open", 500, 0)
    await health_is(200)
    await world.ask()
    await world.saying("Hello.")


async def test_a_socket_address_that_does_not_work_is_replaced(world, monkeypatch):
    monkeypatch.setattr(socket_mode, "CONNECT_SECONDS", 0.5)
    open_socket = socket_mode.Socket.__init__
    monkeypatch.setattr(socket_mode.Socket, "__init__", lambda *given: open_socket(*given[:-1], f"{given[-1]}expired"))
    await world.serve(Agent("support"))
    await world.ask()
    await world.saying("Hello.")


def drop_after_posting_a_card(world):
    """The model's reply comes once the status message is up, so the next post is the card."""
    script = world.model.script

    async def then_drop(turn):
        if not turn.results:
            await world.saying("Working")
            world.slack.fail("chat.postMessage", "drop_after")
        return script(turn)

    world.model.script = then_drop


@pytest.mark.parametrize("clicked_first", [0, 1], ids=["the stray", "the known card"])
async def test_a_post_that_is_taken_and_dropped_leaves_a_stray_card_that_settles(world, shop, clicked_first):
    drop_after_posting_a_card(world)
    await world.serve(shop.agent())
    await world.ask()
    await world.card()

    async def both():
        await world.later(seconds=1)
        return len(world.cards()) == 2 and world.cards()

    cards = await world.until(both)
    await world.slack.click(ADA, cards[clicked_first], "Approve")
    await world.saying("Results: refunded")
    await world.slack.click(BEN, cards[1 - clicked_first], "Approve")
    await world.whisper(BEN, "already approved")
    for card in cards:
        assert not (await world.showing(card, "It ran")).buttons
    assert len(shop.refunds) == 1


@pytest.mark.parametrize("how", [429, 500, "drop", "internal_error"])
async def test_an_outage_delays_messages_and_loses_none(world, shop, how):
    await world.serve(shop.agent())
    card = await shop.card()
    for method in ("chat.postMessage", "chat.update"):
        world.slack.fail(method, how, 3)
    await world.slack.click(ADA, card, "Approve")

    async def shown():
        await world.later(seconds=10)
        return world.said("Results: refunded") and "It ran" in world.slack.latest(card).shown and world.said("Done")

    await world.until(shown)
    assert len(world.said("Results: refunded")) == len(shop.refunds) == 1


@pytest.mark.parametrize("with_its_thread", [False, True])
async def test_a_deleted_card_is_posted_again_with_the_next_reminder(world, shop, with_its_thread):
    await world.serve(shop.agent())
    card = await shop.card()
    for message in world.slack.messages() if with_its_thread else [card]:
        world.slack.delete(message)
    await world.later(hours=4, seconds=1)
    await world.slack.click(ADA, await world.card(), "Approve")
    await world.saying("Results: refunded")
    assert len(shop.refunds) == 1
