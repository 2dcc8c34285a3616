"""Loading the developer's agents file, naming what is wrong with it, and entering its `lifespan`."""

import asyncio
import contextlib
import importlib.util
import inspect
import logging
import re
import sys
import traceback
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from ...agent.core.errors import DefinitionError
from ...agent.core.events import Stage
from ...agent.core.people import is_id, is_service
from ...agent.core.redaction import describe
from ...agent.define.agents import BaseAgent, Served, Toolset
from ...agent.define.tools import Callee, members
from ...agent.define.triggers import OnMessage, Trigger, started_by
from ...cards.kit.text import is_user
from .errors import SetupError

# These are imported only on first use. By then a module of the same name beside the agents file would be found first.
_IMPORTED_LATE = ("openai", "mcp", "pydantic_ai")
# The MCP endpoint offers a tool of its own under this name.
RESULT_TOOL = "signoff_result"

log = logging.getLogger("signoff")
Lifespan = Callable[[], AbstractAsyncContextManager[object]]


@dataclass(frozen=True)
class AgentsFile:
    agents: Sequence[Callee]
    exposed: Sequence[Callee | Toolset] = ()
    lifespan: Lifespan | None = None
    # One line for each name in the file that was ignored.
    warnings: Sequence[str] = ()
    triggers: Sequence[Trigger] = ()

    @property
    def triggered(self) -> Mapping[str, Callee]:
        """The agents and workflows that its triggers start, by name."""
        return started_by(self.triggers)

    @property
    def offered(self) -> list[str]:
        """What it serves, for a sentence."""
        exposed = ["its exposed tools"] if self.exposed else []
        return [*(callee.name for callee in self.agents), *exposed, *(f"the {each}" for each in self.triggers)]

    @property
    def callees(self) -> list[Callee]:
        """Whatever a run can be asked of, for checks of policies and models."""
        return list(dict.fromkeys([*self.agents, *self.triggered.values(), *members_of(self.exposed)]))


def members_of(exposed: Iterable[Callee | Toolset]) -> list[Callee]:
    """An MCP server's tools are not known yet, so it gives stand-ins that carry its policies."""
    return [member for entry in exposed for member in entry.family()]


def read_agents_file(path: Path) -> AgentsFile:
    _check_path(path)
    name = f"{path.stem}_agents" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None or spec.loader is None:
        raise SetupError(f"{path} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        raise SetupError(f"{_place(path, error)}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split()) if isinstance(error, DefinitionError) else describe(error)
        raise SetupError(f"{_place(path, error)}: {cause}") from None
    try:
        return _contents(path, vars(module))
    except DefinitionError as error:
        raise SetupError(f"{path}: {error}") from None


def _contents(path: Path, names: dict[str, object]) -> AgentsFile:
    """A file may use the names `exposed`, `triggers` and `lifespan` for something else, so that is no error."""
    warnings: list[str] = []
    exposed, lifespan = _verified_exposed(names.get("exposed")), as_lifespan(names.get("lifespan"))
    if names.get("exposed") is not None and not exposed:
        warnings.append(f"{path}: `exposed` is ignored, since it is no list of tools, workflows and MCP servers.")
    if names.get("lifespan") is not None and lifespan is None:
        wanted = "async context manager without parameters (`@asynccontextmanager` over `async def lifespan():`)"
        warnings.append(f"{path}: `lifespan` is ignored, since it is no {wanted}.")
    triggers = _verified_triggers(listed := names.get("triggers"))
    if not triggers and listed is not None and not (isinstance(listed, list) and not listed):
        warnings.append(f"{path}: `triggers` is ignored, since it is no list of Schedule, Webhook and OnMessage.")
    defined = (entry for value in names.values() for entry in (value, *_entries(value)) if isinstance(entry, Trigger))
    for stray in dict.fromkeys(trigger for trigger in defined if trigger not in triggers):
        warnings.append(f"{path}: the {stray} is not in `triggers`, so it starts nothing.")
    agents = [] if (exposed or triggers) and not names.get("agents") else verified(names.get("agents"))
    known = {agent.name: agent for agent in agents}
    for trigger in triggers:
        if known.setdefault(trigger.agent.name, trigger.agent) is not trigger.agent:
            raise DefinitionError(f"{trigger}: another agent or workflow is also named {trigger.agent.name!r}")
    return AgentsFile(agents, exposed, lifespan, warnings, triggers)


