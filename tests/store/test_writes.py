"""The one conditional write."""

import asyncio
import random

import pytest
from redis.exceptions import ConnectionError
from signoff.agent import Refused
from signoff.agent.core import decisions
from signoff.agent.core import events as ev
from signoff.agent.core.fold import fold
from signoff.agent.core.format import FORMAT
from signoff.store.journal.errors import Unreadable
from signoff.store.journal.layout import PIECE
from signoff.store.redis.connection import Unavailable


def tell(text):
    return lambda run, now: [ev.Told(text=text)]


async def told(store, run_id):
    return [event.text for event in await (await store.open(run_id)).events() if isinstance(event, ev.Told)]


async def test_of_many_who_decide_on_one_version_one_wins_and_the_rest_decide_again(store, runs):
    run_id = await runs.start()
    journals = [await store.open(run_id) for _ in range(20)]
    cancels = (journal.commit(lambda run, now: decisions.cancel(run, "UMAYA")) for journal in journals)
    results = await asyncio.gather(*cancels, return_exceptions=True)
    assert sum(isinstance(result, Refused) for result in results) == 19
    assert [record["event"] async for record in store.audit.read()] == ["asked", "cancelled"]


async def test_writes_that_race_are_all_kept_and_the_head_is_what_they_fold_into(store, runs):
    run_id = await runs.start()
    journals = [await store.open(run_id) for _ in range(10)]
    await asyncio.gather(*(journal.commit(tell(str(n))) for n, journal in enumerate(journals)))
    journal = await store.open(run_id)
    assert sorted(await told(store, run_id)) == list("0123456789")
    assert (journal.version, journal.run) == (11, fold(run_id, await journal.events()))


async def test_a_write_on_an_old_version_changes_nothing(store, runs):
    run_id, key = await runs.start(), store.connection.key("mark")
    assert not await store.write(run_id, (0, 1), [["SET", key, 1]], mail=True)
    assert not await store.connection.command("EXISTS", key)
    assert await runs.queued() == [1, 0]


async def test_one_key_starts_one_run(store, runs):
    assert len(set(await asyncio.gather(*(runs.start("event-1") for _ in range(10))))) == 1
    assert await runs.queued() == [1, 0]
    assert len([record async for record in store.audit.read()]) == 1


@pytest.mark.parametrize("landed", [True, False])
async def test_a_write_whose_answer_is_lost_is_made_once_though_others_follow_it(store, runs, monkeypatch, landed):
    run_id, script = await runs.start(), store.connection.script

    async def cut_off(*arguments, **named):
        monkeypatch.setattr(store.connection, "script", script)
        if landed:
            await script(*arguments, **named)
        await (await store.open(run_id)).commit(tell("another"))
        raise Unavailable(ConnectionError("Connection lost."))

    journal = await store.open(run_id)
    monkeypatch.setattr(store.connection, "script", cut_off)
    assert await journal.commit(tell("ours"))
    assert await told(store, run_id) == (["ours", "another"] if landed else ["another", "ours"])


@pytest.mark.parametrize("size", [PIECE - 100, PIECE, 1001 * PIECE])
async def test_events_come_back_whole_wherever_the_pieces_are_cut(store, runs, size):
    run_id, text = await runs.start(), 'é\n"' + random.Random(0).randbytes(size // 2 * (1 + (size > PIECE))).hex()
    await (await store.open(run_id)).commit(tell(text))
    await (await store.open(run_id)).commit(tell("after"))
    assert await told(store, run_id) == [text, "after"]


async def test_a_reader_that_meets_a_newer_format_cannot_write_its_old_state_over_it(store, runs):
    run_id = await runs.start()
    journal = await store.open(run_id)
    await store.connection.command("HSET", store.connection.key("run", run_id), "format", FORMAT + 1, "version", 2)
    for _ in range(2):
        with pytest.raises(Exception, match="newer Signoff"):
            await journal.commit(tell("old"))
    assert await store.connection.command("HGET", store.connection.key("run", run_id), "version") == b"2"


async def with_large_head(runs):
    """A held run with twenty calls of 2 kB that are still to be checked."""
    lease, journal = await runs.held()
    words = [random.Random(n).randbytes(1000).hex() for n in range(20)]
    requests = [ev.Request(call=n, tool="keep", arguments=text, ref=str(n)) for n, text in enumerate(words, 1)]
    replied = ev.ModelReplied(call=0, api="chat", items=[], requests=requests)
    await journal.commit(lambda run, now: [ev.CallChecked(call=0, kind="agent")])
    await journal.commit(lambda run, now: [replied])
    return lease, journal


async def test_a_large_head_is_written_only_now_and_then_and_every_reader_gets_the_whole_run(store, runs):
    lease, journal = await with_large_head(runs)
    key, heads = store.connection.key("run", lease.run_id), set()
    for number in range(30):
        progressed = ev.Progressed(call=1, status=f"{number} {'so far ' * 400}")
        writer = await store.open(lease.run_id) if number % 7 == 0 else journal
        await writer.commit(lambda run, now, event=progressed: [event])
        heads.add(await store.connection.command("HGET", key, "head"))
        assert (await store.open(lease.run_id)).run == writer.run == fold(lease.run_id, await writer.events())
    assert len(heads) == 3 and all(len(head) < 25_000 for head in heads)
    assert (await runs.hold(await runs.take_over(lease))).run == journal.run


async def test_a_holder_never_sees_what_was_not_stored(store, runs):
    _, journal = await with_large_head(runs)
    before = journal.run.model_copy(deep=True)
    with pytest.raises(Refused, match="rule 4"):
        await journal.commit(lambda run, now: [ev.Progressed(call=1, status="half"), ev.CallStarted(call=1)])
    assert journal.run == before
    await journal.commit(lambda run, now: [ev.Progressed(call=2, status=f"after {run.calls[1].progress!r}")])
    assert (journal.run.calls[1].progress, journal.run.calls[2].progress) == ("", "after ''")


async def test_a_damaged_compressed_head_is_rebuilt_and_a_damaged_piece_is_reported(store, runs):
    lease, journal = await with_large_head(runs)
    await store.connection.command("HSET", store.connection.key("run", lease.run_id), "head", b"\0cut")
    assert (await store.open(lease.run_id)).run == journal.run
    await store.connection.command("LSET", store.connection.key("log", lease.run_id), -1, b"\0cut")
    with pytest.raises(Unreadable):
        await store.open(lease.run_id)


async def test_a_holder_is_spared_the_copies_of_earlier_answers_and_nobody_else_is(store, runs):
    lease, journal = await runs.held()
    await journal.commit(lambda run, now: [ev.CallChecked(call=0, kind="agent")])
    await journal.commit(lambda run, now: [ev.ModelReplied(call=0, api="chat", items=[], text="Done.")])
    whole = [event.type for event in await (await store.open(lease.run_id)).events()]
    held = [event.type for event in await (await runs.hold(await runs.take_over(lease))).events()]
    assert whole == [*held, "call_finished", "ended"]
