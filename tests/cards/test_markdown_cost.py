"""An answer costs work and messages in proportion to its length, whatever Markdown it holds."""

import json
import sys

import pytest
from signoff.cards.kit.blocks import plain
from signoff.cards.kit.markdown import render


def table(columns, rows, head="a", row="x"):
    return "|".join([head] * columns) + "\n" + "|".join("-" * columns) + "\n" + f"{row}\n" * rows + "\n"


# Each gives a few characters for each unit of n.
SHAPES = {
    "short rows": lambda n: table(n, n) * 2,
    "empty cells under wide heads": lambda n: table(10, n // 2, "h" * 40, "|" * 10 + "x"),
    "one long row": lambda n: table(2, n) + "|x" * n,
    "quotes that end early": lambda n: "> # h\nb\n" * n,
    "quoted fences": lambda n: "> ```\nb\n" * n,
    "quoted tables": lambda n: "> a|b\n> -|-\nc\n" * (n // 2),
    "quotes before a long line": lambda n: "> # h\nb\n" * (n // 4) + "_ " * 2 * n + "x",
    "deep quotes": lambda n: ">" * 50 + "a\n" + "b\n" * 2 * n,
    "deep lists": lambda n: ("- " * 25 + "a\n") * (n // 16),
    "empty items": lambda n: "-\n" * 2 * n,
    "references": lambda n: f"[a]: https://example.com/{'x' * n}\n\n" + "[a] " * n,
    "open brackets": lambda n: "[" * 4 * n,
    "open links": lambda n: "[a](" * n,
    "nested images": lambda n: "![" * 50 + "a!" * 2 * n + "](b)" * 50,
    "emphasis": lambda n: "*_" * 2 * n,
    "backticks": lambda n: "`a``" * n,
    "addresses": lambda n: "http://a/(" * (n // 2),
    "false addresses": lambda n: "http://." * (n // 2),
    "open Slack links": lambda n: "<http://a|" * (n // 2),
    "emoji": lambda n: ":x:" * n + "a :x:" * n,
    "a tall cell in a wide row": lambda n: table(n, 1, row="a<br>" * n + "|x" * n),
    "spaces": lambda n: "a" + " " * 4 * n + "\nb",
}


def cost(text):
    """How many functions are called to lay this out, and the size of the result."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    sys.setprofile(count)
    try:
        blocks = render.messages(text)
    finally:
        sys.setprofile(None)
    return calls, len(json.dumps(blocks, ensure_ascii=False))


@pytest.mark.parametrize("shape", SHAPES)
def test_work_and_output_are_bounded_for_each_character(shape):
    text = SHAPES[shape](256)
    calls, size = cost(text)
    assert calls < 150 * len(text)
    assert size < 50 * len(text)


def test_text_that_is_too_costly_to_parse_is_shown_as_it_is():
    text = SHAPES["quotes that end early"](256)
    assert "".join(map(plain, render.messages(text))) == text.strip()


@pytest.mark.parametrize(
    "unit",
    ["- a\n", "1. a\n   - b\n     - c\n", "> > a\n> b\n\n", "[![a](https://example.com/a)](https://example.com) [1] "],
)
def test_long_ordinary_markdown_keeps_its_formatting(unit):
    shown = "".join(map(plain, render.messages("**bold**\n\n" + unit * 300)))
    assert shown.startswith("bold") and shown.count("a") == 300


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a|b\n-|-\nc\nd|e|more", "a  b\n─  ─  ────\nc\nd  e  more"),
        ("| a | |\n|:-|-:|\n| | x\\|y |\n|", "a\n─  ───\n   x|y"),
        ("before\na|b\n-|-\n**c**|`d`\n2. after", "before\na  b\n─  ─\nc  d\nafter"),
        ("> a|b\n> -|-\n> c|d\nafter", "a  b\n─  ─\nc  d\nafter"),
    ],
)
def test_a_table_shows_each_cell_that_was_written(text, shown):
    [block] = render.messages(text)
    assert plain(block) == shown


def test_a_table_that_would_be_mostly_padding_is_not_aligned():
    [block] = render.messages(table(3, 100, "h" * 40, "|||x"))
    assert plain(block).splitlines()[1:] == [" |  | x"] * 100
