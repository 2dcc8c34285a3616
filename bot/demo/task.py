"""A script's input, the same as a model's: the request, later messages, and the results of its calls."""

import re
from dataclasses import dataclass

from ...sandbox import Turn
from ...sandbox.turn import Result, Said


@dataclass
class Task:
    """The conversation since the agent last answered."""

    request: str
    # What people said while the agent was at work.
    asides: list[str]
    results: list[Result]
    turn: Turn

    @classmethod
    def of(cls, turn: Turn) -> "Task":
        start = 0
        for index, (before, entry) in enumerate(zip(turn.timeline, turn.timeline[1:], strict=False), 1):
            if (
                isinstance(before, Said)
                and isinstance(entry, Said)
                and (before.role, entry.role) == ("assistant", "user")
            ):
                start = index
        entries = turn.timeline[start:]
        request, *asides = [entry.text for entry in entries if isinstance(entry, Said) and entry.role == "user"]
        return cls(request, asides, [entry for entry in entries if isinstance(entry, Result)], turn)

    @property
    def said(self) -> list[str]:
        """Everything that people have said in the whole conversation."""
        return [message.text for message in self.turn.messages if message.role == "user"]

    def output(self, tool: str) -> str | None:
        return next((result.output for result in reversed(self.results) if result.name == tool), None)

    def find(self, pattern: str, *, ever: bool = False) -> str | None:
        """The pattern's group in the request or, with `ever`, in the latest message that has it."""
        texts = reversed(self.said) if ever else [self.request]
        return next((found[1] for text in texts if (found := re.search(pattern, text, re.IGNORECASE))), None)
