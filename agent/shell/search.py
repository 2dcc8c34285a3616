"""Following a command through the programs that wrap it, to whatever it finally runs."""

import re
import shlex
from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile
from typing import cast

from . import programs
from .grammar import Unreadable
from .patterns import Pattern
from .programs import name_of
from .syntax import HOLE, Reader, is_stream


def may_run(command: object, patterns: Sequence[Pattern]) -> bool:
    """False only if `command`, a script or a list of words, was read to its end and nothing in it fits."""
    if isinstance(command, list | tuple):
        command = shlex.join(map(str, cast(Sequence[object], command)))
    try:
        return not isinstance(command, str) or _Search(patterns).script(command, None)
    except (Unreadable, RecursionError):
        return True


class _Search:
    """Each method says whether its part of the command fits. `stdin` is as in `syntax.Command`."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._patterns, self._reader = patterns, Reader()

    def script(self, text: str, stdin: str | None) -> bool:
        return any(self._command(*command) for command in self._reader.commands(text, stdin))

    def _possible_script(self, text: str) -> bool:
        """`text` may be a script or mere data, so it is searched for a pattern's words when it cannot be read."""
        try:
            return self._mentioned(text) and self.script(text, None)
        except Unreadable:
            return True

    def _mentioned(self, code: str) -> bool:
        self._reader.spend(len(code) // 10)
        return any(pattern.is_mentioned_in(code) for pattern in self._patterns)

    def _named(self, name: str, arguments: list[str]) -> bool:
        self._reader.spend(len(arguments))
        return any(pattern.program == name and pattern.fits(arguments) for pattern in self._patterns)

    def _command(self, words: list[str], stdin: str | None) -> bool:
        if not words:
            return False
        name, arguments = name_of(words[0]), words[1:]
        if HOLE in name or self._named(name, arguments):
            return True
        if name in programs.INERT:
            return False
        if name in programs.SHELLS:
            return self._shell(arguments, HOLE if stdin is None else stdin)
        if name in ("source", "."):
            return any(is_stream(path) and self.script(stdin or HOLE, None) for path in arguments[:1])
        if name == "find":
            return self._find(arguments, stdin)
        if name in programs.WRAPPERS:
            return self._wrapper(name, arguments, stdin)
        if arguments and f"{name} {arguments[0]}" in programs.WRAPPERS:
            return self._wrapper(f"{name} {arguments[0]}", arguments[1:], stdin)
        return self._other(words, stdin)

    def _shell(self, arguments: list[str], stdin: str) -> bool:
        options, operands = _split(arguments, ("-o", "+o", "-O", "--rcfile", "--init-file"))
        if _has(options, "-c", "--command"):
            return self.script(operands[0] if operands else HOLE, stdin or None) or self._other(operands, None)
        if _has(options, "-n", "--version", "--help"):
            return False
        if not operands or _has(options, "-s") or is_stream(operands[0]):
            # A shell that reads its input runs whatever is typed into it later, too.
            return self.script(stdin, None)
        return operands[0] == HOLE or self._other(operands, stdin or None)

    def _find(self, arguments: list[str], stdin: str | None) -> bool:
        for index, argument in enumerate(arguments):
            if argument in ("-exec", "-execdir", "-ok", "-okdir"):
                words = takewhile(lambda word: word not in (";", "+"), arguments[index + 1 :])
                if self._command(_filled(list(words), "{}", f"./{HOLE}"), stdin):
                    return True
        return False

    def _wrapper(self, name: str, arguments: list[str], stdin: str | None) -> bool:
        wrapper = programs.WRAPPERS[name]
        options, words = _split(arguments, wrapper.valued)
        if _has(options, *wrapper.idle):
            return False
        if wrapper.operands:
            # Options may follow those operands too, as in `ssh HOST -t COMMAND`.
            later, words = _split(words[wrapper.operands :], wrapper.valued)
            options |= later
        if name == "flock" and _has(options, "-c", "--command"):
            return self.script(" ".join(words), stdin)
        if name == "env" and (text := options.get("-S") or options.get("--split-string")):
            return self.script(" ".join([text, *words]), stdin)
        while words and not wrapper.joins and re.match(r"\w+=", words[0]):
            words = words[1:]
        if name == "xargs" and words:
            marker = options.get("-I") or options.get("-J") or ("{}" if _has(options, "-i", "--replace") else "")
            words, stdin = _filled(words, marker, HOLE) if marker else [*words, HOLE], None
        if not words and name == "ssh":
            # With no command, ssh starts a shell. The exception is a git host, which offers none.
            return not any(word.startswith("git@") for word in arguments) and self._command(["sh"], stdin)
        if not words and name in ("sudo", "doas") and _has(options, "-i", "-s", "--login", "--shell"):
            return self._command(["sh"], stdin)
        return self.script(" ".join(words), stdin) if wrapper.joins else self._command(words, stdin)

    def _other(self, words: list[str], stdin: str | None) -> bool:
        """A program that is not known may be a wrapper, so a command may start at any of its words."""
        wanted = {pattern.program for pattern in self._patterns}
        for index, word in enumerate(words):
            name = name_of(word)
            if name in wanted and self._named(name, words[index + 1 :]):
                return True
            if _takes_code(name) and self._code(name, words[index + 1 :], stdin, surely=index == 0):
                return True
        if "--" in words and "exec" in words[: words.index("--")]:
            return self._command(words[words.index("--") + 1 :], stdin)
        parted = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
        return any(self._possible_script(b) for a, b in pairwise(parted) if a in programs.SCRIPT_OPTIONS)

    def _code(self, name: str, arguments: list[str], stdin: str | None, *, surely: bool) -> bool:
        """For a program that takes code.

        `surely` is false if `name` may be a mere argument, as in `apt install zsh`.
        """
        self._reader.spend(len(arguments))
        if name in programs.SHELLS:
            return bool(arguments or stdin) and self._shell(arguments, stdin or "")
        if name in ("su", "runuser", "at", "batch"):
            scripts = [b for a, b in pairwise(arguments) if re.fullmatch(r"-[a-z]*c|--command", a)]
            reads = [stdin or HOLE] if surely and name != "runuser" and "-l" not in arguments else []
            return any(self.script(text, None) for text in scripts or reads)
        if name in programs.AWKS:
            return any(self._mentioned(word) for word in arguments if re.search(r'system *\(|\| *(getline|")', word))
        if programs.INTERPRETER.fullmatch(name):
            own = takewhile("-m".__ne__, arguments)
            code = [b for a, b in pairwise(own) if programs.CODE_OPTION.fullmatch(a)]
            if stdin and not code and next((word for word in arguments if not re.match(r"-.", word)), "-") == "-":
                code = [stdin]
            return any(text == HOLE or self._mentioned(text) for text in code)
        return any(map(self._possible_script, [*arguments, stdin or ""]))


def _takes_code(name: str) -> bool:
    listed = name in programs.SHELLS or name in programs.AWKS or name in programs.TAKE_SCRIPTS
    return listed or name in ("at", "batch", "runuser", "ssh", "su") or bool(programs.INTERPRETER.fullmatch(name))


def _split(arguments: list[str], valued: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The options at the start of `arguments`, each with its value, and the words after them."""
    options: dict[str, str] = {}
    words = iter(arguments)
    for word in words:
        if word in ("--", "-"):
            break
        if not word.startswith(("-", "+")):
            return options, [word, *words]
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options[name] = next(words, "") if name in valued and not equals else value
        else:
            for index, letter in enumerate(word[1:], 2):
                name = word[0] + letter
                options[name] = (word[index:] or next(words, "")) if name in valued else ""
                if name in valued:
                    break
    return options, list(words)


def _has(options: dict[str, str], *names: str) -> bool:
    return any(name in options for name in names)


def _filled(words: list[str], marker: str, value: str) -> list[str]:
    """Put `value` where `xargs` or `find` will put an item.

    A word with spaces may be a script, so it gets a variable there.
    """
    return [word.replace(marker, "${item}" if " " in word else value) for word in words]
