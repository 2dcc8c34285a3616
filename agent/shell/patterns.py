"""Whether the words of one simple command fit a pattern."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple, Self

from ..core.errors import DefinitionError
from .programs import SWITCHES, VALUED, name_of
from .syntax import HOLE


class Pattern(NamedTuple):
    program: str
    # Its subcommands and operands, which must come in this order.
    words: tuple[str, ...]
    options: tuple[str, ...]

    @classmethod
    def of(cls, text: object) -> Self:
        example = 'Give a program and some of its words, as in runs("kubectl delete", "rm -rf")'
        if not isinstance(text, str):
            raise DefinitionError(f"runs: each pattern must be text, not {text!r}. {example}")
        if re.search(r"[|&;<>()$`*?,“”‘’‐-―−]", text):
            raise DefinitionError(f"runs: {text!r} is not plain words, so it would never fit. {example}")
        try:
            program, *rest = shlex.split(text)
        except ValueError:
            raise DefinitionError(f"runs: {text!r} is empty, or leaves a quote open. {example}") from None
        if _is_option(program) or not name_of(program):
            raise DefinitionError(f"runs: {text!r} does not start with a program. {example}")
        words = tuple(word.lower() for word in rest if not _is_option(word))
        return cls(name_of(program), words, tuple(filter(_is_option, rest)))

    def fits(self, arguments: Sequence[str]) -> bool:
        """Whether this pattern's program, given `arguments`, may do what the pattern names."""
        return self._has_words(arguments) and all(_has_option(option, arguments) for option in self.options)

    def is_mentioned_in(self, code: str) -> bool:
        """Whether the pattern's words stand in order in `code`, which is in some other language."""
        tokens = re.findall(r"[\w./-]+", code)
        first = next((index for index, token in enumerate(tokens) if name_of(token) == self.program), None)
        return first is not None and self.fits(tokens[first + 1 :])

    def _has_words(self, arguments: Sequence[str]) -> bool:
        """Whether the pattern's words stand in order among `arguments`.

        An argument with a `HOLE` may be any word, but only where a subcommand could stand. So `kubectl $X` fits
        "kubectl delete", and `kubectl get $X` does not.
        """
        missing, subcommand_is_due, previous = list(self.words), True, ""
        for argument in arguments:
            if not missing:
                break
            if argument.lower() == missing[0]:
                missing, subcommand_is_due = missing[1:], True
            elif HOLE in argument and subcommand_is_due and previous not in VALUED and _may_be(argument, missing[0]):
                # A variable may hold several words.
                return True
            elif not _is_option(argument) and not _may_take_a_value(previous) and argument.strip(HOLE):
                subcommand_is_due = False
            previous = argument
        return not missing


def _is_option(word: str) -> bool:
    return word.startswith("-") and word not in ("-", "--")


def _may_take_a_value(word: str) -> bool:
    return _is_option(word) and "=" not in word and word not in SWITCHES


def _may_be(word: str, wanted: str) -> bool:
    if HOLE not in word:
        return word == wanted
    return wanted.startswith(word.partition(HOLE)[0]) and wanted.endswith(word.rpartition(HOLE)[2])


def _has_option(option: str, arguments: Sequence[str]) -> bool:
    # Programs written in Go take one dash or two, and `--name=value` is `--name value`.
    spellings = {option, f"-{option.lstrip('-')}", f"--{option.lstrip('-')}"} if len(option) > 4 else {option}
    for argument in arguments:
        if argument.partition("=")[0] in spellings or argument in spellings:
            return True
    if any(_may_be(argument, option) for argument in takewhile("--".__ne__, arguments)):
        return True
    if "=" in option:
        name, _, value = option.partition("=")
        return any(_may_be(b, value) for a, b in pairwise(arguments) if a == name)
    letters = "".join(argument for argument in arguments if re.fullmatch(r"-[a-zA-Z0-9]+", argument))
    return bool(re.fullmatch(r"-[a-zA-Z]{1,3}", option)) and set(option) <= set(letters)
