"""CPU per approval cycle, against other frameworks."""

import asyncio
import contextlib
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any

from .results import Row
from .rig.processes import ROOT, child, model_server, next_line, redis_server

OURS, SDK = "Signoff", "No framework"
PEERS = {"Pydantic AI": "pydantic_ai", "OpenAI Agents": "openai_agents", "LangGraph": "langgraph"}
# Earlier messages, and how many times less CPU than the fastest peer a cycle should take.
TARGETS = {0: 2, 50: 2.4, 500: 4.5}
GROWN_TARGET = 4
# A shared machine changes speed from second to second, so passes are short and many.
CYCLES, PASSES = {0: 12, 50: 10, 500: 4}, 25
# Each cycle adds four messages to a conversation that goes on.
GROWN_CYCLES, CYCLE_MESSAGES = 4, 4


def peer_python(peer: str) -> Path:
    """The interpreter of a peer's own environment, which is made if it is missing or its pins have changed."""
    pins, folder = ROOT / "dev/benchmarks/contestants/requirements" / f"{peer}.txt", ROOT / ".tools/peers" / peer
    python, installed, wanted = folder / "bin/python", folder / "installed.txt", f"{sys.version}\n{pins.read_text()}"
    if not installed.exists() or installed.read_text() != wanted:
        if not (uv := shutil.which("uv")):
            raise RuntimeError("Installing the other frameworks needs uv on PATH. `make bench` brings it.")
        print(f"Installing {peer} into {folder}", file=sys.stderr)
        subprocess.run([uv, "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
        subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", python, "-r", pins], check=True)
        installed.write_text(wanted)
    return python


class Field:
    """All the contestants, of which one works at a time."""

    def __init__(self, processes: dict[str, asyncio.subprocess.Process]) -> None:
        self._processes = processes

    async def each(self, **job: int | None) -> dict[str, Any]:
        answers: dict[str, Any] = {}
        for name, process in self._processes.items():
            assert process.stdin
            process.stdin.write(json.dumps(job).encode() + b"\n")
            answers[name] = json.loads(await next_line(process))
        # Whoever went first goes last next time.
        first = next(iter(self._processes))
        self._processes[first] = self._processes.pop(first)
        return answers


def _row(measure: str, passes: list[dict[str, dict[str, float]]], target: float | None, **data: object) -> Row:
    totals = [{name: sum(parts.values()) for name, parts in one.items()} for one in passes]
    cpu = {name: statistics.median(one[name] for one in totals) for name in (OURS, *PEERS, SDK)}
    fastest = min(PEERS, key=cpu.__getitem__)
    ratio = statistics.median(one[fastest] / one[OURS] for one in totals)
    figure = f"{ratio:.2f} times less: {cpu[OURS]:.1f} ms against {cpu[fastest]:.1f} ms ({fastest})"
    goal, met = (f"{target:g} times less", ratio >= target) if target else ("", None)
    return Row(measure, figure, goal, met, {"cpu_ms": cpu, "ratio": ratio, "passes": passes, **data})


@contextlib.asynccontextmanager
async def _field() -> AsyncGenerator[Field]:
    entries = {OURS: (sys.executable, "with_signoff"), SDK: (sys.executable, "with_sdk")}
    entries |= {name: (str(peer_python(peer)), f"peer_{peer}") for name, peer in PEERS.items()}
    async with model_server() as model, contextlib.AsyncExitStack() as stack:
        processes: dict[str, asyncio.subprocess.Process] = {}
        for name, (python, module) in entries.items():
            # A server each, so that nobody pays for another's idle polling.
            url, _ = await stack.enter_async_context(redis_server(durable=False))
            environment = {"REDIS_URL": url, "OPENAI_BASE_URL": model}
            contestant = child(python, "-m", f"dev.benchmarks.contestants.{module}", environment=environment)
            processes[name] = await stack.enter_async_context(contestant)
        field = Field(processes)
        await field.each(count=10, earlier=10)
        yield field


async def given(quick: bool) -> AsyncIterator[Row]:
    """CPU per cycle, with the history given."""
    async with _field() as field:
        for earlier, target in TARGETS.items():
            passes = [await field.each(count=CYCLES[earlier], earlier=earlier) for _ in range(5 if quick else PASSES)]
            yield _row(f"CPU per cycle, {earlier} earlier messages", passes, target, earlier=earlier)


async def grown(quick: bool) -> AsyncIterator[Row]:
    """CPU per cycle, with 50 messages that grew turn by turn."""
    async with _field() as field:
        passes: list[dict[str, Any]] = []
        for _ in range(3 if quick else 5):
            await field.each(grow=50 - GROWN_CYCLES * CYCLE_MESSAGES // 2)
            passes.append(await field.each(count=GROWN_CYCLES, earlier=None))
        yield _row("CPU per cycle, about 50 messages grown turn by turn", passes, None)


async def grown_long(quick: bool) -> AsyncIterator[Row]:
    """CPU per cycle, with 500 messages that grew turn by turn."""
    count = 3 if quick else 5
    async with _field() as field:
        # Growing it takes long, so the passes follow each other in one conversation.
        await field.each(grow=500 - count * GROWN_CYCLES * CYCLE_MESSAGES // 2)
        passes = [await field.each(count=GROWN_CYCLES, earlier=None) for _ in range(count)]
    yield _row("CPU per cycle, about 500 messages grown turn by turn", passes, GROWN_TARGET)
