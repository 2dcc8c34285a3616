"""A replica that stalls past its lease, and then finds its own run among the abandoned."""

import asyncio

import pytest
from signoff.bot.leases.consumer import Consumer


@pytest.mark.parametrize("held_in_between", [False, True])
async def test_it_goes_on_with_its_steps_only_if_nobody_held_the_run_in_between(
    store, runs, monkeypatch, held_in_between
):
    handled, reclaimed, take_abandoned = [], asyncio.Event(), store.work.take_abandoned

    async def handle(lease):
        handled.append(lease)
        await asyncio.Event().wait()

    async def after_a_stall(most):
        if reclaimed.is_set():
            return []
        for _ in range(1 + held_in_between):
            await runs.idle(first, first.seconds)
            leases = await take_abandoned(most)
        reclaimed.set()
        return leases

    first, _ = await runs.held()
    consumer = Consumer(store.work, handle, 10)
    consumer.begin(first)
    monkeypatch.setattr(store.work, "take_abandoned", after_a_stall)
    consumer.start()
    await reclaimed.wait()
    await store.work.held[first.run_id].confirm()
    await consumer.stop(0)
    assert [lease.lost for lease in handled] == ([True, False] if held_in_between else [False])
