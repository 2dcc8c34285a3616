"""A run that cannot be read, or that kills its workers or senders, is set aside with a message and harms no other."""

import asyncio

import pytest
from harness import ADA, GENERAL, MAYA, OPS
from signoff.agent import Agent
from signoff.agent.core.format import FORMAT
from signoff.bot.leases import crash_loops
from signoff.cards.kit.refs import Ref
from signoff.sandbox import Call, Hang

# Commands, in which "run" and "log" stand for the run's two keys.
RUINED = {
    "head and journal": [("HSET", "run", "head", "{"), ("LSET", "log", 0, b"\xff\x00")],
    "head, with the journal gone": [("HSET", "run", "head", "[]"), ("DEL", "log")],
    "head, with a string for a journal": [("HDEL", "run", "head"), ("SET", "log", "text")],
    "version": [("HSET", "run", "version", "many")],
    "no version": [("HDEL", "run", "version")],
    "no format": [("HDEL", "run", "format")],
    "newer format": [("HSET", "run", "format", FORMAT + 1)],
}


async def alter(world, card, commands):
    """Run commands on the card's run, and give a function that puts its keys back."""
    connection, run_id = world.store.connection, Ref.parse(card.controls[0][2]["value"]).run
    run, log = connection.key("run", run_id), connection.key("log", run_id)
    fields = await connection.command("HGETALL", run)
    pieces = await connection.command("LRANGE", log, 0, -1)
    for name, kind, *words in commands:
        await connection.command(name, connection.key(kind, run_id), *words)

    async def mend():
        await connection.command("DEL", log)
        await connection.command("RPUSH", log, *pieces)
        await connection.command("HSET", run, *(word for field in fields.items() for word in field))

    return mend


@pytest.mark.parametrize("damage", RUINED)
async def test_an_unreadable_run_is_set_aside_once_and_goes_on_when_mended(world, shop, damage):
    await world.serve(shop.agent(), ops_channel=OPS)
    card, other = await shop.card("first"), await shop.card("second")
    mend, why = await alter(world, card, RUINED[damage]), "newer Signoff" if "newer" in damage else "damaged"
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, why)
    for _ in range(4):
        await world.later(hours=5)
        await world.settled()
    for channel in (GENERAL, OPS):
        assert [why in message.shown for message in world.said("set aside", channel)] == [True]

    await world.slack.command(MAYA, GENERAL, "/signoff status")
    await world.whisper(MAYA, "second")
    await world.slack.click(ADA, other, "Approve")
    await world.saying("Results: refunded")
    await world.settled()
    assert len(shop.refunds) == 1

    await mend()
    await world.slack.click(ADA, card, "Approve")
    await world.until(lambda: len(world.said("Results: refunded")) == 2)
    assert len(shop.refunds) == 2


@pytest.mark.parametrize("head", ["", "{", '{"id": "another"}', b"\xff"])
async def test_a_damaged_head_is_rebuilt_from_the_journal(world, shop, head):
    await world.serve(shop.agent())
    card = await shop.card()
    await alter(world, card, [("HSET", "run", "head", head)])
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: refunded")
    assert len(shop.refunds) == 1


@pytest.mark.parametrize("command", [("LSET", "log", 0, "{"), ("DEL", "log")], ids=["garbled", "gone"])
async def test_a_run_with_a_damaged_journal_says_so_and_the_model_sees_none_of_it(world, shop, command):
    await world.serve(shop.agent())
    card = await shop.card()
    await alter(world, card, [command])
    await world.slack.click(ADA, card, "Approve")
    assert "damaged" in (await world.saying("cannot go on")).shown
    assert len(world.model.requests) == 1


@pytest.mark.parametrize("kind", ["run", "log"])
async def test_a_key_of_another_type_is_damage_and_not_an_outage(world, shop, kind):
    await world.serve(shop.agent())
    card = await shop.card()
    await alter(world, card, [("SET", kind, "text")])
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "damaged")
    assert not any(wait.votes for run in await world.runs() for wait in run.waits.values())


POISON = """
import os
import signal

from signoff.agent import Agent, Approval, tool


@tool(approval=Approval(when=lambda: os.kill(os.getpid(), signal.SIGKILL)))
def poison() -> str:
    return ""


agents = [Agent("support", tools=[poison])]
"""


async def test_a_run_that_keeps_killing_its_worker_fails_and_its_neighbour_finishes(world, replicas, tmp_path):
    (agents := tmp_path / "poison.py").write_text(POISON)
    pids = [await replicas.serve(agents)]

    def script(turn):
        if turn.request == "deadly":
            return Call("poison")
        return Hang() if len(pids) <= crash_loops.SUSPECT else "The neighbour is fine."

    def restarted_until_set_aside():
        if not replicas.pids:
            pids.append(replicas.start(agents))
        return world.said("set aside")

    world.model.script = script
    await world.ask("harmless")
    await world.until(lambda: world.model.requests)
    await world.ask("deadly")
    await world.until(restarted_until_set_aside, 120)
    await world.saying("The neighbour is fine.")
    await world.card("Retry", "deadly")
    assert len(pids) == crash_loops.GUILTY + 1
    assert not world.said("The messages of run")


async def test_a_run_that_cannot_even_be_failed_is_let_go_with_a_message_and_tried_again_later(world, shop):
    shop.then = asyncio.Event().wait
    await world.serve(shop.agent(), lease_seconds=0.5, ops_channel=OPS)
    card = await shop.card()
    await world.slack.click(ADA, card, "Approve")
    await world.showing(card, "It is running")
    await world.stop()
    await alter(world, card, [("HSET", "run", "strikes", crash_loops.GUILTY)])
    await world.restart()
    await world.saying("set aside", GENERAL)
    await world.saying("set aside", OPS)
    await world.settled()
    assert len(shop.refunds) == 1
    await world.later(seconds=crash_loops.FIRST_REST_SECONDS)
    await world.card("It ran")


DEADLY_ANSWER = """
import os
import signal

from signoff.agent import Agent
from signoff.slack_api.web_client import Slack

post = Slack.post


async def deadly_post(self, channel, message, *rest):
    if "Too big" in str(message):
        os.kill(os.getpid(), signal.SIGKILL)
    return await post(self, channel, message, *rest)


Slack.post = deadly_post
agents = [Agent("support")]
"""


async def test_a_run_that_keeps_killing_its_sender_is_set_aside_and_tried_again_later(world, tmp_path, replicas_with):
    (agents := tmp_path / "deadly.py").write_text(DEADLY_ANSWER)
    replicas = replicas_with(ops_channel=OPS)
    pids = [await replicas.serve(agents)]

    def restarted_until_set_aside():
        if not replicas.pids:
            pids.append(replicas.start(agents))
        return world.said("set aside", OPS)

    world.model.script = lambda turn: "Too big." if turn.request == "deadly" else "The neighbour is fine."
    await world.ask("deadly")
    await world.until(restarted_until_set_aside, 120)
    await world.until(lambda: world.slack.connections)
    await world.ask("harmless")
    await world.saying("The neighbour is fine.")
    await world.settled()
    assert (len(pids), replicas.pids) == (crash_loops.GUILTY + 1, pids[-1:])

    await replicas.close()
    await world.serve(Agent("support"), ops_channel=OPS)
    await world.later(seconds=crash_loops.FIRST_REST_SECONDS)
    await world.saying("Too big.")
    await world.settled()
    assert len(world.said("set aside", OPS)) == 1
    for run in await world.runs():
        key = world.store.connection.key("run", run.id)
        assert await world.store.connection.command("HGET", key, world.store.mail.strikes_field) is None
