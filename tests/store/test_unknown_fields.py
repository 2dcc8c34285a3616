"""What another release has added to stored data is kept or reported, never dropped in silence."""

import json

import pytest
from signoff.store.journal.errors import Unreadable
from signoff.store.slack.outbox import Outbox


async def set_field(store, run_id, name, value):
    await store.connection.command("HSET", store.connection.key("run", run_id), name, json.dumps(value))


async def field(store, run_id, name):
    return json.loads(await store.connection.command("HGET", store.connection.key("run", run_id), name))


async def test_a_head_with_one_is_rebuilt_with_a_warning(store, runs, caplog):
    run_id = await runs.start()
    await set_field(store, run_id, "head", await field(store, run_id, "head") | {"colour": "red"})
    assert (await store.open(run_id)).run.request == "do it"
    assert "rebuilt from its journal" in caplog.text


async def test_a_journal_with_one_is_not_read(store, runs):
    run_id = await runs.start()
    log = store.connection.key("log", run_id)
    asked = json.loads(await store.connection.command("LINDEX", log, 0))
    await store.connection.command("LSET", log, 0, json.dumps(asked | {"colour": "red"}) + "\n")
    with pytest.raises(Unreadable):
        await (await store.open(run_id)).events()


async def test_the_record_of_a_message_keeps_it_when_it_is_written_again(store, runs):
    run_id, record = await runs.in_slack(), {"channel": "C1", "ts": "1.2", "colour": "red"}
    await set_field(store, run_id, "posted:status", record)
    mail = await Outbox(store).read(run_id)
    await mail.record("status", mail.status.model_copy(update={"digest": "new"}))
    assert await field(store, run_id, "posted:status") == record | {"digest": "new"}


async def test_a_note_that_cannot_be_read_is_reported_and_kept(store, runs, caplog):
    run_id = await runs.in_slack()
    await set_field(store, run_id, "note:9:0", {"kind": "postcard"})
    assert (await Outbox(store).read(run_id)).notes == {}
    assert "note:9:0 cannot be read" in caplog.text
    assert await field(store, run_id, "note:9:0") == {"kind": "postcard"}


async def test_a_queue_entry_with_one_is_reported_and_its_run_is_taken(store, runs, caplog):
    run_id = await runs.start()
    await store.connection.command("XTRIM", store.work.key, "MAXLEN", 0)
    entry = await store.connection.command("XADD", store.work.key, "*", "colour", "red", "run", run_id)
    await store.connection.command("HSET", store.connection.key("run", run_id), "work:entry", entry)
    [lease] = await store.work.take_new(1)
    assert "unknown fields: colour" in caplog.text
    assert lease.run_id == (await runs.take_over(lease)).run_id == run_id
