"""`signoff forget`."""

import asyncio
from datetime import timedelta
from pathlib import Path

import pytest
from harness import ADA, DAN, GENERAL, MAYA, play
from signoff.agent import Agent, Context, Person, tool
from signoff.agent.core import decisions
from signoff.agent.core.events import Attachment, Origin
from signoff.sandbox import Call
from signoff.store.redis.embedded import private_server
from signoff.store.runs import Store


async def everything(store):
    """Each key of the store but the audit trail's, with its contents."""
    command = store.connection.command
    keys = [key.decode() for key in await command("KEYS", store.connection.prefix + "*")]
    readers = {b"hash": ["HGETALL"], b"list": ["LRANGE", 0, -1], b"zset": ["ZRANGE", 0, -1], b"string": ["GET"]}
    found = {key: readers.get(await command("TYPE", key)) for key in keys}
    return str({key: await command(how[0], key, *how[1:]) for key, how in found.items() if how})


async def test_a_person_s_finished_runs_go_and_the_open_ones_are_named(shop, signoff):
    finished = await shop.waiting("refund it, for Mrs Hepworth")
    await shop.slack.click(ADA, await shop.card(), "Approve")
    await shop.saying("Results:")
    waiting, others = await shop.waiting(), await shop.waiting(user=DAN)
    await signoff("cancel", others)
    await shop.settled()
    assert "Hepworth" in await everything(shop.store)

    assert (await signoff.run("forget", "--person", MAYA, stdin="n\n")).exit_code == 1
    assert len(await shop.runs()) == 3
    skipped, done, kept = (await signoff("forget", "--person", "Maya@example.com", "--yes", "--by", "kim")).splitlines()

    assert skipped == f"Skipped {waiting}. It is still waiting (approval, refund)."
    assert done == "Forgot 1 run, and skipped 1." and "audit trail keeps its records" in kept
    assert "Hepworth" not in await everything(shop.store)
    listed = await signoff.run("runs")
    assert {run.id for run in await shop.runs()} == {waiting, others} and listed.stderr == ""
    assert "an operator has deleted it" in await signoff.refusal("show", finished)
    *_, last = await signoff.audit("--run", finished)
    assert (last["event"], last["by"], last["requester"]) == ("forgotten", "operator:kim", MAYA)


async def test_the_files_go_and_the_key_starts_nothing_until_the_run_would_have_been_purged(configured, signoff):
    world, store = configured, configured.store
    await world.serve(Agent("support"))

    def asked():
        return decisions.ask(
            "support", "read it", Person(MAYA), files=[Attachment.of("a.pdf", "application/pdf", b"%PDF-PIXELS")]
        )

    run = await store.start(asked(), "nightly")
    await world.settled()
    assert "Forgot 1 run." in await signoff("forget", "--run", run, "--yes")
    assert "PIXELS" not in await everything(store)

    await store.purge(world.clock.now() - 60)
    assert await store.start(asked(), "nightly") == run and await world.runs() == []
    await store.purge(world.clock.now() + 60)
    assert run not in await everything(store)


async def test_a_run_with_a_clean_up_to_come_is_kept(configured, signoff):
    @tool
    def revoke() -> None: ...

    @tool
    async def grant(ctx: Context) -> None:
        await ctx.defer(revoke, after=timedelta(hours=2))

    configured.model.script = play(Call("grant"))
    await configured.serve(Agent("access", tools=[grant]))
    await configured.ask()
    await configured.saying("Results:")
    (run,) = await configured.runs()

    assert "Its clean-up revoke is still to come" in await signoff.refusal("forget", "--run", run.id, "--yes")
    await signoff("cancel", run.id)
    await configured.settled()
    assert "Forgot 1 run." in await signoff("forget", "--run", run.id, "--yes")


async def test_a_run_whose_last_message_is_still_to_be_posted_is_kept(configured, signoff):
    store = configured.store
    run = await store.start(decisions.ask("support", "do it", Person(MAYA), origin=Origin(channel=GENERAL)))
    assert "still running" in await signoff.refusal("forget", "--run", run, "--yes")
    await (await store.open(run)).commit(lambda run, now: decisions.fail(run, "No model."))
    assert "has yet to post" in await signoff.refusal("forget", "--run", run, "--yes")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either --person PERSON or --run RUN"),
        (["--person", MAYA, "--run", "0" * 16], "either"),
        (["--person", ""], "is no user id"),
        (["--person", "@finance"], "is a group"),
        (["--run", "0" * 16], "There is no run"),
    ],
)
async def test_what_names_nothing_to_forget_is_refused(configured, signoff, options, cause):
    assert cause in await signoff.refusal("forget", "--yes", *options)


async def test_a_kept_home_tab_goes_with_the_run(shop, signoff):
    run = await shop.waiting("refund it, for Mrs Hepworth")
    for person in (ADA, MAYA, DAN):
        await shop.slack.open_home(person)
    await shop.until(lambda: all(map(shop.slack.home, (ADA, MAYA, DAN))))
    await signoff("cancel", run)
    await shop.settled()
    assert "BGREWRITEAOF" in await signoff("forget", "--run", run, "--yes")
    left = await everything(shop.store)
    assert "Hepworth" not in left and "A-1001" not in left


async def test_the_private_server_s_files_lose_the_text(signoff):
    folder = Path("data/store")
    async with private_server(folder) as url:
        store = Store(url)
        run = await store.start(decisions.ask("support", "for Mrs Hepworth", Person(MAYA)))
        await store.close()
        await signoff("cancel", run)

        def on_disk():
            return any(b"Hepworth" in file.read_bytes() for file in folder.rglob("*.*") if file.is_file())

        assert on_disk()
        assert "BGREWRITEAOF" not in await signoff("forget", "--run", run, "--yes")
        assert not await asyncio.to_thread(on_disk)
