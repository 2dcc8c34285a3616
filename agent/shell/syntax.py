"""Reading a script's tree into its simple commands.

Where the grammar and Bash are known to differ, the comments here say so, and Bash's reading is taken.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from .grammar import Unreadable, ends_line, parse

# Stands in a word for text that is known only when the command runs. No real word can hold this character.
HOLE = "\0"

# One command's allowance of work: characters parsed, plus words looked at.
_ALLOWANCE = 400_000
_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "arithmetic_expansion", "brace_expression"}
_SUBSTITUTION = re.compile(r"\\.|`(?P<backquoted>(?:\\.|[^`\\])*)`|(?P<opening>\$\(|`)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")


class Command(NamedTuple):
    # The program and its arguments, without their quotes.
    words: list[str]
    # A here-document's text, HOLE for a pipe, "" for a file, and None if nothing is fed to it.
    stdin: str | None


class Reader:
    """Reads one command and the scripts inside it, within one allowance of work."""

    def __init__(self) -> None:
        self._left = _ALLOWANCE

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise Unreadable

    def commands(self, script: str, stdin: str | None = None) -> Iterator[Command]:
        """Every simple command in `script`, at any depth. Raises `Unreadable` when it reaches what it cannot read."""
        root = parse(script, self.spend)
        if root.has_error or HOLE in script:
            raise Unreadable
        words = _Words(root)
        # Each node, with its standard input and the redirections that were written after it.
        pending: list[tuple[Node, str | None, list[Node]]] = [(root, stdin, [])]
        while pending:
            node, fed, redirections = pending.pop()
            children = node.named_children
            match node.type:
                case "command":
                    yield words.command(node, redirections, fed)
                case "redirected_statement" if body := node.child_by_field_name("body"):
                    children.remove(body)
                    pending.append((body, fed, children + redirections))
                case "pipeline" | "list" | "negated_command":
                    # The grammar attaches the last command's redirections to the whole pipeline or list.
                    for child in node.children:
                        fed = HOLE if child.type in ("|", "|&") else fed
                        pending.append((child, fed, redirections if child == children[-1] else []))
                    continue
                case "process_substitution" if _text(node).startswith(">"):
                    fed = HOLE
                case "heredoc_body":
                    if not _is_quoted(node):
                        yield from self._substituted(_text(node))
                    continue
                case "command_substitution" if _text(node).startswith("`"):
                    yield from self._substituted(_text(node))
                    continue
                case "word" | "regex" | "extglob_pattern" | "string_content":
                    yield from self._substituted(_text(node))
                case _:
                    fed = HOLE if any(map(_is_input, redirections)) else fed
            pending.extend((child, fed, []) for child in children)

    def _substituted(self, text: str) -> Iterator[Command]:
        """The commands substituted into `text`. The grammar misses some in here-documents, backquotes and `${…}`."""
        position = 0
        while found := _SUBSTITUTION.search(text, position):
            position = found.end()
            if found["backquoted"]:
                yield from self.commands(re.sub(r"\\([\\`$])", r"\1", found["backquoted"]))
            elif found["opening"] == "`":
                raise Unreadable
            elif found["opening"]:
                position = self._end_of_substitution(text, found.start())
                yield from self.commands(f": {text[found.start() : position]}")

    def _end_of_substitution(self, text: str, start: int) -> int:
        end = start
        while end := text.find(")", end) + 1:
            if not parse(f": {text[start:end]}", self.spend).has_error:
                return end
        raise Unreadable


class _Words:
    """Gives the words of one script as a program would get them."""

    def __init__(self, root: Node) -> None:
        self._offset, self._source = root.start_byte, root.text or b""
        self._constants: dict[str, tuple[int, str]] = {}
        self._find_constants(root)

    def _find_constants(self, root: Node) -> None:
        """Note each variable that is set once, outright, to one plain word, as in `PY=.venv/bin/python; $PY -V`."""
        mentions = Counter(re.findall(r"\w+", _VARIABLE.sub(" ", _text(root))))
        if mentions["IFS"] or mentions["eval"]:
            return
        pending = root.named_children
        while pending:
            node = pending.pop()
            if node.type == "list" and node.children[1].type == "&&":
                pending += node.named_children
            elif node.type == "variable_assignment":
                plain = re.fullmatch(r"""(\w+)=(["']?)([\w./~-]+)\2""", _text(node))
                if plain and mentions[plain[1]] == 1:
                    self._constants[plain[1]] = node.end_byte, plain[3]

    def command(self, command: Node, redirections: list[Node], stdin: str | None) -> Command:
        parts: list[Node] = []
        for node in _with_inner_redirections([*command.children, *redirections]):
            if node.type == "file_redirect":
                # The grammar takes the arguments after a redirection for more of its destinations.
                closes = any(child.type in (">&-", "<&-") for child in node.children)
                parts += node.children_by_field_name("destination")[0 if closes else 1 :]
            elif node.type == "heredoc_redirect":
                parts += node.children_by_field_name("argument")
            elif node.type not in ("variable_assignment", "herestring_redirect", "subshell", "comment"):
                parts.append(node)
            if _is_input(node):
                stdin = self._input(node)
        words: list[str] = []
        end = None
        for part in sorted(parts, key=lambda part: part.start_byte):
            gap = b" " if end is None else self._source[end - self._offset : part.start_byte - self._offset]
            if ends_line(gap) or _text(part).startswith("\n"):
                raise Unreadable
            # The grammar splits a word where a backslash continues it on the next line.
            if gap.replace(b"\\\n", b""):
                words.append("")
            words[-1] += self._value(part)
            end = part.end_byte
        return Command(words, stdin)

    def _input(self, redirection: Node) -> str:
        if redirection.child_by_field_name("descriptor"):
            return HOLE
        if redirection.type == "heredoc_redirect":
            body = next((child for child in redirection.children if child.type == "heredoc_body"), None)
            if body is None or _is_quoted(body):
                return _text(body) if body else ""
            return re.sub(r"\\\n|\\([$`\\])|(`|\$[\w{(@*])", lambda m: HOLE if m[2] else m[1] or "", _text(body))
        source = self._value(redirection.named_children[0]) if redirection.named_children else HOLE
        if redirection.type == "herestring_redirect":
            return source
        return HOLE if is_stream(source) or redirection.children[0].type == "<&" else ""

    def _value(self, node: Node) -> str:
        text = _text(node)
        match node.type:
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return _ansi_c(text[2:-1])
            case "string":
                return self._double_quoted(node)
            case "process_substitution":
                return "/dev/fd/63"
            case "$" if node.next_sibling and node.next_sibling.start_byte == node.end_byte:
                # `$"text"` is text. Otherwise the grammar has split a variable from its `$`.
                return "" if node.next_sibling.type == "string" else HOLE
            case "command_name" | "translated_string":
                return "".join(map(self._value, node.children))
            case "concatenation":
                joined = "".join(map(self._value, node.children))
                bare = "".join(_text(child) for child in node.children if child.type == "word")
                if re.search(r"\{.*(,|\.\.).*\}|\[.+\]", bare[:1000]):
                    return re.sub(r"[{\[].*[}\]]", HOLE, joined, count=1)
                return joined
            case kind if kind in _EXPANSIONS:
                return self._expanded(node)
            case _:
                return re.sub(r"\\\n|\\(.)|([*?])", lambda m: HOLE if m[2] else m[1] or "", text.lstrip())

    def _double_quoted(self, node: Node) -> str:
        pieces: list[str] = []
        start = node.start_byte + _text(node).index('"') + 1
        for inner in [*(child for child in node.children if child.type in _EXPANSIONS), None]:
            end = inner.start_byte if inner else node.end_byte - 1
            plain = self._source[start - self._offset : end - self._offset].decode()
            pieces.append(re.sub(r'\\\n|\\([$`"\\])', lambda m: m[1] or "", plain))
            if inner:
                pieces.append(self._expanded(inner))
                start = inner.end_byte
        return "".join(pieces)

    def _expanded(self, node: Node) -> str:
        # The grammar counts the spaces before an expansion in a string as part of it.
        text = _text(node).lstrip()
        spaces = _text(node).removesuffix(text)
        name = (variable := _VARIABLE.fullmatch(text)) and (variable[1] or variable[2])
        set_at, value = self._constants.get(name or "", (0, HOLE))
        return spaces + (value if set_at <= node.start_byte else HOLE)


def is_stream(path: str) -> bool:
    """Whether a script at `path` comes from another command or the network, and not from a file."""
    return path.startswith(("/dev/", "/proc/")) and path != "/dev/null"


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _with_inner_redirections(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if node.type == "heredoc_redirect":
            yield from node.children_by_field_name("redirect")


def _is_input(node: Node) -> bool:
    return node.type.endswith("_redirect") and any(child.type.startswith("<") for child in node.children)


def _is_quoted(body: Node) -> bool:
    """Whether a here-document's delimiter has quotes, so that nothing in it is expanded."""
    siblings = body.parent.children if body.parent else []
    return any(node.type == "heredoc_start" and re.search(r"""['"\\]""", _text(node)) for node in siblings)


def _ansi_c(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return codecs.decode(escape[1], "unicode_escape") if escape[1] else HOLE

    return re.sub(r"""(\\(?:[abfnrtv\\'"]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}))|\\.""", character, text)
