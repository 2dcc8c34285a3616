"""A function's arguments as JSON for the card, and the approved JSON as its arguments again."""

import copy
import dataclasses
import inspect
import json
from collections.abc import Callable, Collection
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from .replies import Json


def as_json(value: object) -> Any:
    """Raises `TypeError` or `ValueError` for a value that has no faithful JSON."""
    return json.loads(json.dumps(value, default=_simpler, allow_nan=False))


def _simpler(value: Any) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"a {type(value).__name__} is not JSON")


def _like(given: Any, approved: Any) -> Any:
    """The approved value, in the type of the one that was given."""
    kind: Any = given.__class__
    if approved is None:
        return None
    if isinstance(given, Enum | UUID | PurePath):
        return kind(approved)
    if isinstance(given, Decimal):
        return Decimal(str(approved))
    if isinstance(given, date | time):
        return kind.fromisoformat(approved)
    if hasattr(given, "model_validate"):
        return kind.model_validate(approved)
    if as_json(given) != given:
        raise TypeError(f"it cannot be made a {kind.__name__} again")
    return approved


class Arguments:
    """The arguments of one call. They are copied, so that a change during the wait cannot reach the function."""

    def __init__(self, bound: inspect.BoundArguments, local: Collection[str]) -> None:
        bound.apply_defaults()
        self._bound = bound
        self.sent: Json = {}
        for name, value in bound.arguments.items():
            if name not in local:
                try:
                    self.sent[name] = as_json(value)
                except (TypeError, ValueError) as error:
                    advice = f"If reviewers need not see it, give gated() local=[{name!r}]."
                    raise TypeError(f"{name} cannot be sent ({error}), so nothing was asked or run. {advice}") from None
                bound.arguments[name] = copy.deepcopy(value)

    def given_to(self, callback: Callable[..., Any]) -> Any:
        """What a callback gives, which takes any of the function's parameters by name."""
        return callback(**{name: self._bound.arguments[name] for name in inspect.signature(callback).parameters})

    def approved(self, values: Json, edited: bool, schema: Json) -> inspect.BoundArguments:
        """Raises `ValueError` where the function cannot be given what was approved."""
        for name in values.keys() - self.sent.keys() if edited else ():
            if values[name] != schema.get("properties", {}).get(name, {}).get("default"):
                raise ValueError(f"A reviewer set {name}, which the function does not take.")
        for name, sent in self.sent.items():
            if name not in values:
                raise ValueError(f"The permit has no parameter {name}, so nobody has approved its value.")
            if values[name] != sent:
                try:
                    self._bound.arguments[name] = _like(self._bound.arguments[name], values[name])
                except (TypeError, ValueError, ArithmeticError, AttributeError):
                    kind = type(self._bound.arguments[name]).__name__
                    raise ValueError(f"The approved {name} cannot be given to the function as a {kind}.") from None
        return self._bound
