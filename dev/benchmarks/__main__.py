"""The command: `python -m dev.benchmarks [NAMES]`, from the repository's root."""

import asyncio
import logging
import os
import traceback
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import click

from . import (
    budgets,
    clicks,
    cycle,
    emergency,
    growth,
    hook,
    memory,
    overload,
    pacing,
    report,
    results,
    scale,
    trail,
    waits,
    whole_cycle,
)
from .results import Result, Row
from .rig import crowd
from .rig.processes import ROOT, redis_server

MEASURES: dict[str, Callable[[bool], AsyncIterator[Row]]] = {
    "whole-cycle": whole_cycle.against_the_last_release,
    "sustained": whole_cycle.sustained,
    "cycle": cycle.given,
    "grown": cycle.grown,
    "grown-long": cycle.grown_long,
    "steps": growth.steps,
    "inner-steps": growth.inner_steps,
    "sub-agents": growth.sub_agents,
    "bytes": growth.bytes_sent,
    "budget": budgets.full_window,
    "memory": memory.per_run,
    "clicks": clicks.latency,
    "overload": overload.twice_too_many,
    "beside": clicks.beside_a_big_run,
    "waits": waits.clicks_beside_them,
    "scale": scale.waiting_runs,
    "million": scale.a_million,
    "freeze": emergency.freeze_and_thaw,
    "history": scale.long_history,
    "home": scale.home,
    "trail": trail.reading,
    "hook": hook.free_command,
    "crowd": crowd.at_once,
    "pacing": pacing.busy_channel,
    "flood": pacing.flood,
}
# `million` is taken only when it is named.
USUAL = [name for name in MEASURES if name != "million"]


async def measure(names: Sequence[str], quick: bool, file: Path) -> list[str]:
    """Take these measures, and give the names of those that could not be finished."""
    async with redis_server(durable=False) as (_, redis):
        machine = results.machine((await redis.info("server"))["redis_version"])
    broken: list[str] = []
    for name in names:
        click.secho(f"{name}: {MEASURES[name].__doc__}", bold=True)
        result = Result(rows=[], quick=quick, machine=machine, load=os.getloadavg()[0])
        try:
            async for row in MEASURES[name](quick):
                result.rows.append(row)
                verdict = f"\n    Target: {row.target}. {row.verdict.capitalize()}." if row.target else ""
                click.echo(f"  {row.measure}: {row.figure}{verdict}")
        except Exception as error:
            traceback.print_exc()
            broken.append(name)
            result.rows.append(Row(name, "did not finish", met=False, data={"error": str(error)}))
        results.save(file, name, result)
    return broken


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--quick", is_flag=True, help="Fewer passes and smaller sizes, to see that it all works.")
@click.option("--publish", is_flag=True, help="Measure nothing. Put the saved results in the docs, and print them.")
@click.option("--file", type=Path, default=ROOT / ".tools/benchmarks.json", help="Where the results are saved.")
def main(names: Sequence[str], quick: bool, publish: bool, file: Path) -> None:
    """Measure Signoff against its speed targets: those named, or all but `million`."""
    if publish:
        saved = {name: result for name, result in results.load(file).items() if not result.quick}
        if lacking := [name for name in USUAL if name not in saved]:
            raise click.ClickException(f"{file} has no full result for: {' '.join(lacking)}")
        click.echo(report.publish([saved[name] for name in MEASURES if name in saved]))
        return
    # Some measures use a Redis that does not persist, which a replica in this process would warn of.
    logging.getLogger("signoff").setLevel(logging.ERROR)
    broken = asyncio.run(measure(names or USUAL, quick, file))
    click.echo(f"Saved in {file}.")
    if broken:
        raise click.ClickException(f"These did not finish: {' '.join(broken)}")


if __name__ == "__main__":
    main()
