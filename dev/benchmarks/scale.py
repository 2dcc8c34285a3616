"""Whether the number of waiting runs, or the length of a history, makes anything cost more."""

import itertools
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from signoff.agent.core import clock, decisions
from signoff.agent.core import events as ev
from signoff.agent.core.people import Person
from signoff.bot.delivery.reminders import send_reminders
from signoff.sandbox import Message
from signoff.slack_api.backend import Backend
from signoff.store.journal.journal import StoredJournal

from . import prose
from .results import Row
from .rig.installation import (
    CHANNELS,
    REQUESTERS,
    REVIEWER,
    Installation,
    acknowledged,
    installation,
    resident_megabytes,
)
from .rig.processes import until
from .traffic import Traffic, handlers_only, usual

FEW, TRIALS, COUNTED = 100, 40, 9
SLOWER, MEGABYTES = 1.5, 5
# Times and counts are stored as digits, of which one run has a few more than another.
SAME_BYTES = 0.01
AT_ONCE = 500
# Takes a run's id, the ids of its copies, its two keys, and its index entries.
_COPY = """
local fields, pieces = redis.call('HGETALL', ARGV[3]), redis.call('LRANGE', ARGV[4], 0, -1)
for id in ARGV[2]:gmatch('%S+') do
  local function renamed(text) return (text:gsub(ARGV[1], id)) end
  for i = 1, #fields, 2 do redis.call('HSET', renamed(ARGV[3]), fields[i], renamed(fields[i + 1])) end
  redis.call('RPUSH', renamed(ARGV[4]), unpack(pieces))
  for i = 5, #ARGV, 3 do redis.call('ZADD', ARGV[i], ARGV[i + 1], renamed(ARGV[i + 2])) end
end
"""


async def fill(site: Installation, total: int) -> None:
    """Store copies of a waiting run up to this total, all for one reviewer. They have no messages in Slack."""
    [(run, _)], _ = await site.store.inbox(["@finance"], 0, 1)
    asked, *rest = await (await site.store.open(run.id)).events()
    # What follows from other events is written again by the rules.
    rest = [event for event in rest if not isinstance(event, ev.CallStarted)]
    key, originals = site.store.connection.key, list[list[str]]()
    for person in REQUESTERS:
        first, run_id = asked.model_copy(update={"origin": None, "requester": Person(person)}), decisions.new_id()
        await StoredJournal(site.store, run_id).begin([first, *rest[:1], ev.CallStarted(call=ev.ROOT), *rest[1:]])
        originals.append([run_id, key("run", run_id), key("log", run_id), *await _index_entries(site, run_id)])

    missing = range(total - await site.waiting())
    for start, (run_id, *stored) in zip(missing[::AT_ONCE], itertools.cycle(originals)):
        ids = [decisions.new_id() for _ in missing[start : start + AT_ONCE]]
        await site.redis.eval(_COPY, 0, run_id, " ".join(ids), *stored)
        assert (await site.store.open(ids[-1])).run.id == ids[-1]
    assert await site.waiting() == total


async def _index_entries(site: Installation, run_id: str) -> list[str]:
    """The key, score and member of each entry that a run has in a sorted set."""
    return [
        word
        async for key in site.redis.scan_iter(_type="zset")
        async for member, score in site.redis.zscan_iter(key, f"*{run_id}*")
        for word in (key.decode(), repr(score), member.decode())
    ]


async def _status(site: Installation) -> float:
    delivery = acknowledged(await site.slack.command(REVIEWER, CHANNELS[0], "/signoff status"))
    assert "refund" in str(delivery.payload), delivery.payload
    return delivery.seconds


async def _click(site: Installation, card: Message) -> float:
    seconds = (await site.approve(card)).seconds
    await site.settled()
    return seconds


async def _tick(backend: Backend, run_id: str) -> float:
    """Every job of the scheduler, with one run due."""
    await backend.store.connection.command("ZADD", backend.store.connection.key("due"), 0, f"work:{run_id}")
    began = time.perf_counter()
    await backend.store.wake_due()
    await send_reminders(backend)
    await backend.store.purge(clock.now() - 86_400)
    return time.perf_counter() - began


async def _medians(few: Callable[[], Awaitable[float]], many: Callable[[], Awaitable[float]]) -> list[float]:
    pairs = [(await few(), await many()) for _ in range(TRIALS)]
    return [statistics.median(seconds) * 1000 for seconds in zip(*pairs, strict=True)]


