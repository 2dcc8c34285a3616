"""A step's result in a form that comes back equal, where JSON alone would change it.

Each value is stored as JSON's own scalar, or as a list that begins with a tag. Whatever is not known to come back equal
is stored as its type's name alone, and comes back as an `Unkept`. Nothing is unpickled, and no module is imported.
"""

import base64
import dataclasses
import functools
import json
import math
import sqlite3
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Mapping, MappingView
from datetime import datetime, timezone
from typing import Any, NoReturn, cast
from zoneinfo import ZoneInfo

from pydantic import BaseModel, JsonValue, TypeAdapter

from ..core.errors import OutcomeUnknown
from ..core.values import Unstorable, numpy_item, plain

# Loads JSON as the type that a step's annotation names, or raises.
Loader = Callable[[JsonValue], Any]
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_DICTS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter, OrderedDict)} | {
    f"defaultdict{kind.__name__}": functools.partial(defaultdict, kind) for kind in (int, float, list, set, dict)
}


class Unkept:
    """Stands for a value that could not be stored. Any use of it raises `OutcomeUnknown`."""

    def __init__(self, step: str, kind: str) -> None:
        self._problem = (
            f"{step} ran, but its result holds a {kind}, which cannot be stored so that it comes back equal. "
            "Return plain data. In a class, give each field an exact type, and name the class in the step's annotation."
        )

    def __getattribute__(self, name: str) -> Any:
        return _refuse(self)


def _refuse(unkept: Unkept, *_: object, **__: object) -> NoReturn:
    raise OutcomeUnknown(object.__getattribute__(unkept, "_problem"))


# Python looks special methods up on the class, past `__getattribute__`. A use that is not listed here fails too, but
# with an error that names no step.
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor"
_USES = "bool eq ne lt le gt ge hash repr str format len iter contains getitem setitem call int float index neg invert"
for _use in (*_USES.split(), *(side + name for name in _ARITHMETIC.split() for side in ("", "r")), "abs", "round"):
    setattr(Unkept, f"__{_use}__", _refuse)


def stored(result: object, annotated: Loader | None) -> tuple[JsonValue, str]:
    """`result` as JSON to show, and what else to store so that it comes back. That is empty if the JSON is enough."""
    try:
        shown = plain(result, strict=True)
    except Unstorable:
        return f"[A {type(result).__name__}, which has no JSON form]", json.dumps(_tagged(result))
    if _same(result, shown, strictly=True):
        loaded = _tried(annotated, shown)
        return shown, "" if loaded is _FAILED or _same(result, loaded, strictly=True) else '["as_shown"]'
    # An annotation still finds its class after a deploy has moved it.
    if _has_class(result) and _same(result, _tried(annotated, shown)):
        return shown, json.dumps(["annotated", type(result).__name__])
    return shown, json.dumps(_tagged(result))


def restored(step: str, exact: str, shown: JsonValue, annotated: Loader | None) -> Any:
    """The result of `step` from what `stored` gave. A result from outside has only `shown`, and its annotation."""
    match json.loads(exact) if exact else None:
        case None:
            loaded = _tried(annotated, shown)
            return json.loads(json.dumps(shown)) if loaded is _FAILED else loaded
        case ["as_shown"]:
            return json.loads(json.dumps(shown))
        case ["annotated", kind]:
            loaded = _tried(annotated, shown)
            return Unkept(step, kind) if loaded is _FAILED else loaded
        case tagged:
            return _untagged(tagged, step)


_FAILED = object()


def _tried(load: Callable[[Any], Any] | None, value: Any) -> Any:
    try:
        return load(value) if load else _FAILED
    except Exception:
        return _FAILED


def _has_class(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_class, cast(dict[Any, Any], value).values()))
    if type(value) in _SEQUENCES.values():
        return any(map(_has_class, value))
    return type(value).__module__.partition(".")[0] not in sys.stdlib_module_names


def _class_of(module: str, name: str) -> Any:
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    return found if isinstance(found, type) else None


