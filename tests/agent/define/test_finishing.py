"""A call is done only when its body has run to its end, whatever a decorator makes of the function."""

import asyncio
import contextlib
import functools
import itertools
import operator
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import play
from in_memory import approved, only, results
from signoff.agent import Agent, Context, ToolError, tool, workflow
from signoff.sandbox import Call


def sync_wrapper(function):
    @functools.wraps(function)
    def wrapper(**arguments):
        return function(**arguments)

    return wrapper


def async_wrapper(function):
    @functools.wraps(function)
    async def wrapper(**arguments):
        return function(**arguments)

    return wrapper


def in_a_pool(function):
    @functools.wraps(function)
    def wrapper(**arguments):
        with ThreadPoolExecutor() as pool:
            return pool.submit(function, **arguments)

    return wrapper


def bodies(effect):
    """Each kind of function that has done nothing yet when it returns."""

    def generator():
        yield "paying"
        yield effect()

    async def async_generator():
        yield "paying"
        yield effect()

    async def coroutine():
        return ["paying", effect()]

    def mapping():
        return map(operator.call, [lambda: "paying", effect])

    async def task():
        return asyncio.create_task(coroutine())

    return {body.__name__: body for body in (generator, async_generator, coroutine, mapping, task)}


async def after_approval(model, function):
    agent = Agent("shop", tools=[tool(function, name="pay", approval=True)])
    model.script = play(Call("pay"))
    return await approved(agent, await agent.run("Pay"))


@pytest.mark.parametrize("decorate", [sync_wrapper, async_wrapper, in_a_pool])
@pytest.mark.parametrize("kind", bodies(None))
async def test_a_lazy_body_runs_once_to_its_end(model, ran, decorate, kind):
    await after_approval(model, decorate(bodies(lambda: ran.append("paid") or "paid")[kind]))
    assert (ran, results(model)) == (["paid"], ['["paying", "paid"]'])


@pytest.mark.parametrize("kind", bodies(None))
async def test_a_lazy_body_that_raises_halfway_is_in_doubt(model, kind):
    def effect():
        raise ConnectionError

    assert only(await after_approval(model, sync_wrapper(bodies(effect)[kind]))).kind == "doubt"


@pytest.mark.parametrize("decorate", [sync_wrapper, async_wrapper])
@pytest.mark.parametrize(("progress", "read"), [([], "paid"), ([1], '{"yielded": [1], "returned": "paid"}')])
async def test_what_a_generator_returns_is_kept(model, decorate, progress, read):
    def pay():
        yield from progress
        return "paid"

    await after_approval(model, decorate(pay))
    assert results(model) == [read]


@pytest.mark.parametrize("item", [0, "x" * 1_000_000], ids=["small", "large"])
async def test_an_endless_generator_is_stopped_and_is_not_done(model, ran, item):
    def watch():
        try:
            yield from itertools.repeat(item)
        finally:
            ran.append("closed")

    doubt = only(await after_approval(model, sync_wrapper(watch)))
    assert (doubt.kind, "stopped before its end" in doubt.prompt, ran) == ("doubt", True, ["closed"])


async def test_a_thread_is_not_taken_for_a_result(model):
    doubt = only(await after_approval(model, lambda: threading.Thread(target=print)))
    assert (doubt.kind, "returned a Thread" in doubt.prompt) == ("doubt", True)


async def test_a_step_reads_its_generator_in_the_thread_that_made_it():
    def rows(database):
        with contextlib.closing(database):
            yield from (count for (count,) in database.execute("SELECT 7"))

    def stock():
        return rows(sqlite3.connect(":memory:"))

    @workflow
    async def flow(ctx: Context):
        return await ctx.step(stock)

    assert (await flow.run()).output == [7]


async def test_a_check_that_yields_is_not_passed_unread(model, ran):
    def check():
        yield
        raise ToolError("Too much.")

    model.script = play(Call("pay"))
    await Agent("shop", tools=[tool(lambda: ran.append("paid"), name="pay", check=check)]).run("Pay")
    assert (ran, "Too much." in results(model)[0]) == ([], True)


@pytest.mark.parametrize("decorate", [lambda same: same, sync_wrapper, functools.partial])
@pytest.mark.parametrize(
    ("manager", "kind"), [(contextlib.contextmanager, "generator"), (contextlib.asynccontextmanager, "async_generator")]
)
def test_a_context_manager_is_refused_at_start_up(decorate, manager, kind):
    with pytest.raises(ValueError, match=f"{kind}: a context manager does nothing"):
        tool(decorate(manager(bodies(None)[kind])))
