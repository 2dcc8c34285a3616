"""The options that several commands share, and the event loop that they run in."""

from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)
TIME = "A date, a time such as 2026-03-01T09:30 (UTC), or an age such as 36h or 7d."

in_demo = click.option("--demo", is_flag=True, help="Use the store of `signoff demo`.")
acting_as = click.option("--by", metavar="NAME", help="Who the audit trail says did this.  [default: your login]")
without_asking = click.option("--yes", is_flag=True, help="Do not ask first.")
json_array = click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
json_object = click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
csv_rows = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
since = click.option("--since", metavar="TIME", help=TIME)
until = click.option("--until", metavar="TIME", help="Up to, and not including, this time.")


def run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    try:
        asyncio.run(work)
    except asyncio.CancelledError:
        raise SystemExit(130) from None