def _tagged(value: Any) -> JsonValue:
    value = numpy_item(value)
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, sqlite3.Row | MappingView):
        return _tagged(dict(value) if isinstance(value, sqlite3.Row) else list(cast(Any, value)))
    if type(value) in _SEQUENCES.values():
        return [type(value).__name__, *map(_tagged, value)]
    if isinstance(value, Mapping):
        return [_kind_of_dict(value), *([_tagged(k), _tagged(v)] for k, v in cast(Mapping[Any, Any], value).items())]
    for form in (_as_basic, _as_instance, _as_base):
        tagged = _tried(form, value)
        if tagged is not _FAILED and _same(value, _tried(lambda it: _untagged(it, ""), tagged)):
            return tagged
    return ["unkept", type(value).__name__]


def _kind_of_dict(value: Any) -> str:
    factory = getattr(getattr(value, "default_factory", None), "__name__", "")
    return kind if (kind := type(value).__name__ + factory) in _DICTS else "dict"


def _as_basic(value: Any) -> JsonValue:
    if isinstance(value, bytes | bytearray):
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, datetime):
        zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
        return ["datetime", datetime.isoformat(value), zone, value.fold]
    if type(value) is float:
        return value if math.isfinite(value) else ["float", repr(value)]
    raise TypeError


def _as_instance(value: Any) -> JsonValue:
    return ["instance", type(value).__module__, type(value).__qualname__, plain(value, strict=True)]


def _as_base(value: Any) -> JsonValue:
    """A subclass that cannot be found again, as the built-in value that it is equal to."""
    base: Any = next(kind for kind in (*_SEQUENCES.values(), int, float, str) if issubclass(type(value), kind))
    return _tagged(str.__str__(value) if base is str else base(value))


def _untagged(tagged: Any, step: str) -> Any:
    match tagged:
        case [str(kind), *pairs] if kind in _DICTS:
            made = _tried(dict, [(_untagged(key, step), _untagged(value, step)) for key, value in pairs])
            return Unkept(step, "dict with such keys") if made is _FAILED else _DICTS[kind](made)
        case [str(kind), *items] if kind in _SEQUENCES:
            made = _tried(_SEQUENCES[kind], [_untagged(item, step) for item in items])
            return Unkept(step, f"{kind} of such items") if made is _FAILED else made
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["float", text]:
            return float(text)
        case ["datetime", text, zone, fold]:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=ZoneInfo(zone) if zone else cast(timezone, moment.tzinfo), fold=fold)
        case ["instance", module, name, data]:
            made = _tried(lambda kind: _adapter(kind).validate_json(json.dumps(data)), _class_of(module, name))
            return Unkept(step, name) if made is _FAILED else made
        case ["unkept", kind]:
            return Unkept(step, kind)
        case _:
            return tagged


@functools.lru_cache(maxsize=256)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _same(one: Any, other: Any, *, strictly: bool = False) -> bool:
    """Equal, where a NaN equals a NaN and a record is its fields. `strictly` also asks for the same types."""
    if other is _FAILED or type(other) is Unkept or (strictly and type(one) is not type(other)):
        return False
    if isinstance(one, BaseModel) or dataclasses.is_dataclass(one):
        return type(one) is type(other) and _same(_fields(one), _fields(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return _same(list(cast(Any, one).items()), list(cast(Any, other).items()), strictly=strictly)
    left, right = cast(Any, one), other
    if any(isinstance(one, kind) and isinstance(other, kind) for kind in (list, tuple)):
        return len(left) == len(right) and all(_same(a, b, strictly=strictly) for a, b in zip(left, right, strict=True))
    if isinstance(one, float) and isinstance(other, float) and math.isnan(one):
        return math.isnan(other)
    return _tried(lambda it: numpy_item(one == it), other) is True


def _fields(record: Any) -> list[object]:
    if isinstance(record, BaseModel):
        return [dict(record), record.__pydantic_private__]
    return [getattr(record, field.name, None) for field in dataclasses.fields(record)]
