"""Python values as JSON values, with secrets either revealed or masked."""

import dataclasses
import hashlib
import itertools
import json
import math
import sqlite3
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Any, cast

from pydantic import BaseModel, JsonValue, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from .limits import NESTING, YIELDED_ITEMS

SECRET_TYPES = (SecretStr, SecretBytes, Secret)
_COLLECTIONS = (list, tuple, set, frozenset, MappingView)


@dataclasses.dataclass(frozen=True)
class WithFiles:
    """What an adapter's tool returns to give the model images or documents. Each file is an `events.Attachment`."""

    value: object
    files: Sequence[Any]


def leaves(value: Any) -> Iterator[Any]:
    """Every value at any depth, fields that a model leaves out of its dump included."""
    if isinstance(value, BaseModel):
        parts = [part for _, part in value]
    elif dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        parts = [part for pair in cast(Mapping[Any, Any], value).items() for part in pair]
    elif isinstance(value, _COLLECTIONS):
        parts = list(cast(list[Any], value))
    else:
        yield value
        return
    for part in parts:
        yield from leaves(part)


def is_finite(value: object) -> bool:
    return all(
        leaf.is_finite() if isinstance(leaf, Decimal) else not isinstance(leaf, float) or math.isfinite(leaf)
        for leaf in leaves(value)
    )


def too_deep(value: JsonValue, levels: int = NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(too_deep(part, levels - 1) for part in parts)


def secrets_in(value: object) -> list[str]:
    return [as_text(plain(leaf)) for leaf in leaves(value) if isinstance(leaf, SECRET_TYPES)]


class Unstorable(ValueError):
    """A value has no JSON form that says all that it holds."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"it holds {what}. Return text, numbers, lists, dicts, dataclasses or Pydantic models, "
            "such as a table's `to_csv()`"
        )


def numpy_item(value: Any) -> Any:
    """A NumPy scalar as a Python value. Anything else is unchanged, as is a time, whose `item()` may be a number."""
    numpy = sys.modules.get("numpy")
    return value.item() if numpy and isinstance(value, numpy.generic) and value.dtype.kind not in "mM" else value


def _revealed(held: Any) -> Any:
    return held.get_secret_value()


def plain(value: Any, secret: Callable[[Any], Any] = _revealed, *, strict: bool = False) -> JsonValue:
    """Any value as JSON, with `secret` applied to each secret.

    What has no JSON form becomes its text, which is for showing. With `strict`, it raises `Unstorable` instead.
    """
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, str):
        return str.encode(value, errors="replace").decode()
    if isinstance(value, SECRET_TYPES):
        return plain(secret(value), strict=strict)
    if isinstance(value := numpy_item(value), float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, BaseModel):
        return plain(value.model_dump(by_alias=True), secret, strict=strict)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping | sqlite3.Row):
        pairs = dict(cast(Mapping[Any, Any], value))
        made = {as_text(plain(k, strict=strict)): plain(v, secret, strict=strict) for k, v in pairs.items()}
        if strict and len(made) < len(pairs):
            raise Unstorable("a dict with two keys that are alike as text")
        return made
    if isinstance(value, _COLLECTIONS):
        items = [plain(item, secret, strict=strict) for item in cast(list[Any], value)]
        # A set's order differs between processes.
        return sorted(items, key=as_text) if isinstance(value, set | frozenset) else items
    try:
        return plain(_simpler(value), secret, strict=strict)
    except Unstorable:
        if strict:
            raise
        return value.decode(errors="replace") if isinstance(value, bytes | bytearray) else plain(str(value))


def _simpler(value: Any) -> Any:
    """Convert any other value to one that `plain` handles, or raise `Unstorable`."""
    if isinstance(value, Iterator | range | deque):
        if len(items := list(itertools.islice(cast(Iterator[Any], value), YIELDED_ITEMS + 1))) > YIELDED_ITEMS:
            raise Unstorable(f"a {type(cast(object, value)).__name__} of over {YIELDED_ITEMS:,} items")
        return items
    if isinstance(value, Enum):
        return value.value
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray) and value.dtype.kind not in "mM":
        return value.tolist()
    # pandas' NaT, for a time that is missing.
    if isinstance(value, datetime) and value != value:
        return None
    try:
        return value.decode() if isinstance(value, bytes | bytearray) else to_jsonable_python(value)
    except (ValueError, TypeError):
        raise Unstorable(
            "bytes that are not text" if isinstance(value, bytes) else f"a {type(value).__name__}"
        ) from None


def as_text(value: JsonValue) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_lines(value: JsonValue) -> str:
    """For people: an object as a line for each of its fields, and anything else as `as_text` gives it."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {as_text(part)}" for name, part in value.items())
    return as_text(value)


def as_duration(seconds: float) -> str:
    """A length of time, in the largest unit that gives it exactly."""
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds % length == 0:
            return f"{int(seconds // length):,} {unit}{'' if seconds == length else 's'}"
    return f"{seconds:,g} second{'' if seconds == 1 else 's'}"


def digest(value: object) -> str:
    """A short hash of a JSON value, for where only equality matters."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
