import asyncio
import os
import re
import signal
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import aiohttp
import pytest
from harness import world_in
from signoff.bot.demo import outage, tour
from signoff.bot.demo import script as demo_script
from signoff.bot.demo import workspace as demo_workspace
from signoff.bot.setup.manifest import manifest
from signoff.examples import alerts, stock
from signoff.sandbox import Sandbox

SIGNOFF = Path(sys.executable).with_name("signoff")


@pytest.fixture
async def world(redis_url, model, clock):
    """The demo's workspace, in this process, with no bot yet."""
    slack = Sandbox(manifest(messages=True))
    demo_workspace.furnish(slack)
    async with world_in(slack, model, clock, redis_url) as made:
        yield made


@pytest.fixture
async def examples(world, monkeypatch):
    """That workspace, with the examples served and played by their script."""
    monkeypatch.setattr(stock, "SECONDS_PER_SHELF", 0)
    monkeypatch.setattr(alerts, "SECONDS_PER_SERVER", 0)
    world.model.script = demo_script.play
    world.slack.add_channel(outage.CHANNEL, "incidents")
    world.slack.add_channel(tour.ALERTS, "alerts")
    outage.seed(world.slack)
    file = tour.EXAMPLES
    await world.serve(*file.agents, lifespan=file.lifespan, triggers=file.triggers, admins=demo_workspace.ADMIN)
    return world


@pytest.fixture
def rows():
    def rows(path, sql):
        with closing(sqlite3.connect(path)) as db:
            return db.execute(sql).fetchall()

    return rows


class Demo:
    """A `signoff demo` process, driven through its page's HTTP routes."""

    def __init__(self, process, http):
        self.process, self.http = process, http
        self.folder = Path(os.environ["SIGNOFF_DATA_DIR"], "demo")

    async def ready(self):
        try:
            self.printed = (await asyncio.wait_for(self.process.stdout.readuntil(b"Ctrl-C"), 90)).decode()
        except asyncio.IncompleteReadError:
            pytest.fail((await self.process.stderr.read()).decode())
        [self.url] = re.findall(r"Open (http://\S+)", self.printed)
        return self

    async def act(self, do, user, **details):
        response = await self.http.post(f"{self.url}page/act", json={"do": do, "user": user, **details})
        assert await response.json() == {}

    async def ask(self, text):
        await self.act("send", "UMAYA", channel="CGENERAL", text=f"/signoff {text}")

    async def messages(self):
        return await (await self.http.get(f"{self.url}page/messages")).json()

    async def seeing(self, text="", button=None):
        for _ in range(1000):
            for message in (messages := await self.messages()):
                if text in message["text"] and button in (None, *message["buttons"]):
                    return message
            await asyncio.sleep(0.03)
        pytest.fail(f"Nothing shows {text!r} with {button}: {messages}")

    async def ended(self, by=None):
        """Its exit code and error output. A signal goes to its process group, as a terminal's Ctrl-C does."""
        if by:
            os.killpg(self.process.pid, by)
        _, errors = await asyncio.wait_for(self.process.communicate(), 60)
        return self.process.returncode, errors.decode()

    def server(self):
        """The id of its Redis process, once that has logged it."""
        log = self.folder / "server.log"
        found = log.exists() and re.search(r"^(\d+):", log.read_text(), re.MULTILINE)
        return int(found[1]) if found else None


@pytest.fixture(autouse=True)
def contained(contained):
    """Given a model's address, the demo would use it in place of its script."""
    del os.environ["OPENAI_BASE_URL"]


@pytest.fixture
async def launch():
    started = []

    async def launch(*arguments, **environment):
        process = await asyncio.create_subprocess_exec(
            SIGNOFF,
            "demo",
            *arguments,
            env=os.environ | environment,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        started.append(Demo(process, http))
        return started[-1]

    async with aiohttp.ClientSession() as http:
        yield launch
    for demo in started:
        with suppress(ProcessLookupError):
            if demo.process.returncode is None:
                await demo.ended(signal.SIGTERM)


@pytest.fixture
def signoff():
    async def signoff(*arguments):
        process = await asyncio.create_subprocess_exec(SIGNOFF, *arguments, stdout=asyncio.subprocess.PIPE)
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode()

    return signoff
