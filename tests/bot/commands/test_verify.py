"""The sealed audit trail, and `signoff audit --verify`."""

import asyncio
import hashlib
import json
import re

import pytest
from harness import OPS
from signoff.agent import Agent
from signoff.bot.replica.jobs import post_checkpoint
from signoff.store.audit import seals as seals_module
from signoff.store.audit.seals import Seals

CURSORS = [f"{second}000-0" for second in range(1, 8)]


class Trail:
    """Seven sealed records from 1970, in the format of release 0.1, and ways to tamper with them."""

    def __init__(self, store):
        self.store, self.seals, self.command = store, Seals(store.connection), store.connection.command
        self.records = {cursor: json.dumps({"at": 1, "event": "voted", "by": cursor}) for cursor in CURSORS}

    async def write(self):
        await self.command("DEL", self.seals.trail)
        for cursor in sorted(self.records, key=lambda cursor: int(cursor.split("-")[0])):
            await self.command("XADD", self.seals.trail, cursor, "1", self.records[cursor])

    async def remove(self, *cursors, with_seals=False):
        for key in (self.seals.trail, self.seals.chain) if with_seals else (self.seals.trail,):
            await self.command("XDEL", key, *cursors)


@pytest.fixture
async def trail(configured, monkeypatch):
    monkeypatch.setattr(seals_module, "PAGE", 3)
    made = Trail(configured.store)
    await made.write()
    await made.seals.seal()
    return made


@pytest.fixture
def faults(signoff):
    async def found(*options):
        result = await signoff.run("audit", "--verify", *options)
        assert result.exit_code == 1 and "does NOT verify" in result.output, result.output
        return re.sub(r" \(19\S+\)", "", result.output.partition("The trail does NOT")[0]).splitlines()

    return found


async def test_the_chain_is_as_the_page_describes_it_and_unsealed_records_are_counted(trail, signoff):
    seal = ""
    for cursor, record in trail.records.items():
        seal = hashlib.sha256(f"{seal}\n{cursor}\n1\n{record}".encode()).hexdigest()
    await trail.store.audit.add({"at": 1, "event": "late"})

    assert (await signoff("audit", "--verify")).splitlines() == [
        "The trail verifies: 7 records sealed and sound, 1 not yet sealed.",
        f"Its present checkpoint is 7000-0:{seal}",
    ]


async def test_each_change_is_named_at_its_place(trail, faults):
    trail.records["2000-0"] = trail.records["2000-0"].replace("voted", "refused")
    trail.records["3500-0"] = trail.records["3000-0"]
    del trail.records["5000-0"], trail.records["6000-0"]
    await trail.write()

    changed, inserted, removed = await faults()
    assert changed.startswith("The record at 2000-0 was changed")
    assert inserted.startswith("The record at 3500-0 was put in")
    assert removed == "2 records, from 5000-0 to 6000-0, were removed."


@pytest.mark.parametrize(
    ("cursors", "with_seals", "words"),
    [
        (CURSORS[:1], False, "The record at 1000-0 was removed."),
        (CURSORS[-1:], False, "The record at 7000-0 was removed."),
        (CURSORS, False, "7 records, from 1000-0 to 7000-0, were removed."),
        (CURSORS[:1], True, "The record at 2000-0 was changed, or an earlier record was removed"),
        (CURSORS[3:4], True, "The record at 5000-0 was changed, or an earlier record was removed"),
        (CURSORS[-1:], True, "The record at 7000-0 was removed from the end"),
    ],
)
async def test_a_removal_is_found_at_either_end_and_with_its_seal(trail, faults, cursors, with_seals, words):
    await trail.remove(*cursors, with_seals=with_seals)
    (found,) = await faults()
    assert found.startswith(words)


async def test_sealing_goes_on_after_the_last_seal_was_deleted_and_that_stays_visible(trail, faults):
    await trail.command("XDEL", trail.seals.chain, CURSORS[-1])
    await trail.store.audit.add({"at": 1, "event": "late"})
    await trail.seals.seal()
    assert (await trail.seals.end()).cursor.milliseconds > 7000
    assert (await faults())[0].startswith("The record at 7000-0 was put in among sealed records, or stripped")


