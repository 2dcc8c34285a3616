"""A JSON schema as the inputs of a modal, and what was submitted as JSON values again."""

import contextlib
import hashlib
import json
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any, Literal

from pydantic import JsonValue, TypeAdapter, ValidationError

from ...agent.core.errors import Invalid
from ...agent.core.events import Arguments
from ...agent.core.redaction import MASK
from ...agent.core.values import as_text, is_finite, leaves
from ...agent.models.tool_schemas import mapping, referenced, sequence
from .arguments import exact
from .blocks import Block, context, label, paragraph, rich, weight, words
from .text import inert, line, size, visible

INPUT_CHARS = 3_000
# A view may have 100 blocks.
MOST_BLOCKS = 90
MOST_OPTIONS = 100
# A phone cuts a longer label of a button or an option.
LABEL_CHARS = 30
# A view may have 250 kB.
FORM_BYTES = 180_000
# The name of the one field of a form for something that is not an object.
WHOLE = "answer"
NO_CHOICE = "(none)"
NEEDS_A_VALUE = "This needs a value."

Schema = dict[str, Any]
Kind = Literal["text", "secret", "integer", "number", "decimal", "choice", "choices", "date", "json"]
_EXAMPLES = {
    "date-time": "Such as 2031-05-04 09:30, or 2031-05-04 09:30+02:00.",
    "time": "Such as 09:30.",
    "duration": "Such as 02:30 for hours and minutes, or 3 days.",
}
_AS_SUGGESTED: dict[str, tuple[str, TypeAdapter[Any]]] = {
    "date-time": (r"[\d-]{10} \d\d:.*", TypeAdapter(datetime)),
    "time": (r"\d\d:\d\d", TypeAdapter(time)),
    "duration": (r"\d+(:\d\d| days?).*", TypeAdapter(timedelta)),
}
_ONE_LINE = (*_EXAMPLES, "date", "email", "uri", "uuid", "hostname", "ipv4", "ipv6")
_HOURS = re.compile(r"PT(?=\d)(?:(1?\d|2[0-3])H)?(?:([1-5]?\d)M)?")
_LINE_END = re.compile(r"\r\n?")
_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'')


def _resolve(schema: Any, root: Schema) -> tuple[Schema, bool]:
    """The schema without its reference and its null, and whether it had a null."""
    own = mapping(schema)
    if "$ref" in own:
        target = referenced(root, own["$ref"])
        own = {k: v for k, v in target.items() if k != "title"} | {k: v for k, v in own.items() if k != "$ref"}
    outer = {key: value for key, value in own.items() if key != "anyOf"}
    given = sequence(own.get("anyOf"))
    if isinstance(own.get("type"), list):
        given = [{"type": kind} for kind in outer.pop("type")]
    options = [mapping(option) for option in given]
    rest = [option for option in options if option.get("type") != "null"]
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
    # A server's schema may list a value twice, and no two options of a menu may have one value.
    listed = {_key(value): value for value in sequence(own.get("enum", [own["const"]] if "const" in own else []))}
    names = mapping(own.get("x-names"))
    return [(as_text(names.get(as_text(value), value)).strip() or "(empty)", value) for value in listed.values()]


def are_legible(options: Sequence[tuple[str, Any]]) -> bool:
    """Whether labels alone tell these answers apart."""
    labels = {line(text, 75) for text, _ in options}
    return len(labels) == len(options) and all(size(text) <= LABEL_CHARS for text, _ in options)


def spelled_choices(options: Sequence[tuple[str, Any]]) -> str:
    """The answers in full, numbered as a form's options are."""
    spelled = (
        exact(text if isinstance(value, int) and not isinstance(value, bool) else value) for text, value in options
    )
    return "\n".join(f"{number}. " + text.replace("\n", "⏎") for number, text in enumerate(spelled, 1))


