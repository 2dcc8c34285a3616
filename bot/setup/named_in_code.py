"""The steps, clean-ups and agents that a function's source names. They are in no list, and nothing is run to find them.

One that is chosen as the code runs, such as from a dictionary, is not found.
"""

import ast
import contextlib
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ...agent.core.errors import DefinitionError
from ...agent.define.parameters import underlying
from ...agent.define.tools import Callee, as_tool

# The methods of `ctx` that take a plain function as a tool.
_TAKE_FUNCTIONS = ("step", "defer")


def callees_of(function: Callable[..., Any]) -> list[Callee]:
    """Those that `function` names, itself or through the helper functions that it passes its `ctx` to."""
    found: list[Callee] = []
    functions: list[object] = [inspect.unwrap(underlying(function, "__code__"))]
    for current in functions:
        if not isinstance(plain := getattr(current, "__func__", current), FunctionType):
            continue
        value_of = functools.partial(_value, _names_seen_by(plain, getattr(current, "__self__", None)))
        for node in _nodes(plain.__code__):
            if isinstance(value := value_of(node), Callee):
                found.append(value)
            elif isinstance(node, ast.Call) and node.args and getattr(node.func, "attr", "") in _TAKE_FUNCTIONS:
                if inspect.isroutine(step := value_of(node.args[0])):
                    with contextlib.suppress(DefinitionError):
                        found.append(as_tool(step))
            elif isinstance(node, ast.Call) and "ctx" in _names_passed(node) and value_of(node.func) not in functions:
                functions.append(value_of(node.func))
    return list(dict.fromkeys(found))


def _names_seen_by(function: FunctionType, instance: object) -> dict[str, object]:
    names: dict[str, object] = {**function.__globals__, "self": instance}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A cell is empty until the enclosing function has assigned to it.
        with contextlib.suppress(ValueError):
            names[name] = cell.cell_contents
    own = {*function.__code__.co_varnames, *function.__code__.co_cellvars} - {"self"}
    return {name: value for name, value in names.items() if name not in own}


def _names_passed(call: ast.Call) -> Iterator[str]:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    return (node.id for node in given if isinstance(node, ast.Name))


def _value(names: dict[str, object], node: ast.AST) -> object:
    """What a name, or a dotted one, stands for. None for anything else. No property is read."""
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if isinstance(node, ast.Attribute) and (owner := _value(names, node.value)) is not None:
        return inspect.getattr_static(owner, node.attr, None)
    return None


@functools.lru_cache(maxsize=1024)
def _nodes(code: CodeType) -> list[ast.AST]:
    """Of the function's body, without its decorators. There are none where its source cannot be read."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    except (OSError, SyntaxError):
        return []
    body = tree.body if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef) else []
    return [node for statement in body for node in ast.walk(statement)]
