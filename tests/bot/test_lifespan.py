"""`lifespan`, and a process that ends in time whatever was left open."""

import asyncio
import os
from pathlib import Path

import pytest
from signoff.bot.setup import agents_file
from signoff.bot.setup.agents_file import read_agents_file
from signoff.bot.setup.errors import SetupError

HEAD = """
import asyncio, contextlib, functools, threading, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from signoff.agent import Context, tool, workflow

def note(text):
    with open("ledger.txt", "a") as ledger:
        print(text, file=ledger)

@workflow
async def work(ctx: Context):
    return await ctx.step(use)

agents = [work]
"""
GENERATOR = "async def lifespan({}):\n    yield 'pool'\n"
DECORATED = "@contextlib.asynccontextmanager\n" + GENERATOR
CLASS = "class lifespan:\n    async def __aenter__(self): return 'pool'\n    async def __aexit__(self, *_): pass\n"


def read(source):
    Path("agents.py").write_text(HEAD + source)
    return read_agents_file(Path("agents.py"))


@pytest.mark.parametrize(
    "source",
    [
        DECORATED.format(""),
        DECORATED.format("url") + "lifespan = functools.partial(lifespan, 'db')",
        DECORATED.format("") + "lifespan = lifespan()",
        CLASS,
    ],
)
async def test_each_way_of_writing_a_lifespan(source):
    file = read(source)
    async with agents_file.entered(file.lifespan) as deps:
        assert (deps, file.warnings) == ("pool", [])


@pytest.mark.parametrize(
    "source",
    [
        "lifespan = 80",
        "def lifespan(): note('called')",
        "@tool\ndef lifespan(): note('called')",
        "@contextlib.contextmanager\ndef lifespan(): yield",
        GENERATOR.format(""),
        DECORATED.format("app"),
    ],
)
def test_anything_else_of_that_name_is_ignored_with_a_warning_and_never_called(source):
    file = read(source)
    assert file.lifespan is None and "`lifespan` is ignored" in file.warnings[0]
    assert not Path("ledger.txt").exists()


async def test_a_lifespan_that_cannot_start_is_named():
    file = read("@contextlib.asynccontextmanager\nasync def lifespan():\n    raise OSError('no db')\n    yield")
    with pytest.raises(SetupError, match="`lifespan` could not start: OSError: no db"):
        async with agents_file.entered(file.lifespan):
            pass


@pytest.mark.parametrize(("last", "cause"), [("await asyncio.sleep(60)", "took over"), ("1 / 0", "ZeroDivisionError")])
async def test_a_lifespan_that_ends_badly_is_logged_and_holds_nothing_up(last, cause, monkeypatch, caplog):
    monkeypatch.setattr(agents_file, "CLOSING_SECONDS", 0.01)
    async with agents_file.entered(read(DECORATED.format("") + f"    {last}").lifespan):
        pass
    assert cause in caplog.text


@pytest.fixture
def at_work(configured, spawn):
    """A bot whose tool has begun."""

    async def start(source):
        Path("agents.py").write_text(HEAD + source)
        os.environ["SIGNOFF_SHUTDOWN_SECONDS"] = "0.2"
        process = await spawn("serve", "agents.py", "--port", 0)
        await configured.until(lambda: "Serving" in process.log.read_text(), 90)
        await configured.ask("work")
        await configured.until(lambda: Path("ledger.txt").exists() and "used" in Path("ledger.txt").read_text())
        return process

    return start


LEAVES_THINGS_OPEN = """
async def stubborn():
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(600)

@contextlib.asynccontextmanager
async def lifespan():
    note("entered")
    threading.Thread(target=time.sleep, args=[600]).start()
    yield "pool"
    note("left")

async def use(ctx: Context):
    ThreadPoolExecutor().submit(time.sleep, 600)
    ProcessPoolExecutor(1).submit(time.sleep, 600)
    asyncio.get_running_loop().run_in_executor(None, time.sleep, 600)
    note(f"used {ctx.deps}")
    await stubborn()
"""


async def test_a_lifespan_is_entered_once_and_left_and_nothing_left_open_holds_the_process(at_work):
    process = await at_work(LEAVES_THINGS_OPEN)
    process.terminate()
    # The pipe closes only once the pool's worker has gone too.
    await asyncio.wait_for(process.communicate(), 30)
    assert process.returncode == 0 and "left running" in process.log.read_text()
    assert Path("ledger.txt").read_text().splitlines() == ["entered", "used pool", "left"]


async def test_a_tool_that_blocks_the_event_loop_does_not_outlast_the_deadline(at_work):
    shorter = "from signoff.bot.replica import signals\nsignals.SHUTDOWN_MARGIN = 0.2\n"
    process = await at_work(shorter + "async def use():\n    note('used')\n    time.sleep(600)")
    process.terminate()
    assert await asyncio.wait_for(process.wait(), 30) == 1
    assert "did not finish within 0.4 seconds" in process.log.read_text()