def _key(value: JsonValue) -> str:
    """An option's id, from its value. Its position would not do: a deploy may reorder them while a form is open."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _fits_a_datepicker(value: JsonValue) -> bool:
    """Slack refuses a form whose picker starts with anything but YYYY-MM-DD. A schema's `format` is not checked."""
    try:
        return value is None or date.fromisoformat(as_text(value)).isoformat() == value
    except ValueError:
        return False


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
    def of(cls, name: str, schema: Any, root: Schema, required: bool, current: Arguments | None) -> "Field":
        own, nullable = _resolve(schema, root)
        # An edit starts from what the call sends. A default that stood in the field would look as if it were sent.
        initial = own.get("default") if current is None else current.get(name)
        many = own.get("type") == "array"
        options = choices(_resolve(own.get("items"), root)[0] if many else own)
        kind: Kind = "json"
        if initial == MASK:
            kind = "secret"
        elif 0 < len(options) <= MOST_OPTIONS:
            kind = "choices" if many else "choice"
        elif own.get("type") in ("integer", "number", "decimal"):
            kind = own["type"]
        elif own.get("type") == "string":
            is_day = own.get("format") == "date" and _fits_a_datepicker(initial)
            kind = "secret" if own.get("format") == "password" else "date" if is_day else "text"
        return cls(name, own, kind, options, nullable, required, None if kind == "secret" else initial)

    def said(self, keyword: str) -> str:
        """The text that its schema has under `keyword`. A server's schema may have null there, or anything else."""
        return text if isinstance(text := self.schema.get(keyword), str) else ""

    @property
    def block_id(self) -> str:
        return self.name if 0 < size(self.name) <= 255 else _key(self.name)

    @property
    def text(self) -> str:
        """What a text input starts with."""
        if self.initial is None:
            return ""
        if self.said("format") == "duration" and (hours := _HOURS.fullmatch(as_text(self.initial))):
            return f"{int(hours[1] or 0):02}:{int(hours[2] or 0):02}"
        return json.dumps(self.initial, indent=2, ensure_ascii=False) if self.kind == "json" else as_text(self.initial)

    @property
    def _chosen(self) -> set[str]:
        return set(
            map(_key, self.initial if isinstance(self.initial, list) and self.kind == "choices" else [self.initial])
        )

    @property
    def editable(self) -> bool:
        """False if the value is too long for an input, or contains a secret that the input would have to show."""
        hidden = any(isinstance(leaf, str) and MASK in leaf for leaf in leaves(self.initial))
        return not hidden and (self.kind == "choices" or size(self.text) <= INPUT_CHARS)

    @property
    def _can_be_cleared(self) -> bool:
        """Slack has no way to take a choice back, so an optional one needs an option for that."""
        is_optional = self.nullable or (not self.required and self.initial is None)
        return is_optional and len(self.options) < MOST_OPTIONS and all(v is not None for _, v in self.options)

    @property
    def _may_have_lines(self) -> bool:
        """A one-line input joins what is pasted into it, which can turn a line of SQL into a part of a comment."""
        is_free = self.kind in ("json", "secret") or (self.kind == "text" and self.said("format") not in _ONE_LINE)
        return is_free or "\n" in self.text

    def is_filled(self, state: Block) -> bool:
        if option := state.get("selected_option"):
            return not (self._can_be_cleared and option["value"] == _key(None))
        return bool(state.get("selected_options") or state.get("selected_date") or (state.get("value") or "").strip())

    def starting_with(self, typed: str) -> "Field | None":
        """This field with what someone typed in a command, or None if it cannot hold that."""
        if self.kind == "choice":
            found = [value for text, value in self.options if typed.casefold() in (text.casefold(), as_text(value))]
            return replace(self, initial=found[0]) if found else None
        if self.kind in ("secret", "choices", "json") or (self.kind == "date" and not _fits_a_datepicker(typed)):
            return None
        return filled if (filled := replace(self, initial=typed)).editable else None

    def untouched(self, state: Block) -> bool:
        if self.kind == "choices":
            picked: list[Block] = state.get("selected_options") or []
            return {option["value"] for option in picked} == self._chosen & {_key(v) for _, v in self.options}
        if self.kind == "choice":
            return (state.get("selected_option") or {"value": _key(None)})["value"] in self._chosen
        typed = state.get("value") or state.get("selected_date") or ""
        # A text input gives every line ending back as \n.
        return _LINE_END.sub("\n", typed) == _LINE_END.sub("\n", self.text)

    @property
    def legend(self) -> list[Block]:
        """The options in full, where their labels would be cut or look alike."""
        is_needed = self.kind in ("choice", "choices") and not are_legible(self.options)
        return [rich(paragraph(words(spelled_choices(self.options))))] if is_needed else []

    def element(self) -> Block:
        legible = are_legible(self.options)
        options = [
            {"text": label(line(text if legible else f"{number}. {text}", 75), 75), "value": _key(value)}
            for number, (text, value) in enumerate(self.options, 1)
        ]
        chosen = [option for option in options if option["value"] in self._chosen]
        element: Block
        match self.kind:
            case "choice":
                options += [{"text": label(NO_CHOICE, 75), "value": _key(None)}] * self._can_be_cleared
                element = {"type": "radio_buttons" if len(options) <= 4 else "static_select", "options": options}
                return element | ({"initial_option": chosen[0]} if chosen else {})
            case "choices":
                element = {"type": "multi_static_select", "options": options}
                return element | ({"initial_options": chosen} if chosen else {})
            case "date":
                return {"type": "datepicker"} | ({"initial_date": self.text} if self.text else {})
            case "integer" | "number" | "decimal" if re.fullmatch(r"(-?[0-9]+(\.[0-9]+)?)?", self.text):
                # To a JSON schema 2.0 is an integer, and an input must be able to hold the value that it starts with.
                element = {"type": "number_input", "is_decimal_allowed": self.kind != "integer" or "." in self.text}
            case _:
                element = {"type": "plain_text_input", "multiline": self._may_have_lines}
        return element | ({"initial_value": self.text} if self.text else {})

    def read(self, state: Block, shown_as: Callable[[JsonValue], JsonValue]) -> JsonValue:
        """The value of a field that is not blank."""
        offered = {_key(shown_as(value)): value for _, value in self.options}
        if self.kind == "choice":
            return offered[state["selected_option"]["value"]]
        if self.kind == "choices":
            return [offered[option["value"]] for option in state["selected_options"]]
        typed: str = state.get("selected_date") or state["value"]
        if self.kind == "json":
            return _json(typed)
        if self.kind in ("integer", "number"):
            number = int(typed) if re.fullmatch(r"\s*-?\d+\s*", typed) else float(typed)
            return typed if isinstance(number, float) and not math.isfinite(number) else number
        return _with_places_of(typed, self.text) if self.kind == "decimal" else typed


