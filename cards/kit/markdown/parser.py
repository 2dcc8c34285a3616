"""Parses a model's Markdown, at a cost in proportion to its length.

markdown-it alone does not promise that. It pads short table rows, so that 2 kB can become 65,000 cells, and it
reads ahead again from each quote and each open bracket. So tables have a rule of their own here, and reading
ahead is paid for from an allowance. Text that uses up its allowance is not parsed.
"""

from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node
from markdown_it.utils import EnvType

from . import dialect

# Parsing holds up the event loop, and longer output is mostly from a model that is stuck repeating itself.
MOST_PARSED = 60_000
# The parser drops what is nested deeper than this.
DEEPEST = 60
# A step is one look at a short line, or at one mark inside brackets. A list of empty items takes two a character.
STEPS_PER_CHAR = 3
SPARE_STEPS = 1_000
SHORT_LINE = 20


class _TooCostly(Exception):
    pass


@dataclass
class _Allowance:
    steps: int

    def spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise _TooCostly


def parse(markdown: str) -> list[Node] | None:
    """The top-level blocks, or None for text that is too long, too deeply nested or too costly to parse."""
    if len(markdown) > MOST_PARSED:
        return None
    try:
        tokens = _PARSER.parse(markdown, {"allowance": _Allowance(SPARE_STEPS + STEPS_PER_CHAR * len(markdown))})
    except _TooCostly:
        return None
    if any(inner.level >= DEEPEST - 1 for token in tokens for inner in (token, *(token.children or ()))):
        return None
    return Node(tokens).children


class _MeteredInline(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = dialect.State(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens

    def skipToken(self, state: StateInline) -> None:
        state.env["allowance"].spend(1)
        super().skipToken(state)


def _meter(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A rule that matches nothing. It comes first, so it is asked each time that the parser looks at a line."""
    state.env["allowance"].spend(1 + (state.eMarks[line] - state.bMarks[line]) // SHORT_LINE)
    return False


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table whose rows have just the cells that were written: a short row is not padded, nor a long one cut."""
    begins = table(state, start, end, True)
    if silent or not begins:
        return begins
    parent, state.parentType = state.parentType, "table"
    stop = next((line for line in range(start + 2, end) if _ends_table(state, line, end)), end)
    state.push("table_open", "table", 1)
    for line in (start, *range(start + 2, stop)):
        # The bar in one of Slack's links does not end a cell.
        row = dialect.SLACK_LINK.sub(r"<\1\\|\2>", getLine(state, line))
        cells = escapedSplit(row.strip().removeprefix("|"))
        state.push("tr_open", "tr", 1)
        for cell in cells if cells[-1] else cells[:-1]:
            token = state.push("inline", "", 0)
            token.content, token.children = cell.strip(), []
        state.push("tr_close", "tr", -1)
    state.push("table_close", "table", -1)
    state.parentType, state.line = parent, stop
    return True


def _ends_table(state: StateBlock, line: int, end: int) -> bool:
    if state.isEmpty(line) or state.sCount[line] < state.blkIndent or state.is_code_block(line):
        return True
    return any(begins(state, line, end, True) for begins in state.md.block.ruler.getRules("blockquote"))


def _parser() -> MarkdownIt:
    parser = MarkdownIt()
    parser.inline = _MeteredInline()
    parser.configure("commonmark", {"html": False, "maxNesting": DEEPEST})
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    parser.block.ruler.before("table", "meter", _meter, {"alt": ["paragraph", "blockquote", "list"]})
    dialect.extend(parser)
    # Link definitions stay text. The parser would drop unused ones, and copy a long address to each use.
    return parser.enable(["table", "strikethrough"]).disable("reference")


_PARSER = _parser()
