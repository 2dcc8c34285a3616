"""Running `signoff`: in this process for speed, or as a process of its own."""

import asyncio
import contextlib
import json
import logging
import os
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner
from harness import MAYA, play
from pydantic import SecretStr
from signoff.agent import Agent, Approval, tool
from signoff.bot.cli import main
from signoff.sandbox import Call

SIGNOFF = Path(sys.executable).with_name("signoff")


@pytest.fixture(autouse=True)
def contained(isolated):
    """Commands default to the real Slack and OpenAI, and change how the process imports and logs."""
    os.environ["SLACK_API_URL"] = "http://127.0.0.1:1/api/"
    os.environ.setdefault("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    root, ours = logging.getLogger(), logging.getLogger("signoff")
    path, handlers, level, folder = list(sys.path), list(root.handlers), ours.level, str(Path.cwd())
    imported = set(sys.modules)
    yield
    sys.path[:], root.handlers[:] = path, handlers
    ours.setLevel(level)
    for name in set(sys.modules) - imported:
        if str(vars(sys.modules[name]).get("__file__")).startswith(folder):
            del sys.modules[name]


class Commands:
    async def run(self, *words, stdin=None):
        arguments = [str(word) for word in words]
        return await asyncio.to_thread(CliRunner().invoke, main, arguments, stdin, catch_exceptions=False)

    async def __call__(self, *words, stdin=None):
        """What a command that succeeds prints."""
        result = await self.run(*words, stdin=stdin)
        assert result.exit_code == 0, result.output
        return result.stdout

    async def json(self, *words):
        return json.loads(await self(*words, "--json"))

    async def audit(self, *options):
        return [json.loads(line) for line in (await self("audit", "--json", *options)).splitlines()]

    async def refusal(self, *words):
        """The one line with which a command fails."""
        result = await self.run(*words)
        assert result.exit_code == 1, result.output
        (line,) = result.stderr.splitlines()
        return line


@pytest.fixture
def signoff():
    return Commands()


@pytest.fixture
def configured(world):
    """The world, with its settings in the environment."""
    os.environ.update(world.environment())
    return world


@pytest.fixture
async def spawn(tmp_path):
    """Starts `signoff` as a process. Its standard error is in the file `process.log`."""
    started = []

    async def start(*words, **streams):
        streams.setdefault("stdout", asyncio.subprocess.PIPE)
        log = tmp_path / f"stderr-{len(started)}.log"
        with log.open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(SIGNOFF, *map(str, words), stderr=stderr, **streams)
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()


@pytest.fixture
async def shop(configured):
    """A served agent whose refund waits for @finance. `shop.refunds` is what was paid."""
    configured.refunds = []

    @tool(approval=Approval(reviewers=["@finance"]))
    def refund(order: str, amount: Decimal, pin: SecretStr) -> str:
        configured.refunds.append((order, amount))
        return f"refunded with {pin.get_secret_value()}"

    configured.model.script = play(Call("refund", order="A-1001", amount="120", pin="pin-7741"))
    configured.bot = await configured.serve(Agent("support", tools=[refund]))

    async def waiting(text="refund it", user=MAYA):
        """Ask, and give the run's id once its card is up."""
        before = {run.id for run in await configured.runs()}
        cards = len(configured.cards())
        await configured.ask(text, user)
        await configured.until(lambda: len(configured.cards()) > cards)
        (run_id,) = {run.id for run in await configured.runs()} - before
        return run_id

    configured.waiting = waiting
    return configured
