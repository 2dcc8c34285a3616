"""Questions to people, from a model or from a workflow."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, JsonValue, TypeAdapter, ValidationError

from ..core.events import Stage, Values
from ..core.people import tidy
from .context import Context
from .parameters import Checked, Given, NamingEnums, Signature, invalid
from .tools import Callee

MOST_CHOICES = 20


class Question(Callee):
    """A tool that waits for a person's answer. With `ask_human` among its `tools`, an agent can ask the requester."""

    kind = "ask"
    # None asks whoever answers for the run: see `Run.own_stage`.
    stage: Stage | None = None

    def pose(self, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The text of the question, and the JSON schema of its answer."""
        choices = list(dict.fromkeys(arguments["choices"] or ()))
        return arguments["question"], {"type": "string", **({"enum": choices} if choices else {})}

    def load(self, value: JsonValue) -> Any:
        """The typed answer, or `Invalid`."""
        return value


class TypedQuestion(Question):
    """A workflow's `ctx.ask`."""

    def __init__(self, text: str, schema: Any, to: Sequence[str] | None) -> None:
        self._text, self._adapter = text, TypeAdapter[Any](schema)
        if to is not None:
            self.stage = Stage(reviewers=tidy(to, "`to`"), allow_self=True)
        super().__init__("ask", "", Given(Checked({}, Values())))

    def pose(self, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return self._text, self._adapter.json_schema(schema_generator=NamingEnums)

    def load(self, value: JsonValue) -> Any:
        try:
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            raise invalid(error) from None


def _parameters(
    question: Annotated[str, Field(min_length=1)],
    choices: Annotated[list[Annotated[str, Field(min_length=1)]], Field(max_length=MOST_CHOICES)] | None = None,
) -> None:
    """Ask the person who made the request, and wait for their answer.

    Args:
        question: What you need to know.
        choices: Answers to offer as buttons. Leave out for free text.
    """


_signature = Signature(_parameters, "ask_human", Context)
ask_human: Callee = Question("ask_human", _signature.description, _signature)