def _verified_triggers(listed: object) -> list[Trigger]:
    if isinstance(listed, Trigger):
        raise DefinitionError(f"`triggers` must be a list: put the {listed} in brackets")
    entries = _entries(listed)
    if not (triggers := [entry for entry in entries if isinstance(entry, Trigger)]):
        return []
    for entry in entries:
        if not isinstance(entry, Trigger):
            raise DefinitionError(f"`triggers` holds {entry!r}, which is no Schedule, Webhook or OnMessage")
        if sum(other.name == entry.name for other in triggers) > 1:
            raise DefinitionError(f"`triggers` holds two named {entry.name!r}")
        for person in entry.owners:
            if is_id(person) and not is_user(person):
                raise DefinitionError(
                    f"{entry}: the owner {person!r} is no user id (U012AB3CD), @group or e-mail address"
                )
        for sender in entry.senders if isinstance(entry, OnMessage) else ():
            if is_id(sender) and not re.fullmatch(r"[UWBA][A-Z0-9_]+|Wf\w+", sender):
                wanted = "id of a person, bot, app or workflow (such as B012AB3CD), @group or e-mail address"
                raise DefinitionError(f"{entry}: the sender {sender!r} is no {wanted}")
    _verify_people(list(started_by(triggers).values()))
    return triggers


def _entries(listed: object) -> list[object]:
    return list(cast(Sequence[object], listed)) if isinstance(listed, list | tuple) else []


def _verified_exposed(listed: object) -> list[Callee | Toolset]:
    entries = _entries(listed)
    exposed = [entry for entry in entries if isinstance(entry, Callee | Toolset) and not isinstance(entry, BaseAgent)]
    if not exposed:
        return []
    names = [entry.name for entry in exposed if isinstance(entry, Callee)]
    for entry in entries:
        if entry not in exposed:
            what = getattr(entry, "__name__", entry)
            raise DefinitionError(f"`exposed` holds {what!r}, which is no tool, workflow or MCP server")
    for name in names:
        if name == RESULT_TOOL:
            raise DefinitionError(f"{name!r} is a tool of Signoff's own, so it cannot be an exposed name")
        if names.count(name) > 1:
            raise DefinitionError(f"`exposed` holds two named {name!r}")
    _verify_people(members_of(exposed))
    return exposed


def _check_path(path: Path) -> None:
    try:
        path.open("rb").close()
    except FileNotFoundError:
        raise SetupError(f"There is no agents file at {path}. `signoff init` writes one.") from None
    except IsADirectoryError:
        raise SetupError(f"{path} is a folder. Give the agents file itself, such as {path / 'agents.py'}.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    for package in _IMPORTED_LATE:
        namesake = path.resolve().with_name(f"{package}.py")
        if namesake.exists() and importlib.util.find_spec(package):
            raise SetupError(f"{namesake} would be imported in place of the {package} package. Rename it.")


def _place(path: Path, error: BaseException) -> str:
    """The last line that the error passed through in the file, or in a module beside it."""
    folder = path.resolve().parent
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno))
    ours = [(Path(name), line) for name, line in lines if Path(name).parent == folder]
    return f"{path.with_name(ours[-1][0].name)}, line {ours[-1][1]}" if ours else str(path)


