"""Freezes: which calls each one keeps from starting.

A freeze names a tool, workflow or agent, or gives a shell pattern. It covers each call of that name and all beneath it.
The exception is a clean-up, which undoes something: it is covered only by a freeze of its own exact name.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol, Self

from .. import clock
from ..errors import Refused
from ..events import Stored
from ..redaction import redact
from ..state import Call, Run
from ..values import as_text, plain

EVERYTHING = "*"
# The store's hash of freezes. A start is stored only if the version of this hash is still the one that was read.
KEY = "freezes"
NAME_CHARS = 100
REASON_CHARS = 500


def name_typed(typed: str | None) -> str:
    """The name under which a freeze is kept. None stands for everything. Raises `Refused` for what can be no name."""
    if typed is None:
        return EVERYTHING
    name = as_text(plain(typed)).strip(" \t\n\"'`“”‘’").lower()
    if not 0 < len(name) <= NAME_CHARS:
        raise Refused(f"A name has 1 to {NAME_CHARS} characters, so nothing was changed. Leave it out for everything.")
    return name


def is_exactly(pattern: str, name: str) -> bool:
    return name.lower().replace("-", "_") == pattern.replace("-", "_")


def fits(pattern: str, name: str) -> bool:
    """Whether `pattern`, from `name_typed`, is or matches the name of a tool, workflow or agent."""
    spellings = (name, name.replace("-", "_"), name.replace("_", "-"))
    return is_exactly(pattern, name) or any(fnmatchcase(spelling.lower(), pattern) for spelling in spellings)


class Freeze(Stored):
    name: str
    # Who froze it: as the audit trail names them, and as people read it.
    by: str
    who: str
    reason: str = ""
    at: float

    @classmethod
    def made(cls, name: str, by: str, who: str, reason: str | None = None) -> Self:
        """A new freeze. A reason that is too long is cut and not refused, so that it cannot delay the freeze."""
        why = redact(" ".join(as_text(plain(reason or "")).split()))
        why = why if len(why) <= REASON_CHARS else f"{why[: REASON_CHARS - 1]}…"
        return cls(name=name, by=by, who=who, reason=why, at=clock.now())

    @property
    def what(self) -> str:
        return "everything" if self.name == EVERYTHING else self.name

    @property
    def words(self) -> str:
        """A sentence that says who froze what, and why."""
        said = f"{self.who} froze {self.what}" + (f": {self.reason}" if self.reason else "")
        return said if said.endswith((".", "!", "?", "…")) else f"{said}."

    def covers(self, run: Run, call: Call) -> bool:
        if call.role == "cleanup":
            return is_exactly(self.name, call.tool)
        named = (level for level in run.lineage(call) if level.kind in ("tool", "workflow", "agent"))
        return any(fits(self.name, level.tool) for level in named)


class Frozen(NamedTuple):
    """The freezes at one version of the store's hash, oldest first."""

    version: int = 0
    freezes: Sequence[Freeze] = ()

    def over(self, run: Run, call: Call) -> list[Freeze]:
        return [freeze for freeze in self.freezes if freeze.covers(run, call)]


class Freezes(Protocol):
    """Where a host learns of freezes."""

    @property
    def known(self) -> Frozen:
        """As last read, which a replica does each second."""
        ...

    async def current(self) -> Frozen:
        """As they are now. Raises `Transient` if that cannot be found out."""
        ...


class NothingFrozen:
    """For a run that has no store."""

    known = Frozen()

    async def current(self) -> Frozen:
        return self.known
