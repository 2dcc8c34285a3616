"""Queued work waits while the event loop is busy. Time is counted in turns of the loop and in CPU, never by a clock."""

import asyncio
import time

import pytest
from signoff.bot.leases import spare_time
from signoff.bot.leases.spare_time import GROUP, Line


@pytest.mark.parametrize(
    ("idle", "requests", "size", "gap"),
    [(False, False, GROUP, GROUP * 3), (False, True, 1, 3), (True, False, GROUP, 1)],
)
async def test_groups_begin_in_order_and_are_held_back_only_on_a_busy_loop(monkeypatch, idle, requests, size, gap):
    monkeypatch.setattr(spare_time, "_expecting_until", 0)
    monkeypatch.setattr(spare_time, "LONGEST_SECONDS", 60)
    if idle:
        monkeypatch.setattr(spare_time, "IDLE_SECONDS", 60)
    line, began, turn = Line(3), {}, 0

    async def work(number):
        await line.wait()
        began[number] = turn

    working = asyncio.gather(*map(work, range(-1, 3 * GROUP)))
    while not working.done():
        if requests:
            spare_time.expect_requests()
        turn, until = turn + 1, time.thread_time() + 0.001
        while time.thread_time() < until:
            pass
        await asyncio.sleep(0)
    assert began.pop(-1) < began[0]
    assert list(began.items()) == [(number, began[0] + number // size * gap) for number in range(3 * GROUP)]


async def test_work_that_is_cancelled_in_line_holds_nobody_up():
    line = Line(3)
    first, cancelled, *others = (asyncio.create_task(line.wait()) for _ in range(2 * GROUP))
    await asyncio.sleep(0)
    cancelled.cancel()
    await asyncio.gather(first, *others)
    assert line.length == 0
