"""Text for a terminal. All that is stored came from a person, a model or a tool, and must stay mere text."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

import click

_YEAR_9999 = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def printable(text: str) -> str:
    """One line that cannot move a terminal's cursor, colour it or forge another line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(line: str = "") -> None:
    click.echo(printable(line))


def remark(line: str) -> None:
    """Print to standard error, so that the line is no part of the output that a script reads."""
    click.echo(printable(line), err=True)


def say_json(value: object, indent: int | None = None) -> None:
    # ASCII, since JSON itself leaves some control and direction-changing characters unescaped.
    click.echo(json.dumps(value, indent=indent))


def say_row(cells: Sequence[str], widths: Sequence[int]) -> None:
    say("  ".join(printable(cell).ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(printable(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        say_row(row, widths)


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def timestamp(at: float, precision: str = "seconds") -> str:
    # A sleep, or a time that was typed, may lie outside the calendar.
    return datetime.fromtimestamp(min(max(at, 0), _YEAR_9999), UTC).isoformat(timespec=precision).replace("+00:00", "Z")
