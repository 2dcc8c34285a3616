"""A workflow: an async function that can wait in the middle."""

from collections.abc import Mapping
from typing import Any

from ..core import decisions
from ..core.events import Asked, Origin
from ..core.people import Person
from ..core.values import as_text
from .agents import Served
from .tools import Function, P, R


class BaseWorkflow(Function[P, R], Served):
    kind = "workflow"

    def asked(self, arguments: Mapping[str, Any], requester: Person, origin: Origin | None = None) -> Asked:
        """The first event of a run with these JSON arguments, or `Invalid`."""
        values = self.signature.check(as_text(dict(arguments))).values
        shown = ", ".join(f"{name}: {as_text(value)}" for name, value in values.shown.items() if value is not None)
        return decisions.ask(self.name, shown or self.name, requester, values=values, origin=origin)
