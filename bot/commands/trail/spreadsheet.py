"""CSV in which every cell stays text."""

import csv
import io
import re
from collections.abc import Iterable

import click

from ...setup.terminal import printable

_FORMULA_OR_NUMBER = re.compile(r"\s*[=+\-@＝＋－＠].*|[\d\s.,:/%$()e+-]+|true|false", re.IGNORECASE)


def csv_line(cells: Iterable[str]) -> str:
    """A cell that a spreadsheet would take for a formula, a number or a date gets an apostrophe in front."""
    line = io.StringIO()
    texts = ("'" + cell if _FORMULA_OR_NUMBER.fullmatch(cell) else cell for cell in map(printable, cells))
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(texts)
    return line.getvalue()


def say_csv(cells: Iterable[str], *, first: bool = False) -> None:
    """Print a row. The `first` gets a byte-order mark, without which Excel reads UTF-8 as the local code page."""
    click.echo(csv_line(cells).encode("utf-8-sig" if first else "utf-8"), nl=False)