def _row(action: str, total: int, milliseconds: list[float], traffic: list[Traffic]) -> Row:
    (few, many), same = milliseconds, traffic[0].commands == traffic[1].commands
    commands = f"the same {traffic[0].total}" if same else f"{traffic[1].total} against {traffic[0].total} other"
    return Row(
        f"{action}, {total:,} waiting runs against {FEW}",
        f"{commands} commands; {many / few:.2f} times the time ({many:.1f} ms against {few:.1f} ms)",
        f"the same commands; within {SLOWER} times",
        same and many <= few * SLOWER,
        {"median_ms": milliseconds, "commands": [dict(one.commands) for one in traffic]},
    )


async def waiting_runs(quick: bool) -> AsyncIterator[Row]:
    """A click, a status check, a tick and process memory, with 100,000 waiting runs."""
    async for row in _against_few(2_000 if quick else 100_000):
        yield row


async def a_million(quick: bool) -> AsyncIterator[Row]:
    """The same as `scale`, with 1,000,000 waiting runs. Redis needs some gigabytes."""
    async for row in _against_few(5_000 if quick else 1_000_000):
        yield row


async def _against_few(total: int) -> AsyncIterator[Row]:
    async with installation(durable=False) as small, installation(durable=False) as large:
        sites = (small, large)
        async with small.replica() as small_process, large.replica() as large_process:
            for site in sites:
                await site.warm_up()
            none = await resident_megabytes(large_process)
            cards = [await site.open_cards(FEW) for site in sites]
            await fill(large, total)
            checks = await _medians(partial(_status, small), partial(_status, large))
            clicks = await _medians(lambda: _click(small, cards[0].pop()), lambda: _click(large, cards[1].pop()))
            few, many = await resident_megabytes(small_process), await resident_megabytes(large_process)
        async with handlers_only(small) as small_desk, handlers_only(large) as large_desk:
            both = list(zip(sites, (small_desk, large_desk), cards, strict=True))
            # The oldest runs are left alone by the clicks, which take the newest.
            due = [
                [run.id for run, _ in (await site.store.inbox(["@finance"], 0, TRIALS + COUNTED))[0]] for site in sites
            ]
            ticks = await _medians(lambda: _tick(small_desk, due[0].pop()), lambda: _tick(large_desk, due[1].pop()))
            checked = [await usual(site, backend, [partial(_status, site)] * COUNTED) for site, backend, _ in both]
            clicked = [
                await usual(site, backend, [partial(site.approve, card) for card in left[-COUNTED:]])
                for site, backend, left in both
            ]
            ticked = [
                await usual(site, backend, [partial(_tick, backend, run_id) for run_id in left])
                for (site, backend, _), left in zip(both, due, strict=True)
            ]
    yield _row("A click", total, clicks, clicked)
    yield _row("A status check", total, checks, checked)
    yield _row("A scheduler tick", total, ticks, ticked)
    yield Row(
        f"Process memory, {total:,} waiting runs against none",
        f"{many - none:+.1f} MB ({many:.1f} MB against {none:.1f} MB)",
        f"within {MEGABYTES} MB",
        many - none <= MEGABYTES,
        {"megabytes": {"none": none, "few": few, "many": many}},
    )


async def home(quick: bool) -> AsyncIterator[Row]:
    """App Home with 1,000 open approvals."""
    approvals, times = 100 if quick else 1000, list[float]()
    async with installation(durable=False) as site, site.replica():
        await site.open_cards(approvals)
        for _ in range(TRIALS):
            before, began = site.slack.home(REVIEWER), time.perf_counter()
            await site.slack.open_home(REVIEWER)
            await until("the Home tab", lambda old=before: site.slack.home(REVIEWER) is not old, every=0.001)
            times.append((time.perf_counter() - began) * 1000)
        view = site.slack.home(REVIEWER)
        assert view and "Approve" in view.buttons
    yield Row(
        f"App Home opened to published, {approvals:,} open approvals",
        f"median {statistics.median(times):.0f} ms, slowest of {TRIALS} {max(times):.0f} ms",
        data={"ms": times},
    )


async def long_history(quick: bool) -> AsyncIterator[Row]:
    """A click on a run with 5,000 messages of history."""
    async with installation(durable=False) as site:
        async with site.replica():
            cards = [await site.open_cards(COUNTED, prose.history(earlier)) for earlier in (50, 5000)]
        async with handlers_only(site) as backend:
            short, long = [await usual(site, backend, [partial(site.approve, card) for card in some]) for some in cards]
    same = short.commands == long.commands
    commands = f"the same {short.total}" if same else f"{long.total} against {short.total} other"
    yield Row(
        "Click to acknowledgement, 5,000 earlier messages against 50",
        f"{commands} commands; {long.size:,} bytes against {short.size:,}",
        "the same commands and bytes",
        same and abs(long.size - short.size) <= short.size * SAME_BYTES,
        {"commands": [dict(short.commands), dict(long.commands)], "bytes": [short.size, long.size]},
    )