def _with_places_of(typed: str, before: str) -> str:
    """200.5 in the place of 349.00 is written 200.50, which is the same amount."""
    places = len(before.partition(".")[2]) if re.fullmatch(r"-?\d+\.\d+", before) else 0
    if not (places and re.fullmatch(r"-?\d+(\.\d+)?", typed)):
        return typed
    whole, _, fraction = typed.partition(".")
    return f"{whole}.{fraction.ljust(places, '0')}"


def _json(typed: str) -> JsonValue:
    try:
        value = json.loads(typed)
    except ValueError:
        # Phones and Macs curl quotes as they are typed.
        value = json.loads(typed.translate(_STRAIGHT))
    if not is_finite(value):
        raise ValueError("numbers must be finite")
    return value


def _standard(value: JsonValue, form: str) -> JsonValue:
    """A time that was typed as the form's example suggests, in the ISO 8601 spelling that an MCP server expects."""
    if isinstance(value, str) and form in _AS_SUGGESTED:
        pattern, adapter = _AS_SUGGESTED[form]
        if re.fullmatch(pattern, value.strip()):
            with contextlib.suppress(ValidationError):
                return adapter.dump_python(adapter.validate_python(value.strip()), mode="json")
    return value


def _not_json(error: Exception) -> str:
    where = f" near line {error.lineno}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return f'This is not valid JSON{where}. Put text in double quotes, as in {{"team": ["Sales", 2]}}.'


