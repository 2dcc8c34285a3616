"""The commands for the audit trail."""

from typing import Any

import click

from .options import TIME, acting_as, csv_rows, in_demo, json_array, run, since, until, without_asking

commands = click.Group()


@commands.command()
@since
@until
@click.option("--person", metavar="PERSON", help="Who asked, acted or approved: a user id or an e-mail address.")
@click.option("--tool", metavar="NAME")
@click.option("--run", "run_id", metavar="RUN")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@csv_rows
@click.option("--cursor", metavar="CURSOR", help="Begin after the record with this cursor.")
@click.option("--follow", is_flag=True, help="Go on printing records as they are written.")
@click.option("--verify", is_flag=True, help="Check the trail against its seals. Exits with 1 if it was altered.")
@click.option("--checkpoint", metavar="C", help="With --verify: also hold the trail against this checkpoint.")
@in_demo
def audit(verify: bool, checkpoint: str | None, demo: bool, **options: Any) -> None:
    """Print the audit trail, oldest first, or verify it."""
    if not verify and checkpoint is None:
        _export_audit(demo=demo, **options)
    elif any(value not in (None, False) for value in options.values()):
        raise click.ClickException("--verify checks the whole trail, so it takes no filter or format.")
    else:
        from ..commands.trail.verify_trail import verify_trail

        run(verify_trail(checkpoint, demo))


def _export_audit(as_json: bool, as_csv: bool, cursor: str | None, follow: bool, demo: bool, **filters: Any) -> None:
    from ..commands.trail.audit import Filters, export

    if as_json and as_csv:
        raise click.ClickException("Give --json or --csv, not both.")
    run(export(Filters(**filters), "json" if as_json else "csv" if as_csv else "table", cursor, follow, demo))


@commands.command()
@since
@click.option(
    "--by", type=click.Choice(["policy", "tool", "reviewer"], case_sensitive=False), default="policy", show_default=True
)
@json_array
@in_demo
def report(**options: Any) -> None:
    """Count cards, what came of them, and the time to decide."""
    from ..commands.trail.report import report

    run(report(**options))


@commands.command()
@click.option("--before", metavar="TIME", required=True, help=TIME)
@without_asking
@acting_as
@in_demo
def prune_audit(**options: Any) -> None:
    """Delete old audit records, for good."""
    from ..commands.trail.audit import prune

    run(prune(**options))
