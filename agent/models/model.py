"""What the engine asks of a model, whoever provides it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ..core.events import Message
from .metering import Meter
from .transcript import Conversation


class Offered(Protocol):
    """A tool, as far as a model sees it."""

    name: str
    description: str

    @property
    def schema(self) -> dict[str, Any]: ...


class Prompt(NamedTuple):
    model: str | None
    settings: Mapping[str, Any]
    instructions: str
    conversation: Conversation
    tools: Sequence[Offered]
    # Told of the request when it is sent, and of the usage in an answer that gives no `Reply`.
    meter: Meter | None = None


class Wanted(NamedTuple):
    tool: str
    arguments: str
    ref: str


@dataclass
class Reply:
    api: str
    items: list[Message]
    text: str = ""
    calls: list[Wanted] = field(default_factory=list[Wanted])
    tokens: int = 0
    # The provider's own word for why the reply stopped.
    ending: str = ""
    # Stands for the server and model that sent `items`.
    provider: str = ""
    # The parts of `tokens`, where the server gives them.
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def chars(self) -> int:
        """The size of what the model wrote."""
        return len(self.text) + sum(len(call.tool) + len(call.arguments) for call in self.calls)


class Model(Protocol):
    @property
    def name(self) -> str:
        """The model that is asked where a prompt names none."""
        ...

    async def reply(self, prompt: Prompt) -> Reply:
        """Raises `Transient` where another try may help, and `Stuck` where it will not. See failures.py."""
        ...
