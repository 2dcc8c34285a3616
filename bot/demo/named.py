"""The people and channels that an agents file names. Policies inside workflows are read from the source."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from ...agent.core.people import is_group, is_id
from ...agent.define.policy import Approval
from ...agent.define.tools import Callee
from ..setup.agents_file import people_named, stages_named

_PERSON = re.compile(r"@\w[\w.-]*|[\w.+-]+@[\w-]+(\.[\w-]+)+|[UW](?=\w*\d)[A-Z0-9]{4,12}")
# The most people taken from strings in the source. A file with many more addresses holds data, not reviewers.
MOST_FROM_SOURCE = 20


@dataclass
class Named:
    people: list[str] = field(default_factory=list[str])
    channels: list[str] = field(default_factory=list[str])
    # The votes that each tool or workflow asks of each entry. One person counts once, so stages add up.
    # The entry is None where the reviewers are worked out at run time, and so may be anyone.
    votes: Counter[tuple[str, str | None]] = field(default_factory=Counter[tuple[str, str | None]])

    def add(self, owner: str, reviewers: Sequence[str], quorum: int, channel: object) -> None:
        self.people += reviewers
        self.channels += [channel] if isinstance(channel, str) and channel.strip() else []
        self.votes.update({(owner, entry): quorum for entry in reviewers or [None]})

    def members_needed(self, group: str) -> int:
        return max(self.votes[owner, group] + self.votes[owner, None] for owner, _ in [*self.votes, ("", None)])


def named_in(file: Path, served: Sequence[Callee]) -> Named:
    named = Named(people=[person for _, person in people_named(served)])
    for owner, stage in stages_named(served):
        named.add(owner, [*(stage.reviewers or ()), *stage.escalate_to], stage.quorum, stage.channel)
    written: list[str] = []
    for path, namespace in _modules(file):
        tree = ast.parse(path.read_bytes())
        written += _people([node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)])
        for function in ast.walk(tree):
            if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
                _read_policies(named, f"{path}:{function.lineno}", function, namespace)
    named.people += sorted(dict.fromkeys(written), key=lambda entry: not is_group(entry))[:MOST_FROM_SOURCE]
    return named


def _modules(file: Path) -> Iterator[tuple[Path, Mapping[str, Any]]]:
    """The file, and the modules beside it that have been imported."""
    loaded = {getattr(module, "__file__", None): module for module in list(sys.modules.values())}
    for path in sorted(file.resolve().parent.glob("*.py")):
        if str(path) in loaded:
            yield path, vars(loaded[str(path)])


def _read_policies(named: Named, owner: str, function: ast.AST, namespace: Mapping[str, Any]) -> None:
    """Adds the policies that a function makes, and those that it refers to by name."""
    known = dict(namespace)
    for node in ast.walk(function):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                known[name] = _value(value, known)
            case _:
                pass
    for node in ast.walk(function):
        if isinstance(node, ast.Call) and _value(node.func, known) is Approval:
            given = {keyword.arg: _value(keyword.value, known) for keyword in node.keywords}
            reviewers = _people([given.get("reviewers"), given.get("escalate_to")])
            quorum = given.get("quorum", 1)
            named.add(owner, reviewers, quorum if isinstance(quorum, int) else 2, given.get("channel"))
        elif isinstance(node, ast.Name | ast.Attribute):
            for stage in (one.stage(0, {}) for one in _flat(_value(node, known)) if isinstance(one, Approval)):
                named.add(owner, [*(stage.reviewers or ()), *stage.escalate_to], stage.quorum, stage.channel)


def _value(node: ast.expr, known: Mapping[str, Any]) -> Any:
    """What a constant, a name or a list of them stands for. None for anything that would have to be run."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return known.get(name)
        case ast.Attribute(value=owner, attr=name):
            return getattr(_value(owner, known), "__dict__", dict[str, Any]()).get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, known) for item in items]
        case _:
            return None


def _flat(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple):
        for inner in cast(Sequence[object], value):
            yield from _flat(inner)
    else:
        yield value


def _people(value: object) -> list[str]:
    texts = (one for one in _flat(value) if isinstance(one, str) and _PERSON.fullmatch(one))
    return [text if is_id(text) else text.lower() for text in texts]
