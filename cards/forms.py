"""A JSON schema as the inputs of a modal, and what was submitted as JSON values again."""

import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue

from ..agent.errors import Invalid
from ..agent.events import Arguments
from ..agent.values import as_text
from .blocks import Block, context, label
from .text import inert, line, size

INPUT_CHARS = 3_000
MOST_FIELDS = 90
MOST_OPTIONS = 100
# The name of the one field of a form for something that is not an object.
WHOLE = "answer"

Schema = dict[str, Any]
Kind = Literal["text", "secret", "integer", "number", "decimal", "choice", "choices", "date", "json"]
_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'')


def _resolve(schema: Any, root: Schema) -> tuple[Schema, bool]:
    """The schema without its reference and its null, and whether it had a null."""
    own: Schema = schema if isinstance(schema, dict) else {}  # pyright: ignore[reportUnknownVariableType]
    if "$ref" in own:
        target: Schema = root.get("$defs", root.get("definitions", {})).get(own["$ref"].rpartition("/")[2], {})
        own = {k: v for k, v in target.items() if k != "title"} | {k: v for k, v in own.items() if k != "$ref"}
    options: list[Schema] = own.get("anyOf", [])
    rest = [option for option in options if option.get("type") != "null"]
    outer = {key: value for key, value in own.items() if key != "anyOf"}
    if len(rest) == 1:
        return _resolve(rest[0], root)[0] | outer, len(options) > 1
    if [option.get("type") for option in rest] == ["number", "string"]:
        return outer | {"type": "decimal"}, len(options) > 2
    return own, len(rest) < len(options)


def choices(schema: Schema) -> list[tuple[str, Any]]:
    """The label and value of each answer, where they can be listed."""
    own = _resolve(schema, schema)[0]
    if own.get("type") == "boolean":
        return [("Yes", True), ("No", False)]
    return [(as_text(value), value) for value in own.get("enum", [own["const"]] if "const" in own else [])]


@dataclass(frozen=True)
class Field:
    name: str
    schema: Schema
    kind: Kind
    options: list[tuple[str, Any]]
    nullable: bool
    required: bool
    initial: JsonValue

    @classmethod
    def of(cls, name: str, schema: Any, root: Schema, required: bool, current: Arguments) -> "Field":
        own, nullable = _resolve(schema, root)
        initial = current.get(name, own.get("default"))
        many = own.get("type") == "array"
        options = choices(_resolve(own.get("items"), root)[0] if many else own)
        kind: Kind = "json"
        if 0 < len(options) <= MOST_OPTIONS:
            kind = "choices" if many else "choice"
        elif own.get("type") in ("integer", "number", "decimal"):
            kind = own["type"]
        elif own.get("type") == "string":
            kind = "secret" if own.get("format") == "password" else "date" if own.get("format") == "date" else "text"
        return cls(name, own, kind, options, nullable, required, None if kind == "secret" else initial)

    @property
    def text(self) -> str:
        """What a text input starts with."""
        if self.initial is None:
            return ""
        return json.dumps(self.initial, indent=2, ensure_ascii=False) if self.kind == "json" else as_text(self.initial)

    def element(self) -> Block:
        options = [{"text": label(line(text, 75), 75), "value": str(n)} for n, (text, _) in enumerate(self.options)]
        wanted = self.initial if self.kind == "choices" and isinstance(self.initial, list) else [self.initial]
        chosen = [option for option, (_, value) in zip(options, self.options, strict=True) if value in wanted]
        element: Block
        match self.kind:
            case "choice":
                element = {"type": "radio_buttons" if len(options) <= 4 else "static_select", "options": options}
                return element | ({"initial_option": chosen[0]} if chosen else {})
            case "choices":
                element = {"type": "multi_static_select", "options": options}
                return element | ({"initial_options": chosen} if chosen else {})
            case "date":
                return {"type": "datepicker"} | ({"initial_date": self.text} if self.text else {})
            case "integer" | "number" | "decimal" if re.fullmatch(r"(-?\d+(\.\d+)?)?", self.text):
                element = {"type": "number_input", "is_decimal_allowed": self.kind != "integer"}
            case _:
                long = self.kind == "json" or "\n" in self.text or len(self.text) > 60 or self.name == WHOLE
                element = {"type": "plain_text_input", "multiline": long}
        return element | ({"initial_value": self.text} if self.text else {})

    def read(self, state: Block) -> JsonValue:
        """The value of a field that is not blank."""
        if self.kind == "choice":
            return self.options[int(state["selected_option"]["value"])][1]
        if self.kind == "choices":
            return [self.options[int(option["value"])][1] for option in state["selected_options"]]
        typed: str = state.get("selected_date") or state["value"]
        if self.kind == "json":
            return _json(typed)
        if self.kind in ("integer", "number"):
            number = int(typed) if re.fullmatch(r"\s*-?\d+\s*", typed) else float(typed)
            return number if math.isfinite(number) else typed
        return typed


