"""A real Redis, the sandbox and a scripted model, for every test that asks."""

import gc
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import Clock, redis_program, workspace, world_in
from signoff.agent.core import clock as engine_clock
from signoff.bot import delivery
from signoff.sandbox import ScriptedModel
from signoff.store.runs import Store


def pytest_addoption(parser):
    parser.addoption("--record-format", action="store_true", help="Write tests/store/format-N.json for this format.")


def pytest_configure():
    # A script's background job starts with SIGINT ignored, which the processes that tests interrupt would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imported modules and the tests live to the end, so the garbage collector need never walk through them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's settings, .env or private stores."""
    saved = dict(os.environ)
    for name in saved:
        if name.startswith(("SLACK_", "SIGNOFF_", "OPENAI_", "REDIS_")):
            del os.environ[name]
    os.environ["SIGNOFF_DATA_DIR"] = str(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    # Python would take a file that a test rewrites within a second, at the same length, for the one that it compiled.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    os.environ.clear()
    os.environ.update(saved)


@pytest.fixture(scope="session")
def redis_url():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = Path(folder, "redis.sock")
        command = [redis_program(), "--port", "0", "--unixsocket", socket, "--save", "", "--appendonly", "yes"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            while not socket.exists() and server.poll() is None:
                time.sleep(0.01)
            yield f"unix://{socket}"
            server.kill()


@pytest.fixture
async def store(redis_url):
    opened = Store(redis_url, f"test-{secrets.token_hex(4)}", lease_seconds=1)
    await opened.prepare()
    yield opened
    await opened.close()


@pytest.fixture
def clock(monkeypatch):
    """`clock.advance(hours=1)` moves the time that Signoff sees in this process."""
    moved = Clock()
    monkeypatch.setattr(engine_clock, "now", moved.now)
    return moved


@pytest.fixture
async def model():
    """The model that `agent.run` and every bot reach. Set `model.script`."""
    async with ScriptedModel(lambda turn: "Hello.") as scripted:
        os.environ["OPENAI_BASE_URL"] = scripted.base_url
        yield scripted
    assert scripted.violations == []


@pytest.fixture
async def world(redis_url, model, clock, monkeypatch):
    # Every message would otherwise wait a tenth of a second, which is most of a test's time.
    monkeypatch.setattr(delivery, "BURST_SECONDS", 0.005)
    async with world_in(workspace(), model, clock, redis_url) as made:
        yield made
