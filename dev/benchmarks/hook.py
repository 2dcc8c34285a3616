"""What the hook of a coding agent costs a command that no stage matches."""

import json
import statistics
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

from signoff.store.callers.tokens import Tokens

from .results import Row
from .rig.installation import CHANNELS, installation
from .rig.processes import ROOT, child, free_port

SIGNOFF = Path(sys.executable).with_name("signoff")
COMMAND = "cd app && kubectl -n prod get pods | grep -c Running"


def _event(name: str) -> bytes:
    fields = {"session_id": "s", "cwd": "/app", "tool_name": "Bash", "tool_input": {"command": COMMAND}}
    return json.dumps({"hook_event_name": name, **fields}).encode()


async def _milliseconds(words: list[str], stdin: bytes, environment: dict[str, str]) -> float:
    start = time.perf_counter()
    async with child(SIGNOFF, *words, environment=environment) as process:
        await process.communicate(stdin)
        elapsed = time.perf_counter() - start
    assert process.returncode == 0, f"signoff {' '.join(words)} exited with {process.returncode}"
    return elapsed * 1_000


async def free_command(quick: bool) -> AsyncIterator[Row]:
    """`signoff hook` from start to exit, for a command that needs no permit, beside `signoff --help`."""
    commands = {
        "help": (["--help"], b""),
        "before": (["hook", "claude", "--wait", "600s"], _event("PreToolUse")),
        "after": (["hook", "claude"], _event("PostToolUse")),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    port = free_port()
    async with installation() as site, site.replica(ROOT / "dev/interop/coding_agents/exposed.py", port):
        token = await Tokens(site.store).create("laptop", "bench", channel=CHANNELS[0])
        environment = {"SIGNOFF_URL": f"http://127.0.0.1:{port}", "SIGNOFF_TOKEN": token}
        # In turn, so that a busy moment slows all three alike.
        for _ in range(5 if quick else 40):
            for name, (words, stdin) in commands.items():
                times[name].append(await _milliseconds(words, stdin, environment))
        assert not site.slack.messages(), "A free command made a message"
    median = {name: statistics.median(taken) for name, taken in times.items()}
    for name in ("before", "after"):
        ratio = median[name] / median["help"]
        yield Row(
            f"A coding agent's hook, {name} a command that no stage matches",
            f"{median[name]:.0f} ms, {ratio:.2f} times `signoff --help`",
            "At most twice `signoff --help`",
            ratio <= 2,
            {"milliseconds": median[name], "help_milliseconds": median["help"]},
        )
