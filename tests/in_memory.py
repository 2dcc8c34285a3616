"""Helpers for tests of runs that need no Slack and no Redis."""

import asyncio

from signoff.agent import Continuation


def restored(run):
    """The run as another process would have it."""
    return Continuation.model_validate_json(run.model_dump_json())


async def resumed(served, run):
    return await served.resume(restored(run))


def only(run, kind=None):
    """The run's one open wait."""
    assert len(run.waits) == 1, (run.status, run.error, run.output, run.waits)
    assert kind in (None, run.waits[0].kind)
    return run.waits[0]


async def approved(served, run, by=None):
    run = restored(run)
    run.approve(only(run).id, by)
    return await resumed(served, run)


async def rejected(served, run, by=None, reason=None):
    run = restored(run)
    run.reject(only(run).id, by, reason)
    return await resumed(served, run)


async def answered(served, run, value=None):
    run = restored(run)
    run.answer(only(run).id, value)
    return await resumed(served, run)


def results(model):
    """What the model was told of its calls, in its latest request."""
    return [result.output for result in model.requests[-1].results]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)
