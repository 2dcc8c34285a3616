"""The real Claude Code, Codex and Gemini CLI, each with only the hook settings that `signoff hook --settings` prints.

They come from npm, and run on Linux in a network namespace that has only loopback. The bot and Redis are real. Slack
and the model are stand-ins, and `kubectl` is a script that writes a line to a scratch file.
"""

import asyncio
import subprocess
import sys
from collections.abc import Sequence

from signoff.store.redis.embedded import server_program

from dev.benchmarks.rig.processes import ROOT

from .programs import FOLDER, PROGRAMS


def main(names: Sequence[str] = ()) -> int:
    """Try the programs and cases that are named, or all. Gives 0 if every one went as it should."""
    packages = [f"{program.package}@{program.version}" for program in PROGRAMS.values()]
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--silent"]
    subprocess.run(["npm", "install", "--prefix", FOLDER, *options, *packages], check=True)
    # It may have to be fetched, which cannot be done inside the namespace.
    asyncio.run(server_program())
    trials = [sys.executable, "-m", f"{__name__}.trials", *names]
    return subprocess.run(["unshare", "--map-root-user", "--net", *trials], cwd=ROOT).returncode