async def test_a_rebuilt_chain_is_caught_only_by_a_checkpoint(trail, signoff, faults):
    checkpoint = str(await trail.seals.end())
    assert "agrees with that checkpoint" in await signoff(
        "audit", "--verify", "--checkpoint", f" `{checkpoint.upper()}` "
    )

    trail.records["2000-0"] = trail.records["1000-0"]
    await trail.write()
    await trail.command("DEL", trail.seals.chain)
    await trail.seals.seal()
    assert "verifies" in await signoff("audit", "--verify")
    assert (await faults("--checkpoint", checkpoint))[0].startswith("The trail does not have that checkpoint")


async def test_pruning_leaves_an_anchor_and_excuses_no_other_removal(trail, signoff, faults):
    early = f"2000-0:{(await trail.command('XRANGE', trail.seals.chain, '2000', '2000'))[0][1][b'seal'].hex()}"
    late = str(await trail.seals.end())
    await signoff("prune-audit", "--before", "1970-01-01T00:00:04", "--yes", "--by", "kim")

    output = await signoff("audit", "--verify", "--checkpoint", late)
    assert (
        "4 records sealed and sound" in output and "before 1970-01-01T00:00:04Z were pruned by operator:kim" in output
    )
    assert await trail.command("XLEN", trail.seals.chain) == 5
    assert "among the pruned records" in (await faults("--checkpoint", early))[0]
    await trail.remove("4000-0")
    assert await faults() == ["The record at 4000-0 was removed."]


async def test_the_trail_verifies_after_a_pruning_by_the_last_release_and_one_of_unsealed_records(trail, signoff):
    await trail.command("XTRIM", trail.seals.trail, "MINID", 3000)
    await trail.command("XADD", trail.seals.trail, "8000-0", "1", '{"at":8,"event":"pruned","by":"x","up_to":3.0}')
    assert "5 records sealed and sound, 1 not yet" in await signoff("audit", "--verify")

    await signoff("prune-audit", "--before", "1d", "--yes")
    assert "nothing to verify" in await signoff("audit", "--verify")
    await trail.seals.seal()
    assert "1 record sealed and sound, 0 not yet" in await signoff("audit", "--verify")


async def test_replicas_that_race_make_one_chain(trail, signoff):
    async def write_and_seal():
        for _ in range(10):
            await trail.store.audit.add({"at": 1, "event": "late"})
            await trail.seals.seal()

    await asyncio.gather(*(write_and_seal() for _ in range(5)))
    await trail.seals.seal()
    assert "57 records sealed and sound, 0 not yet" in await signoff("audit", "--verify")


async def test_a_running_bot_seals_and_its_replicas_post_one_checkpoint_a_day(configured, signoff):
    world, seals = configured, Seals(configured.store.connection)
    await world.store.audit.add({"at": 1, "event": "voted"})
    backend = (await world.serve(Agent("support"))).service.backend

    async def sealed():
        return (await seals.end()).seal

    async def posted():
        await asyncio.gather(post_checkpoint(backend, OPS), post_checkpoint(backend, OPS))
        return world.said("--checkpoint", OPS)

    await world.until(sealed)
    assert await posted() == []
    world.clock.advance(days=1)
    world.slack.fail("chat.postMessage", 503)
    assert await posted() == []
    world.clock.advance(minutes=5)
    (message,) = await posted()
    assert "agrees" in await signoff(*re.search(r"signoff (audit .*)", message.shown)[1].split())
    assert len(await posted()) == 1
    world.clock.advance(days=1)
    assert len(await posted()) == 2


@pytest.mark.parametrize(
    ("options", "cause"), [(["--checkpoint", "7000-0"], "is not a checkpoint"), (["--since", "1d"], "no filter")]
)
async def test_what_verify_cannot_use_is_refused(configured, signoff, options, cause):
    assert cause in await signoff.refusal("audit", "--verify", *options)
