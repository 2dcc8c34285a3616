"""`python -m dev.chaos`. docs/internals/guarantees.md says what it does and what it has shown."""

import asyncio
import logging
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import click

from . import trial
from .faults import NoSuchFault
from .jobs import SHAPES
from .replica import GUARDS

MOST_SHOWN = 10
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option("--seed", default=1, show_default=True, help="Decides the runs, the votes and the order of the faults.")
@click.option("--runs", default=150, show_default=True, type=click.IntRange(1), help="The least number of runs.")
@click.option("--faults", type=click.IntRange(0), help="How many to inject.  [default: one of each]")
@click.option("--only", default="", metavar="TEXT", help="Only the faults with this in their name.")
@click.option("--without", multiple=True, type=click.Choice(list(GUARDS)), help="Take a guard out of the replicas.")
@click.option("--shape", "shapes", multiple=True, type=click.Choice(list(SHAPES)), help="Only runs of this shape.")
@click.option("--upgrade-from", "release", type=FOLDER, help="Begin on the release in this checkout, then upgrade.")
@click.option("--keep", is_flag=True, help="Keep the logs, the ledger and the store even if all is well.")
def main(seed: int, shapes: tuple[str, ...], keep: bool, **options: Any) -> None:
    """Run three replicas under load and faults, then check Signoff's guarantees. Exits with 1 on a violation."""
    signal.signal(signal.SIGTERM, lambda number, frame: signal.raise_signal(signal.SIGINT))
    # The sandbox's server would print a traceback for each request that a kill cuts short.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    # Under /tmp, where the path of Redis's socket is short enough on macOS too.
    folder, began = Path(tempfile.mkdtemp(prefix="signoff-chaos-", dir="/tmp")), time.monotonic()
    click.echo(f"Seed {seed}. The logs, the ledger and the store are in {folder}.")
    try:
        report = asyncio.run(trial.run(trial.Options(seed, shapes=shapes or tuple(SHAPES), **options), folder))
    except NoSuchFault as error:
        shutil.rmtree(folder)
        raise click.UsageError(str(error)) from None
    groups = Counter(name.partition(":")[0] for name in report.faults.elements())
    for title, counts in (("Load", report.counts), (f"Faults: {groups.total()}", dict(groups.most_common()))):
        click.echo("\n".join([f"\n{title}", *(f"{count:9,}  {name}" for name, count in counts.items())]))
    click.echo("\nViolations")
    for name, found in report.violations.items():
        click.echo("\n".join([f"{len(found):9,}  {name}", *(f"{'':13}{line}" for line in found[:MOST_SHOWN])]))
    failed = any(report.violations.values())
    click.echo(f"\n{'Failed' if failed else 'Passed'} in {time.monotonic() - began:.0f} s.")
    if failed or keep:
        click.echo(f"Kept {folder}. Search replicas.log and ledger.jsonl for a run's id.")
    else:
        shutil.rmtree(folder)
    sys.exit(failed)


main()
