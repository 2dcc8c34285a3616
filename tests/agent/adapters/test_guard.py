"""The guard around a body, and the seal on a function, with no framework between them."""

import asyncio
import contextlib
import functools
import gc
import inspect
import shutil
import weakref

import pytest
from signoff.agent.adapters.guard import Guard
from signoff.agent.core.errors import DefinitionError, ToolError
from signoff.agent.define import direct_calls
from signoff.agent.define.sealing import seal, unsealed


def in_a_run():
    return direct_calls.judged_by(direct_calls.never)


async def finish(result):
    if inspect.isasyncgen(result):
        return await anext(result)
    return await result if inspect.isawaitable(result) else next(result) if inspect.isgenerator(result) else result


def callables(fee):
    def plain(amount: int, /, times=1, *, tip=0):
        return amount * times + fee + tip

    async def awaited(amount):
        return amount + fee

    def generator(amount):
        yield amount + fee

    async def stream(amount):
        yield amount + fee

    class Bank:
        def pay(self, amount):
            return amount + fee

        def __call__(self, amount):
            return amount + fee

    return [plain, awaited, generator, stream, Bank().pay, Bank(), functools.partial(plain, tip=0), lambda n: n + 1]


@pytest.mark.parametrize("index", range(8))
async def test_a_sealed_callable_is_itself_outside_a_run_and_opens_once_inside_one(index):
    function = callables(1)[index]
    kinds = (inspect.signature, inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    before = [kind(function) for kind in kinds]
    seal(function, "pay")
    seal(function, "pay")
    assert ([kind(function) for kind in kinds], await finish(function(2))) == (before, 3)
    with in_a_run():
        with pytest.raises(DefinitionError, match="pay needs approval"):
            await finish(function(2))
        with unsealed(function):
            assert await finish(function(2)) == 3
            with pytest.raises(DefinitionError, match="pay needs approval"):
                await finish(function(2))


def test_a_seal_spares_other_objects_other_partials_and_the_standard_library():
    plain, *_, pay, _, _, _ = callables(1)
    seal(pay, "pay")
    seal(functools.partial(plain, tip=5), "tip")
    seal(shutil.which, "which")
    with in_a_run():
        assert (type(pay.__self__)().pay(2), plain(2, tip=1), shutil.which("no such program")) == (3, 4, None)


def test_a_sealed_function_is_freed():
    function = callables(1)[0]
    seal(function, "pay")
    left, function = weakref.ref(function), None
    gc.collect()
    assert left() is None


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    async def body():
        paid.append(100)
        await asyncio.sleep(0)
        return "paid"

    return body


async def test_entries_side_by_side_share_one_outcome_and_a_late_one_is_refused(pay, paid):
    guard = Guard("pay", gated=True, arguments=100)
    assert await guard.judge(lambda: asyncio.gather(guard.enter(100, pay), guard.enter(100, pay))) == ["paid"] * 2
    with pytest.raises(DefinitionError):
        await guard.enter(100, pay)
    assert paid == [100]


async def test_a_refusal_that_a_hook_swallows_is_still_the_outcome(pay, paid):
    guard = Guard("pay", gated=True, arguments=100)

    async def hooks():
        with contextlib.suppress(ToolError):
            await guard.enter(125, pay)
        return "paid"

    with pytest.raises(ToolError, match="a hook changed the arguments"):
        await guard.judge(hooks)
    assert (paid, guard.entered) == ([], False)


async def test_a_body_that_is_left_running_has_no_known_outcome():
    guard, tasks = Guard("pay", gated=True, arguments=100), []

    async def hooks():
        tasks.append(asyncio.create_task(guard.enter(100, asyncio.Event().wait)))
        await asyncio.sleep(0)
        raise ToolError("Nothing happened.")

    with pytest.raises(RuntimeError, match="still running"):
        await guard.judge(hooks)
    tasks[0].cancel()


async def test_an_ungated_body_may_be_retried_but_its_last_try_does_not_speak_for_the_first():
    guard, errors = Guard("mail", gated=False, arguments=None), [OSError("Lost."), ToolError("No such address.")]

    async def body():
        raise errors.pop(0)

    async def hooks():
        with contextlib.suppress(OSError):
            await guard.enter(1, body)
        await guard.enter(2, body)

    with pytest.raises(RuntimeError, match="an earlier try may have had an effect"):
        await guard.judge(hooks)