def _json(typed: str) -> JsonValue:
    try:
        return json.loads(typed)
    except ValueError:
        # Phones and Macs curl quotes as they are typed.
        return json.loads(typed.translate(_STRAIGHT))


class Form:
    """With `current` it edits those values, and gives back only the changes."""

    def __init__(
        self,
        schema: Schema,
        *,
        current: Arguments | None = None,
        only: Collection[str] | None = None,
        empty_text: bool = False,
    ) -> None:
        own = _resolve(schema, schema)[0]
        self.whole = "properties" not in own
        properties: Schema = {WHOLE: schema} if self.whole else own["properties"]
        required: list[str] = [WHOLE] if self.whole else own.get("required", [])
        self._editing, self._empty_text = current is not None, empty_text
        fields = [
            Field.of(name, inner, schema, name in required, current or {})
            for name, inner in properties.items()
            if only is None or name in only
        ]
        self.fields = [field for field in fields if size(field.text) <= INPUT_CHARS][:MOST_FIELDS]
        self._left_out = [field.name for field in fields if field not in self.fields]

    def blocks(self) -> list[Block]:
        left_out = ", ".join(inert(name, 40) for name in self._left_out[:20])
        return [
            *map(self._input, self.fields),
            *([context(f"Too long to change here: {left_out}")] if left_out else []),
        ]

    def _input(self, field: Field) -> Block:
        keeps = self._editing and field.kind == "secret"
        emptiable = field.kind == "text" and not field.schema.get("minLength")
        may_be_empty = (emptiable and (self._empty_text or field.initial == "")) or field.kind == "choices"
        title = "Answer" if self.whole else field.schema.get("title") or field.name.replace("_", " ").capitalize()
        advice = "As JSON." if field.kind == "json" else "Leave empty to keep." if keeps else ""
        hint = f"{field.schema.get('description', '')} {advice}".strip()
        return {
            "type": "input",
            "block_id": field.name[:255],
            "label": label(line(title, 200), 200),
            "optional": keeps or may_be_empty or field.nullable or not field.required,
            "element": field.element() | {"action_id": "value"},
            **({"hint": label(line(hint, 300), 300)} if hint else {}),
        }

    def read(self, state: Block) -> Arguments:
        """The values in a submission's `state.values`, or `Invalid`."""
        values: Arguments = {}
        problems: dict[str, str] = {}
        for field in self.fields:
            given: Block = state.get(field.name[:255], {}).get("value", {})
            filled = any(given.get(key) for key in ("value", "selected_option", "selected_options", "selected_date"))
            if self._editing and "value" in given and (given["value"] or "") == field.text:
                continue
            try:
                if filled:
                    values[field.name] = field.read(given)
                elif field.nullable:
                    values[field.name] = None
                elif field.kind in ("text", "choices"):
                    values[field.name] = "" if field.kind == "text" else []
                elif self._editing:
                    problems[field.name] = "This needs a value."
            except (ValueError, LookupError) as error:
                problems[field.name] = f"This is not valid JSON: {error}" if field.kind == "json" else "Enter a number."
        if problems:
            raise Invalid(problems)
        return values

    def errors(self, invalid: Invalid) -> dict[str, str]:
        """Problems beside their fields. One about no field in particular goes beside the first."""
        names = [field.name for field in self.fields]
        errors: dict[str, str] = {}
        for name, problem in invalid.problems.items():
            shown = problem if name in names or not name else f"{name}: {problem}"
            errors.setdefault((name if name in names else names[0])[:255], line(shown, 300))
        return errors
