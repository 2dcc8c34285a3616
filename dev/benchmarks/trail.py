"""The memory of the commands that read the whole audit trail."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path

from pydantic_core import to_json

from .results import Row
from .rig.installation import Installation, installation, resident_megabytes
from .rig.processes import ROOT, child

MOST_MB = 100
RUNS_AT_ONCE = 500


async def reading(quick: bool) -> AsyncIterator[Row]:
    """Peak memory of `signoff report` and `signoff simulate` on 1,000,000 audit records."""
    total = 5_000 if quick else 1_000_000
    async with installation(durable=False) as site:
        async with site.replica():
            await site.approve((await site.open_cards(1))[0])
            await site.settled()
        runs = await _fill(site, total)
        for command in (["report"], ["simulate", str(ROOT / "dev/benchmarks/rig/agents.py")]):
            began = time.perf_counter()
            printed, peak = await _watched(site, command)
            seconds, found = time.perf_counter() - began, json.loads(printed)
            assert (found[0] if command == ["report"] else found)["cards"] == runs, found
            yield Row(
                f"Peak memory of `signoff {command[0]}`, {total:,} audit records",
                f"{peak:.0f} MB, in {seconds:.0f} s",
                f"under {MOST_MB} MB",
                peak < MOST_MB,
                {"megabytes": peak, "seconds": seconds, "runs": runs},
            )


async def _fill(site: Installation, total: int) -> int:
    """Copy the records of the one run there is, under other ids and interleaved. Gives the number of runs."""
    records = [{k: v for k, v in record.items() if k != "cursor"} async for record in site.store.audit.read()]
    original, texts = records[0]["run"], [to_json(record).decode() for record in records]
    copies = range(1, -(-total // len(records)))
    for first in range(0, len(copies), RUNS_AT_ONCE):
        async with site.redis.pipeline(transaction=False) as pipeline:
            for text in texts:
                for number in copies[first : first + RUNS_AT_ONCE]:
                    record = json.loads(text.replace(original, str(number).zfill(len(original))))
                    pipeline.execute_command(*site.store.audit.command(record))
            await pipeline.execute()
    return len(copies) + 1


async def _watched(site: Installation, command: list[str]) -> tuple[bytes, float]:
    """What the command prints, and the most memory that it was seen to hold."""
    program, peak = Path(sys.executable).with_name("signoff"), 0.0
    # In a folder that has no .env.
    async with child(program, *command, "--json", environment=site.environment, folder="/") as process:
        ending = asyncio.create_task(process.communicate())
        while not (await asyncio.wait([ending], timeout=0.1))[0]:
            peak = max(peak, await resident_megabytes(process.pid))
        return ending.result()[0], peak
