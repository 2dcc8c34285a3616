"""A function's parameters: their schema, and the check of arguments against it."""

import contextlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Union, cast, get_args, get_origin, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema, from_json

from ..core.errors import DefinitionError, Invalid
from ..core.events import Arguments, Values
from ..core.limits import ARGUMENT_CHARS, NESTING
from ..core.redaction import MASK, describe, redact
from ..core.values import as_text, is_finite, plain, secrets_in, too_deep
from ..models.tool_schemas import with_own_names
from . import docstrings
from .advice import advice


@dataclass(frozen=True)
class Checked:
    """Valid arguments. They are `stable` if their stored form loads back equal, as an approval needs."""

    native: dict[str, Any]
    values: Values
    stable: bool = True


class Parameters(Protocol):
    @property
    def schema(self) -> dict[str, Any]: ...

    @property
    def names(self) -> Mapping[str, str]:
        """For each name that callbacks may take, its name in the schema."""
        ...

    def check(self, raw: str) -> Checked:
        """Validate arguments given as JSON text, or raise `Invalid`."""
        ...


def parse(raw: str) -> Arguments:
    if len(raw) > ARGUMENT_CHARS:
        raise Invalid({"": f"the arguments have {len(raw):,} characters, over {ARGUMENT_CHARS:,}"})
    try:
        given: JsonValue = from_json(raw, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise Invalid({"": f"the arguments are not valid JSON ({error})"}) from None
    if not isinstance(given, dict):
        raise Invalid({"": "the arguments must be a JSON object"})
    if too_deep(given):
        raise Invalid({"": f"the arguments are nested more than {NESTING} deep"})
    _require_finite(given)
    return given


def _require_finite(values: Mapping[str, object]) -> None:
    if bad := {name: "numbers must be finite" for name, value in values.items() if not is_finite(value)}:
        raise Invalid(bad)


def values_of(python: Mapping[str, Any], *, strict: bool = False) -> Values:
    arguments = cast(Arguments, plain(python, strict=strict))
    masked = cast(Arguments, plain(python, lambda _: MASK))
    names = {name: value.name for name, value in python.items() if is_numbered(value)}
    return Values(
        arguments=arguments, masked=None if masked == arguments else masked, secrets=secrets_in(python), names=names
    )


def is_numbered(value: object) -> bool:
    """Whether this is a member of an enum whose value is a number, and so says nothing to a person."""
    return isinstance(value, Enum) and isinstance(value.value, int) and bool(value.name)


class NamingEnums(GenerateJsonSchema):
    """For a form, where the numbers of an enum would be its only labels. No model is sent this keyword."""

    def enum_schema(self, schema: core_schema.EnumSchema) -> dict[str, Any]:
        names = {str(member.value): member.name for member in schema["members"] if is_numbered(member)}
        return super().enum_schema(schema) | ({"x-names": names} if names else {})


def for_forms(parameters: Parameters) -> dict[str, Any]:
    """The schema of `parameters`, with the names of any numbered enums."""
    return parameters.schema | parameters.named_enums if isinstance(parameters, Signature) else parameters.schema


def stored(
    given: Arguments, dumped: Mapping[str, Any], loaded: object, load: Callable[[str], object]
) -> tuple[Values, bool]:
    """The stored form of validated arguments, and whether it loads back equal. If not, it is what was given."""
    values = values_of(dumped)
    values.secrets = secrets_in(loaded)
    with contextlib.suppress(Invalid):
        if load(as_text(values.arguments)) == loaded:
            return values, True
    return Values(arguments=given, masked=values.shown, secrets=values.secrets), False


class Finding(NamedTuple):
    """What a validator objects to: where, in its own words, and in words for a person if there are any."""

    path: Sequence[object]
    message: str
    advice: str | None = None


def first_findings(findings: Iterable[Finding]) -> Invalid:
    """The first finding for each parameter."""
    problems: dict[str, str] = {}
    plain_words: dict[str, str] = {}
    for found in findings:
        name, *inner = [str(part) for part in found.path] or [""]
        where = redact(f"{'.'.join(inner)}: ") if inner else ""
        problems.setdefault(name, where + found.message)
        plain_words.setdefault(name, where + (found.advice or found.message))
    return Invalid(problems, plain_words)


def invalid(error: ValidationError) -> Invalid:
    """Pydantic's findings, without the input, which may be a secret."""
    return first_findings(
        Finding(found["loc"], redact(found["msg"].removeprefix("Value error, ")), advice(found))
        for found in error.errors(include_input=False)
    )


def _or_none(kind: Any) -> Any:
    """The annotation of a parameter whose default is None. A `Field` works only outside the union."""
    base, *metadata = get_args(kind) if get_origin(kind) is Annotated else (kind,)
    inner = [entry for entry in metadata if not isinstance(entry, FieldInfo)]
    outer = [entry for entry in metadata if isinstance(entry, FieldInfo)]
    annotated = cast(Any, Annotated)
    return annotated[annotated[base, None, *inner] | None, None, *outer]


def _words_in(kind: Any) -> list[str]:
    """The bare text in an annotation, as in `Annotated[int, "in cents"]`, which Pydantic ignores."""
    if get_origin(kind) is Annotated:
        base, *metadata = get_args(kind)
        texts = [getattr(entry, "documentation", entry) for entry in metadata]
        return [*_words_in(base), *(text for text in texts if isinstance(text, str))]
    return [] if get_origin(kind) is Literal else [text for inner in get_args(kind) for text in _words_in(inner)]


def underlying(function: Callable[..., Any], attribute: str) -> Callable[..., Any]:
    """The function inside a partial, unless the partial was given this attribute of its own."""
    while isinstance(function, partial) and attribute not in vars(function):
        function = function.func
    return cast(Any, function)


def _open_parameters(function: Callable[..., Any]) -> inspect.Signature:
    """Leaves out the parameters that a partial has bound, which the model must neither see nor change."""
    if not isinstance(function, partial):
        return inspect.signature(function)
    # A new partial is made. After `update_wrapper`, `inspect` would report the bound parameters as free.
    signature = inspect.signature(partial[Any](function.func, *function.args, **function.keywords))
    return signature.replace(parameters=[p for p in signature.parameters.values() if p.name not in function.keywords])


def _evaluated(annotation: Any, function: Callable[..., Any]) -> Any:
    """An annotation that may be text, as under `from __future__ import annotations`."""
    source = inspect.unwrap(function.func if isinstance(function, partial) else function)
    names = getattr(source, "__globals__", None) or getattr(inspect.getmodule(source), "__dict__", {})
    holder = SimpleNamespace(__annotations__={"hint": Any if annotation is inspect.Parameter.empty else annotation})
    return get_type_hints(holder, names, include_extras=True)["hint"]


class Signature:
    """The parameters of a Python function, from its annotations and docstring."""

    def __init__(self, function: Callable[..., Any], name: str, context_type: type) -> None:
        signature, text = _open_parameters(function), docstrings.text_of(underlying(function, "__doc__"))
        written = docstrings.read(text, inspect.signature(underlying(function, "func")).parameters)
        self.description, self._notes = written.description, {name: [note] for name, note in written.parameters.items()}
        self.context: str | None = None
        self.returns: Any = Any
        # The result's type may be imported only for a type checker.
        with contextlib.suppress(NameError, AttributeError, TypeError):
            self.returns = _evaluated(signature.return_annotation, function)
        try:
            self._build(name, function, signature, context_type)
        except (NameError, PydanticUserError) as error:
            cause = str(error).splitlines()[0].split(". ")[0]
            where = " at the top level of its module" if isinstance(error, NameError) else ""
            raise DefinitionError(f"{name}: its annotations give no schema: {cause}{where}") from None

    def _build(self, name: str, function: Callable[..., Any], signature: inspect.Signature, context_type: type) -> None:
        # Fields are numbered, since parameters such as `schema` or `copy` would shadow BaseModel's own.
        fields: dict[str, Any] = {}
        self._python: dict[str, str] = {}
        for parameter in signature.parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise DefinitionError(f"{name}: the parameter {parameter} cannot be passed by name")
            kind = context_type if parameter.name == "ctx" else _evaluated(parameter.annotation, function)
            if kind in (context_type, context_type | None):
                self.context = parameter.name
                continue
            if parameter.name == "self":
                raise DefinitionError(f"{name}: a method needs its object. Write tool(instance.{name})")
            default = ... if parameter.default is parameter.empty else parameter.default
            self._notes[parameter.name] = [*_words_in(kind), *self._notes.get(parameter.name, ())]
            field = f"parameter_{len(fields)}_"
            fields[field] = (_or_none(kind) if default is None else kind, default)
            self._python[field] = parameter.name
        # Dataclasses among the annotations inherit this, and keep their own names.
        config = ConfigDict(extra="forbid", alias_generator=lambda f: self._python.get(f, f))
        fields |= self._with_valid_defaults(name, fields, config)
        self._model: type[BaseModel] = create_model(name, __config__=config, **fields)
        self.names = {self._python[key]: field.alias or key for key, field in self._model.model_fields.items()}

    def _with_valid_defaults(self, name: str, fields: dict[str, Any], config: ConfigDict) -> dict[str, Any]:
        """Defaults are validated here and as Python, since as JSON a `Path` or a `SecretStr` would be refused."""
        given = {key: default for key, (_, default) in fields.items() if default is not None and default is not ...}
        given = {key: default for key, default in given.items() if not isinstance(default, FieldInfo)}
        if not given:
            return {}
        model: type[BaseModel] = create_model(name, __config__=config, **{key: fields[key] for key in given})
        try:
            return {key: (fields[key][0], value) for key, value in model.model_validate(given, by_name=True)}
        except ValidationError as error:
            key, problem = next(iter(invalid(error).problems.items()))
            raise DefinitionError(f"{name}: the default of {self._python.get(key, key)} is wrong: {problem}") from None

    @property
    def schema(self) -> dict[str, Any]:
        return self._schema

    @cached_property
    def named_enums(self) -> dict[str, Any]:
        """What `for_forms` lays over the schema."""
        shared = self._model.model_json_schema(schema_generator=NamingEnums).get("$defs")
        return {"$defs": shared} if shared else {}

    @cached_property
    def _schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema()
        del schema["title"]
        for name, alias in self.names.items():
            if self._notes[name] and (field := schema["properties"].get(alias)) is not None:
                said = filter(None, [field.get("description"), *self._notes[name]])
                field["description"] = "\n".join(dict.fromkeys(said))
        return schema

    def check(self, raw: str) -> Checked:
        written = parse(raw)
        given = with_own_names(written, list(self.names.values()))
        loaded = self._load(raw if given.keys() == written.keys() else as_text(given))
        dumped = loaded.model_dump(by_alias=True, round_trip=True, warnings=False)
        return Checked(self._native(loaded), *stored(given, dumped, loaded, self._load))

    def aliased(self, python: Mapping[str, Any]) -> dict[str, Any]:
        return {self.names.get(name, name): value for name, value in python.items()}

    def store(self, python: Mapping[str, Any]) -> Values:
        """The stored form of arguments that code passed, which must load back as what it passed."""
        given = self.aliased(python)
        try:
            direct = self._native(self._model.model_validate(given))
        except ValidationError as error:
            raise invalid(error) from None
        values = values_of(given)
        checked = self.check(as_text(values.arguments))
        if changed := [name for name in python if checked.native.get(name) != direct.get(name)]:
            raise Invalid(dict.fromkeys(changed, "its JSON form does not load back equal; check its annotation"))
        values.secrets = checked.values.secrets
        return values

    @property
    def promises_result(self) -> bool:
        """Whether the function's annotation says that it returns something, and never None."""
        kinds = get_args(self.returns) if get_origin(self.returns) in (Union, UnionType) else (self.returns,)
        return not any(kind in (Any, object, NoneType) for kind in kinds)

    def load_result(self, value: JsonValue) -> Any:
        """A recorded result as the type that the function's annotation names. Raises if there is none that fits."""
        if self.returns in (Any, object):
            raise TypeError("it has no annotation")
        return self._result.validate_json(json.dumps(value))

    @cached_property
    def _result(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.returns)

    def _load(self, raw: str) -> BaseModel:
        try:
            loaded = self._model.model_validate_json(raw, by_alias=True, by_name=True)
        except ValidationError as error:
            raise invalid(error) from None
        except Exception as error:
            raise Invalid({"": f"a validator failed: {describe(error)}"}) from None
        _require_finite({self.names[name]: value for name, value in self._native(loaded).items()})
        return loaded

    def _native(self, loaded: BaseModel) -> dict[str, Any]:
        return {self._python[field]: value for field, value in loaded}


@dataclass(frozen=True)
class Given:
    """The parameters of a call that is no function, such as `ctx.approve`: its values are settled already."""

    checked: Checked

    @property
    def schema(self) -> dict[str, Any]:
        return {}

    @property
    def names(self) -> Mapping[str, str]:
        return {}

    def check(self, raw: str) -> Checked:
        return self.checked
