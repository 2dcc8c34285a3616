"""Progress, cancellation, and a file that is part of what is approved."""

import asyncio
import itertools
import threading
import time
from datetime import timedelta

import pytest
from harness import ADA, BEN, MAYA, play
from pydantic import SecretStr
from signoff.agent import Agent, Approval, Pending, ToolError, tool, workflow
from signoff.agent.core import limits
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"])


async def started(world, callee, **arguments):
    world.model.script = play(Call(callee.name, **arguments))
    await world.serve(Agent("ops", tools=[callee]))
    await world.ask()


async def events(world, kind):
    [run] = await world.runs()
    return [event for event in await (await world.store.open(run.id)).events() if event.type == kind]


def uploads(world):
    return [(file.name, file.content) for message in world.slack.messages() for file in message.files]


async def test_a_burst_of_progress_is_stored_at_a_bounded_rate_and_ends_with_the_latest(world, monkeypatch):
    monkeypatch.setattr(limits, "PROGRESS_SECONDS", 0.3)
    go_on = asyncio.Event()

    @tool
    async def migrate(ctx):
        for row in range(1, 2001):
            await ctx.progress(f"row {row} <!channel>")
        await go_on.wait()
        return Pending("Handed to the queue")

    await started(world, migrate)
    status = await world.saying("row 2000 <!channel>")
    go_on.set()
    await world.showing(status, "Handed to the queue")
    assert len(await events(world, "progressed")) < 20


async def test_a_workflow_shows_its_progress_while_it_waits(world):
    @workflow
    async def rollout(ctx):
        await ctx.progress("1 of 3 regions")
        await ctx.sleep(timedelta(hours=1))

    await world.serve(rollout)
    await world.ask("rollout")
    await world.showing(await world.saying("Sleeping until"), "1 of 3 regions")
    await world.later(hours=2)
    await world.saying("Done")
    assert len(await events(world, "progressed")) == 1


@pytest.mark.parametrize(("ending", "timeout"), [("returns", 60), ("raises", 60), ("returns", 0.05)])
async def test_a_sync_tool_sees_a_cancel_and_ends_as_partial_and_its_clean_up_does_not(world, ending, timeout):
    seen, entered = [], threading.Event()

    @tool
    def unlock(ctx):
        seen.append(ctx.cancelled)

    @tool(timeout=timedelta(seconds=timeout))
    def migrate(ctx):
        asyncio.run(ctx.defer(unlock, after=timedelta(hours=1)))
        entered.set()
        while not ctx.cancelled:
            time.sleep(0.01)
        seen.append(True)
        if ending == "raises":
            raise ToolError("stopped")
        return "stopped at row 7"

    await started(world, migrate)
    await world.until(entered.is_set)
    if timeout < 1:
        await world.card("It ran")
    await world.slack.click(MAYA, await world.card("Cancel"), "Cancel")
    await world.until(lambda: len(seen) == 2)
    await world.settled()
    outcome = next(event.outcome for event in await events(world, "call_finished") if event.call == 1)
    assert (sorted(seen), outcome) == ([False, True], "partial" if timeout > 1 else "unknown")


async def test_no_vote_counts_before_the_file_is_posted_and_a_changed_file_is_asked_again(shop, world):
    plan = [b"3 to destroy"]
    world.slack.fail("files.getUploadURLExternal", 500, 1000)
    await shop.ask(FINANCE, preview=lambda: ("The plan", ("plan.txt", plan[0])))
    card = await world.card(text="plan.txt")
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "has not been posted")
    world.slack.fail("files.getUploadURLExternal", 500, 0)
    await shop.later(minutes=2)
    plan[0] = b"300 to destroy"
    await shop.click(ADA, card)
    assert await shop.made() == []
    assert uploads(world) == [("plan.txt", b"3 to destroy"), ("plan.txt", b"300 to destroy")]
    await shop.click(BEN, card)
    assert await shop.made() == [120]


async def test_the_file_goes_with_each_copy_of_the_card_and_has_no_secret(world, tmp_path):
    (path := tmp_path / "diff.patch").write_bytes(b"\xff+ password = hunter2hunter2\r\n")

    @tool(approval=FINANCE, preview=lambda: (None, path))
    def rotate(password: SecretStr): ...

    world.model.script = play(Call("rotate", password="hunter2hunter2"))
    await world.serve(Agent("ops", tools=[rotate]))
    await world.dm("rotate it")
    await world.settled()
    copies = {(card.channel, card.ts) for card in world.cards()}
    assert len(copies) == 2 and {(m.channel, m.thread_ts) for m in world.slack.messages() if m.files} == copies
    assert all(b"hunter2" not in content and content.startswith(b"\xff+") for _, content in uploads(world))


async def test_a_files_content_may_be_text(shop, world):
    await shop.ask(FINANCE, preview=lambda: ("The plan", ("plan.txt", "3 à détruire")))
    await world.settled()
    assert uploads(world) == [("plan.txt", "3 à détruire".encode())]


async def test_a_file_with_any_other_content_gets_no_card(shop, world):
    await shop.ask(FINANCE, preview=lambda: ("The plan", ("plan.txt", {"destroy": 3})))
    await world.saying("must be bytes or text, not dict")
    assert (await shop.made(), world.cards()) == ([], [])


async def test_a_file_that_differs_each_time_gets_no_card(shop, world):
    count = itertools.count()
    await shop.ask(FINANCE, preview=lambda: ("The plan", ("plan.txt", b"%d" % next(count))))
    await world.saying("differs each time")
    assert (await shop.made(), world.cards()) == ([], [])


@pytest.mark.parametrize("is_stable", [True, False])
async def test_a_workflow_puts_up_a_file(shop, world, is_stable):
    done, count = [], itertools.count()

    @workflow
    async def release(ctx):
        await ctx.approve("Apply?", FINANCE, file=("plan.txt", str(7 if is_stable else next(count))))
        await ctx.step(tool(lambda: done.append(1), name="apply"))

    await world.serve(release)
    await world.ask("release")
    if is_stable:
        await shop.click(ADA, await world.card(text="plan.txt"))
    await world.settled()
    assert (done, uploads(world), world.cards()) == (([1], [("plan.txt", b"7")], []) if is_stable else ([], [], []))
