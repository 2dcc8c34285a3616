"""Telling functions apart across processes: by their code, and by what they are bound to."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from itertools import filterfalse
from pathlib import PurePath
from types import CodeType, ModuleType, NoneType
from typing import Any, cast

_CONSTANTS = (str, bytes, int, float, Decimal, Enum, PurePath, date, timedelta, NoneType)
_DEPTH = 4


def of_callback(function: Callable[..., Any]) -> str:
    """Changes when a deploy rewrites a policy's callback, or binds it to something else.

    Lists and objects that it merely closes over, such as a rota, are data that it reads, and do not count.
    """
    function = function if type(function) is partial else inspect.unwrap(function)
    code, bound = _code(getattr(function, "__code__", None)), _Walk(policy=True).binding(function, _DEPTH)
    return _digest([code, bound] if bound else code)


def of_binding(function: Callable[..., Any]) -> str:
    """Tells `prod.revoke` from `staging.revoke`, and stays the same when their code changes."""
    return _digest(_Walk(policy=False).binding(function, _DEPTH))


def _digest(description: object) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()[:8]


def _code(part: object) -> object:
    if isinstance(part, CodeType):
        return part.co_code, part.co_names, [_code(constant) for constant in part.co_consts]
    # A set's order differs between processes.
    return sorted(map(repr, cast(frozenset[object], part))) if isinstance(part, frozenset) else part


class _Walk:
    """Describes values with nothing that differs between processes, such as an address in memory."""

    def __init__(self, *, policy: bool) -> None:
        self._policy = policy

    def binding(self, function: Any, depth: int) -> list[object]:
        if isinstance(function, partial):
            parts = [cast(Any, function).func, *function.args, *sorted(function.keywords.items())]
            return [self._value(part, depth) for part in parts]
        if inspect.ismethod(function):
            return [self._value(function.__self__, depth)]
        if not inspect.isfunction(function):
            return [self._value(function, depth), self._value(type(function).__call__, depth)]
        captured: list[Any] = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        for cell in function.__closure__ or ():
            # A cell is empty until its variable is assigned.
            with contextlib.suppress(ValueError):
                captured.append(cell.cell_contents)
        counted = filter(_is_fixed, captured) if self._policy else filterfalse(_is_store, captured)
        return [self._value(value, depth) for value in counted]

    def _value(self, value: Any, depth: int) -> object:
        if isinstance(value, _CONSTANTS):
            return repr(value)
        if isinstance(value, type | ModuleType):
            return value.__name__
        if depth == 0:
            return None
        if isinstance(value, Mapping):
            value = list(cast(Mapping[Any, Any], value).items())
        if isinstance(value, tuple | list):
            return [self._value(item, depth - 1) for item in cast(list[Any], value)]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._value(item, depth - 1)) for item in cast(set[Any], value))
        if inspect.isfunction(value) or inspect.ismethod(value) or isinstance(value, partial):
            function = cast(Any, value)
            code = _code(getattr(function, "__code__", None)) if self._policy else None
            return getattr(function, "__qualname__", None), code, self.binding(function, depth - 1)
        attributes: dict[str, Any] = getattr(value, "__dict__", {})
        settings = {name: self._value(part, depth - 1) for name, part in attributes.items() if not _is_store(part)}
        return type(value).__name__, sorted(settings.items())


def _is_fixed(value: object) -> bool:
    return callable(value) or isinstance(value, (*_CONSTANTS, tuple, frozenset))


def _is_store(value: object) -> bool:
    """Lists, sets and dicts are left out of a fingerprint, since their contents change as the program runs."""
    return isinstance(value, list | set | dict)
