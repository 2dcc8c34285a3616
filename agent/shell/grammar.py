"""Parsing a script with tree-sitter's grammar for Bash.

That grammar ends some lines, comments and here-documents elsewhere than Bash does. Each such place is mended by adding
text that changes nothing for Bash, and the script is parsed again.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_COST_OF_A_PARSE = 200
_MOST_READS = 20_000
_DELIMITER = re.compile(rb"""\\?[\w.-]+|'[^'\\]+'|"[^"\\]+\"""")
_ANSI_C_STRING = re.compile(rb"\$'(\\.|[^'\\])*'", re.DOTALL)


class Unreadable(Exception):
    """What the command would run cannot be told from its text."""


def parse(script: str, spend: Callable[[int], None]) -> Node:
    """The script's tree, which may have errors. `spend` is told of each piece of work, and raises to end it."""
    # The grammar joins a line that starts with a backslash to the line before, unless it is indented.
    source = re.sub(r"(?<!\\)\n(?=\\)", "\n ", f"{script}\n").encode(errors="replace")
    while True:
        _pay_for(source, spend)
        root = Parser(_BASH).parse(source).root_node
        # Only the first misreading is mended in each round, since it may be the cause of the later ones.
        if not (mend := min(_mends(root, source), default=None)):
            return root
        place, text = mend
        if not text:
            raise Unreadable
        source = source[:place] + text + source[place:]


def _pay_for(source: bytes, spend: Callable[[int], None]) -> None:
    """Charge for a parse beforehand, since some input takes time and memory by the square of its length."""
    # One such input is a long pipeline with a syntax error.
    spend(_COST_OF_A_PARSE + len(source) + source.count(b"|") ** 2 // 50)
    reads = 0

    # Another is text that makes the parser read far ahead again and again. A trial parse counts the reads, and is cut
    # off at `_MOST_READS`.
    def read(place: int, _point: object) -> bytes:
        nonlocal reads
        reads += 1
        return source[place : place + 256] if reads < _MOST_READS else b""

    Parser(_BASH).parse(read)
    if reads >= _MOST_READS:
        raise Unreadable
    spend(10 * reads)


def ends_line(gap: bytes) -> bool:
    """Whether the space between two words ends a line. A backslash continues it, unless that is in a comment."""
    return b"\n" in re.sub(rb"(#.*\n)|\\\n", rb"\1", gap)


def _mends(root: Node, source: bytes) -> Iterator[tuple[int, bytes]]:
    """Each place that is misread, with the text to add there. There is no text for one that cannot be mended."""
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.named_children
        start = node.start_byte
        match node.type:
            case "command" | "declaration_command" | "unset_command" | "file_redirect":
                # After some pipelines, the grammar runs a command on into the next line.
                for word, following in pairwise(child for child in node.children if child.type != "comment"):
                    if ends_line(source[word.end_byte : following.start_byte]):
                        yield word.end_byte, b";"
                # The grammar reads all that follows `==` or `=~` as a pattern, as if this were a test.
                yield from ((child.start_byte, b"\\") for child in node.children if child.type in ("==", "=~"))
            case "ansi_c_string" if not _ANSI_C_STRING.fullmatch(node.text or b""):
                yield start, b""
            case "comment" if start and (source[start - 1] not in b" \t\n;&|()`" or _is_escaped(source, start - 1)):
                # A # inside a word starts no comment.
                yield start, b"\\"
            case "heredoc_start" if not _DELIMITER.fullmatch(node.text or b""):
                # The grammar takes an operator that touches the delimiter for a part of it.
                found = _DELIMITER.match(source, start)
                yield (found.end(), b" ") if found and source[found.end()] in b";&|<>" else (start, b"")
            case "heredoc_end" if node.text and not _ends_here_document(node, source):
                # The grammar ends a here-document at any line that starts with the delimiter, however indented.
                yield start, b"''"
            case _:
                pass


def _ends_here_document(end: Node, source: bytes) -> bool:
    siblings = {node.type: node.text or b"" for node in (end.parent.children if end.parent else [])}
    line_start = source.rfind(b"\n", 0, end.start_byte) + 1
    indent = source[line_start : end.start_byte].lstrip(b"\t" if "<<-" in siblings else b"")
    is_continued = siblings.get("heredoc_start") == end.text and _is_escaped(source, line_start - 1)
    return not indent and not is_continued and source[end.end_byte : end.end_byte + 1] in b"\n)"


def _is_escaped(source: bytes, place: int) -> bool:
    first = place
    while source[first - 1 : first] == b"\\":
        first -= 1
    return (place - first) % 2 == 1