class Form:
    """The inputs for `schema`, or for the fields of it that `only` names.

    With `current` it edits those values, and gives back only the changes. `not_sent` holds the defaults of the fields
    that are not sent unless they are filled in. `typed` has texts for fields to start with, and `unused` then names
    those that fit none.
    """

    def __init__(
        self,
        schema: Schema,
        *,
        current: Arguments | None = None,
        only: Collection[str] | None = None,
        not_sent: Arguments | None = None,
        typed: Mapping[str, str] | None = None,
    ) -> None:
        own = _resolve(schema, schema)[0]
        self.whole = "properties" not in own
        properties: Schema = {WHOLE: schema} if self.whole else own["properties"]
        required: list[str] = [WHOLE] if self.whole else own.get("required", [])
        self._editing, self._not_sent = current is not None, not_sent or {}
        fields = [
            Field.of(name, inner, schema, name in required, current)
            for name, inner in properties.items()
            if only is None or name in only
        ]
        self.unused = list(typed or ())
        for name, text in (typed or {}).items():
            for number, field in enumerate(fields):
                if name.casefold().replace("-", "_") == field.name.casefold() and (filled := field.starting_with(text)):
                    fields[number] = filled
                    self.unused.remove(name)
                    break
        self.fields: list[Field] = []
        self._left_out: list[str] = []
        self._blocks: list[Block] = []
        room = FORM_BYTES
        for field in fields:
            blocks = [*field.legend, self._input(field)]
            if field.editable and weight(blocks) <= room and len(self._blocks) + len(blocks) <= MOST_BLOCKS:
                self.fields.append(field)
                self._blocks += blocks
                room -= weight(blocks)
            else:
                self._left_out.append(field.name)

    def blocks(self) -> list[Block]:
        left_out = ", ".join(inert(name, 40) for name in self._left_out[:10]) + ", …" * (len(self._left_out) > 10)
        note = [context(f"Too long for a form, or partly secret, so left unchanged: {left_out}")] if left_out else []
        return [*self._blocks, *note]

    def _keeps(self, field: Field) -> bool:
        return self._editing and field.kind == "secret"

    def _is_optional(self, field: Field) -> bool:
        was_empty = field.kind == "text" and field.initial == "" and not field.schema.get("minLength")
        return self._keeps(field) or was_empty or field.kind == "choices" or field.nullable or not field.required

    def _input(self, field: Field) -> Block:
        title = "Answer" if self.whole else field.said("title") or field.name.replace("_", " ").capitalize()
        advice = "As JSON." if field.kind == "json" else "Leave empty to keep." if self._keeps(field) else ""
        advice = advice or _EXAMPLES.get(field.said("format"), "")
        if field.name in self._not_sent:
            default = line(json.dumps(self._not_sent[field.name], ensure_ascii=False), 30)
            advice = f"Not sent unless you give it. Its listed default is {default}. {advice}".strip()
        warning = "This holds invisible characters." if visible(field.text, prose=True) != field.text else ""
        hint = " ".join(filter(None, (line(field.said("description"), 200), advice, warning)))
        return {
            "type": "input",
            "block_id": field.block_id,
            "label": label(line(title, 200) or "Value", 200),
            "optional": self._is_optional(field),
            "element": field.element() | {"action_id": "value"},
            **({"hint": label(line(hint, 400), 400)} if hint else {}),
        }

    def read(self, state: Block, shown_as: Callable[[JsonValue], JsonValue] = lambda choice: choice) -> Arguments:
        """The values in a submission's `state.values`, or `Invalid`. `shown_as` is how the choices were masked."""
        values: Arguments = {}
        problems: dict[str, str] = {}
        for field in self.fields:
            given: Block = state.get(field.block_id, {}).get("value", {})
            # Skip a field that a deploy has added since the form opened, and one that an edit left as it was.
            if not given or (self._editing and field.untouched(given)):
                continue
            try:
                if field.is_filled(given):
                    value = field.read(given, shown_as)
                    values[field.name] = _standard(value, field.said("format")) if self._editing else value
                elif not self._is_optional(field):
                    problems[field.name] = NEEDS_A_VALUE
                elif self._keeps(field):
                    continue
                elif field.nullable:
                    values[field.name] = None
                elif field.kind in ("text", "choices"):
                    values[field.name] = "" if field.kind == "text" else []
                elif self._editing:
                    problems[field.name] = NEEDS_A_VALUE
            except LookupError:
                problems[field.name] = "That is no longer on offer. Close this form and open it again."
            except (ValueError, RecursionError) as error:
                problems[field.name] = _not_json(error) if field.kind == "json" else "Enter a number, such as 12.5."
        if problems:
            raise Invalid(problems)
        return values

    def errors(self, invalid: Invalid) -> dict[str, str]:
        """Problems beside their fields. One about no field in particular goes beside the first."""
        names = {field.name: field.block_id for field in self.fields}
        errors: dict[str, str] = {}
        for name, problem in invalid.advice.items() if names else ():
            shown = problem if name in names or not name else f"{name}: {problem}"
            errors.setdefault(names.get(name, self.fields[0].block_id), line(shown, 300))
        return errors
