"""Notes that another release queued."""

import json

from harness import GENERAL, OPS, play
from signoff.agent import Agent


async def queue(world, *notes):
    """Store these beside a finished run, and deliver. Gives the fields of the run afterwards."""
    world.model.script = play("Hello.")
    await world.serve(Agent("it"), ops_channel=OPS)
    await world.ask()
    await world.saying("Hello.")
    await world.settled()
    [run] = await world.runs()
    outbox = world.bots[0].service.backend.outbox
    for number, note in enumerate(notes):
        await outbox.connection.command(*outbox.setting(run.id, f"note:9:{number}", json.dumps(note)))
    await outbox.recheck(run.id)
    await world.settled()
    return await world.store.connection.command("HKEYS", world.store.connection.key("run", run.id))


async def test_the_sentences_that_release_0_1_queued_are_delivered(world):
    text = "The clean-up revoke did not succeed: read-only"
    await queue(world, {"kind": "told", "text": text}, {"kind": "trouble", "text": text, "call": 2})
    await world.saying(text, GENERAL)
    await world.saying(text, OPS)


async def test_a_note_with_an_unknown_field_is_kept_and_not_sent(world):
    assert b"note:9:0" in await queue(world, {"kind": "told", "text": "For Ada alone", "only_for": "UADA"})
    assert not world.said("For Ada alone")
