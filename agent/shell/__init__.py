"""Policies for shell commands.

`grammar` parses a script, and `syntax` finds its simple commands. `search` follows each through whatever wraps it, with
the tables in `programs`, and `patterns` compares the words.
"""

import json
from collections.abc import Callable

from ..core.errors import DefinitionError
from .patterns import Pattern
from .search import may_run

__all__ = ["runs"]


def runs(*patterns: str) -> Callable[[str], bool]:
    """A `when` for a tool or permit with the parameter `command`. It is true if the command may run one of `patterns`.

    What cannot be read from the command fits too, such as `eval "$X"`, `curl … | sh` or a syntax error. It cannot see
    into a script, a Makefile or an alias.

    Args:
        patterns: Each is a program and some of its words, such as "kubectl delete" or "rm -rf". It fits if the words
            stand in order in one simple command, however that is nested or wrapped. Its options may stand anywhere
            after the program, and short ones may be joined or apart.
    """
    if not patterns:
        raise DefinitionError('runs() needs at least one pattern, such as runs("kubectl delete")')
    # `wanted` is a tuple so that it counts in the stage's fingerprint, which ignores lists that a callback closes over.
    wanted = tuple(Pattern.of(pattern) for pattern in patterns)

    def fits(command: str) -> bool:
        return may_run(command, wanted)

    fits.__name__ = fits.__qualname__ = f"runs({', '.join(json.dumps(one, ensure_ascii=False) for one in patterns)})"
    return fits