def verified(agents: object) -> list[Callee]:
    entries = _entries(agents)
    if not entries:
        raise DefinitionError("it needs a list of what to serve, such as `agents = [support]`")
    served: dict[str, Callee] = {}
    for entry in entries:
        if type(entry).__module__.startswith("pydantic_ai."):
            raise DefinitionError(
                "`agents` holds a Pydantic AI agent. Wrap it in signoff.agent.pydantic_ai.PydanticAgent"
            )
        if type(entry).__module__.startswith("strands."):
            raise DefinitionError("`agents` holds a Strands agent. Wrap it in signoff.agent.strands.StrandsAgent")
        if not isinstance(entry, Served):
            raise DefinitionError(f"`agents` holds {entry!r}, which is no Agent or workflow")
        if entry.name.lower() in ("help", "status"):
            raise DefinitionError(f"{entry.name!r} is a command of its own, so it cannot be a served name")
        if entry.name.lower() in served:
            raise DefinitionError(f"`agents` holds two named {entry.name!r}")
        served[entry.name.lower()] = entry
    _verify_people(list(served.values()))
    return list(served.values())


def _verify_people(served: Sequence[Callee]) -> None:
    for owner, person in people_named(served):
        if is_id(person) and not is_user(person):
            raise DefinitionError(f"{owner}: {person!r} is no user id (U012AB3CD), @group or e-mail address")


def stages_named(served: Sequence[Callee]) -> Iterator[tuple[str, Stage]]:
    """Each policy that can be seen without running anything, and whose it is."""
    for callee in members(served):
        for approval in [*callee.policy, *(callee.review if isinstance(callee, BaseAgent) else ())]:
            yield callee.name, approval.stage(0, {})


def people_named(served: Sequence[Callee]) -> Iterator[tuple[str, str]]:
    """Each entry in a list of reviewers or users, and whose list it is. Services and bots among users are left out."""
    for owner, stage in stages_named(served):
        yield from ((owner, person) for person in [*(stage.reviewers or ()), *stage.escalate_to])
    for callee in members(served):
        yield from ((callee.name, person) for person in callee.users or () if not _is_program(person))


def people_of_triggers(triggers: Sequence[Trigger]) -> Iterator[tuple[str, str]]:
    """As `people_named`, for owners and for senders. An id among the senders may be any app's, and is left out."""
    for trigger in triggers:
        senders = trigger.senders if isinstance(trigger, OnMessage) else ()
        named = [*trigger.owners, *(sender for sender in senders if not is_id(sender))]
        yield from ((f"the {trigger}", entry) for entry in named)


def _is_program(entry: str) -> bool:
    return is_service(entry) or bool(re.fullmatch(r"B[A-Z0-9_]+", entry))


def needs_model(served: Sequence[Callee]) -> bool:
    return any(isinstance(member, BaseAgent) and member.uses_model for member in members(served))


CLOSING_SECONDS = 5


def as_lifespan(value: object) -> Lifespan | None:
    """None unless it is an async context manager, or makes one from no arguments.

    `value` is not called to find out, since another function of that name could do anything.
    """
    if isinstance(value, AbstractAsyncContextManager):
        return lambda: cast(AbstractAsyncContextManager[object], value)
    maker: Any = value.func if isinstance(value, partial) else value
    if inspect.isclass(maker):
        fits = hasattr(maker, "__aenter__")
    else:
        decorated = callable(maker) and not inspect.isasyncgenfunction(maker)
        fits = decorated and inspect.isasyncgenfunction(inspect.unwrap(maker))
    if not fits:
        return None
    try:
        inspect.signature(cast(Lifespan, value)).bind()
    except TypeError:
        return None
    return cast(Lifespan, value)


@contextlib.asynccontextmanager
async def entered(lifespan: Lifespan | None) -> AsyncGenerator[object]:
    """What the lifespan yields. Raises `SetupError` if it cannot be entered. A failure to leave it is only logged."""
    stack = contextlib.AsyncExitStack()
    try:
        deps = await stack.enter_async_context(lifespan()) if lifespan else None
    except (Exception, SystemExit) as error:
        raise SetupError(f"`lifespan` could not start: {describe(error)}") from None
    try:
        yield deps
    finally:
        # The lifespan is not given our exception, so the lines after its `yield` run even without a `finally`.
        limit = asyncio.timeout(CLOSING_SECONDS)
        try:
            async with limit:
                await stack.aclose()
        except Exception as error:
            why = f"it took over {CLOSING_SECONDS} seconds" if limit.expired() else describe(error)
            log.error("`lifespan` did not end well: %s", why)
