"""One `signoff` command, in a process of its own."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from signoff.bot import cli
from signoff.bot.commands.oversight import freeze

from .replica import move_in


def run(folder: Path, environment: Mapping[str, str], words: Sequence[str], output: str) -> None:
    move_in(folder, environment, output)
    # The checks need every call that was running, and not just the first few.
    freeze.MOST_LISTED = sys.maxsize
    cli.main(words)
