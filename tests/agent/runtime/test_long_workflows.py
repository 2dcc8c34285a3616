"""A long workflow is left standing between its steps, and must end as if it had been replayed for each."""

import asyncio
import itertools
from datetime import timedelta

import pytest
from in_memory import only
from signoff.agent import Context, ToolError, tool, workflow
from signoff.agent.runtime.workflows.replay import LONG

done = []


@pytest.fixture(autouse=True)
def nothing_done():
    done.clear()


async def count(number: int, pause: float = 0) -> int:
    await asyncio.sleep(pause)
    if number < 0:
        raise ToolError("Too low")
    done.append(number)
    return number


async def warm_up(ctx):
    for number in range(LONG + 1):
        await ctx.step(count, number=number)


async def test_its_lines_are_run_in_proportion_to_its_length_and_each_step_once():
    lines = itertools.count()

    @workflow
    async def long(ctx: Context, total: int) -> int:
        return sum([await ctx.step(count, number=number + 0 * next(lines)) for number in range(total)])

    before = asyncio.all_tasks()
    assert (await long.run(total=500)).output == sum(done) == sum(range(500))
    assert next(lines) < 2_000
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == before


async def test_it_tells_defers_catches_errors_and_waits_for_approval_as_ever():
    @tool(approval=True)
    def pay() -> str:
        return "paid"

    @workflow
    async def long(ctx: Context) -> str:
        await warm_up(ctx)
        for number in (100, -1):
            await ctx.tell("Next")
            try:
                await ctx.step(count, number=number)
            except ToolError:
                await ctx.defer(count, after=timedelta(hours=1), number=200)
        return await ctx.step(pay)

    run = await long.run()
    run.approve(run.waits[-1].id)
    run = await long.resume(run)
    assert (run.output, run.told, only(run).kind, done[LONG + 1 :]) == ("paid", ["Next", "Next"], "timer", [100])


async def test_a_time_out_of_its_own_does_not_lead_it_off_its_record():
    @workflow
    async def long(ctx: Context) -> int:
        await warm_up(ctx)
        try:
            async with asyncio.timeout(0.01):
                return await ctx.step(count, number=100, pause=0.05)
        except TimeoutError:
            return await ctx.step(count, number=200)

    assert (await long.run()).output == 100 and done[LONG + 1 :] == [100]


async def test_steps_that_it_gathers_run_one_by_one():
    @workflow
    async def long(ctx: Context) -> list[int]:
        await warm_up(ctx)
        return await asyncio.gather(*(ctx.step(count, number=number) for number in (100, 200, 300)))

    assert (await long.run()).output == done[LONG + 1 :] == [100, 200, 300]


async def test_one_that_stops_following_its_record_is_found_out_before_the_record_has_doubled():
    @workflow
    async def long(ctx: Context) -> None:
        for number in range(10 * LONG):
            await ctx.step(count, number=number + (number == 0 and len(done) > LONG))

    assert "no longer follows its record" in (await long.run()).error and len(done) <= 2 * LONG
