"""Parameters that are known only by a JSON schema, and the check of arguments against it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, cast

from jsonschema import FormatChecker, ValidationError
from pydantic import JsonValue, SecretStr
from referencing.exceptions import Unresolvable

from ..core.errors import Invalid
from ..core.events import Arguments
from ..core.limits import SUMMARY_CHARS
from ..core.redaction import describe, redact
from ..define.advice import schema_advice
from ..define.parameters import Checked, Finding, first_findings, parse, values_of
from ..models.tool_schemas import field_names, mapping, with_own_names
from .dialects import validator

# With any of these, `properties` is not the whole list of parameters.
_OPEN_ENDED = {"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if"}
_Path = tuple[str | int, ...]


class Native(dict[str, Any]):
    """Arguments as callbacks take them, which also know the JSON that the tool is to be sent."""

    def __init__(self, values: Mapping[str, Any], json: Arguments) -> None:
        super().__init__(values)
        self.json = json


class SchemaParameters:
    """The parameters that `schema` describes.

    Callbacks get the default of a top-level parameter that was left out. The tool gets it only with `sends_defaults`.
    """

    def __init__(self, schema: Mapping[str, Any], *, sends_defaults: bool = True) -> None:
        self._sends_defaults = sends_defaults
        self.schema: dict[str, Any] = {"type": "object", "properties": {}, **schema}
        self.names = {name: name for name in field_names(self.schema)}
        self._closed = "properties" in schema and not _OPEN_ENDED.intersection(schema)

    def check(self, raw: str) -> Checked:
        given = with_own_names(parse(raw), self.names)
        errors, secrets = self._examine(given)
        # Some models write null for each optional field that they do not use.
        if nulls := set(_refused_nulls(errors)):
            without = cast(Arguments, _without(given, nulls))
            if not self._examine(without)[0]:
                given, errors = without, []
        findings = [_finding(error, secrets) for error in errors]
        # A server ignores what it does not know, so a card could promise a `dry_run` that does nothing.
        if self._closed:
            findings += [Finding([name], "there is no such parameter") for name in given if name not in self.names]
        if findings:
            raise first_findings(findings)
        filled = dict(given)
        for name, default in self._defaults().items():
            if name not in given:
                refused, passwords = self._examine(filled | {name: default})
                # Servers do publish defaults that their own schema refuses, such as null for a string.
                if not refused:
                    filled[name], secrets = default, secrets | passwords
        sent = filled if self._sends_defaults else given
        values = values_of({name: _wrapped(value, secrets) for name, value in sent.items()})
        values.not_sent = values_of({n: _wrapped(value, secrets) for n, value in filled.items() if n not in sent}).shown
        return Checked(Native(dict.fromkeys(self.names) | filled, sent), values)

    def _defaults(self) -> Arguments:
        fields = mapping(self.schema["properties"]).items()
        return {name: field["default"] for name, field in fields if "default" in mapping(field)}

    def _examine(self, given: Arguments) -> tuple[list[ValidationError], set[str]]:
        """What is wrong, and the values, at any depth, that the schema calls passwords."""
        secrets: set[str] = set()

        def note(value: object) -> bool:
            secrets.update([value] if isinstance(value, str) else [])
            return True

        formats = FormatChecker(())
        formats.checks("password")(note)
        try:
            errors: list[ValidationError] = list(validator(self.schema, formats).iter_errors(given))
        except Unresolvable as error:
            raise Invalid({"": f"its schema refers to {error.ref}, which is not in it and is never fetched"}) from None
        except Exception as error:
            raise Invalid({"": f"its schema cannot be used ({describe(error)[:SUMMARY_CHARS]})"}) from None
        return errors, secrets


def _refused_nulls(errors: Iterable[ValidationError]) -> Iterator[_Path]:
    for error in errors:
        if error.instance is None:
            yield tuple(error.absolute_path)
        yield from _refused_nulls(error.context or ())


def _without(value: JsonValue, fields: Collection[_Path], at: _Path = ()) -> JsonValue:
    if isinstance(value, dict):
        kept = (name for name in value if (*at, name) not in fields)
        return {name: _without(value[name], fields, (*at, name)) for name in kept}
    if isinstance(value, list):
        return [_without(inner, fields, (*at, index)) for index, inner in enumerate(value)]
    return value


def _finding(error: ValidationError, secrets: set[str]) -> Finding:
    message = redact(_message(error), secrets)[-SUMMARY_CHARS:]
    return Finding(error.absolute_path, message, schema_advice(error.validator, error.validator_value))


def _message(error: ValidationError) -> str:
    """For a value that fits none of several forms, what each of the forms objects to first."""
    objections: dict[object, str] = {}
    for found in error.context or ():
        where = ".".join(map(str, found.relative_path))
        objections.setdefault(
            found.relative_schema_path[0], f"{where}: {_message(found)}" if where else _message(found)
        )
    return ", or ".join(dict.fromkeys(objections.values())) or error.message


def _wrapped(value: JsonValue, secrets: set[str]) -> object:
    if isinstance(value, dict):
        return {name: _wrapped(inner, secrets) for name, inner in value.items()}
    if isinstance(value, list):
        return [_wrapped(inner, secrets) for inner in value]
    return SecretStr(value) if isinstance(value, str) and value in secrets else value
