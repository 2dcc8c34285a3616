"""Finding a deferred tool again, in another process. It need not be among any agent's tools.

A tool is found by its own `name=`, or else by the function that it was made from. Methods, closures and partials can
share a function, as `prod.revoke` and `staging.revoke` do. Such namesakes are told apart by what they are bound to,
and never by their order, which a deploy may change.
"""

import secrets
import sys
import weakref
from bisect import bisect_left
from collections import defaultdict
from typing import Any, Protocol

from ..core.errors import Missing, Stuck
from ..core.events import Reference


class Registered(Protocol):
    name: str
    serial: int
    reference: Reference


_PROCESS = secrets.token_hex(4)
# Serial numbers, in order of definition: of the tools that share a key, and of the agents and workflows of one name.
_tools = defaultdict[str, list[int]](list)
_tops = defaultdict[str, list[int]](list)
_alive = weakref.WeakValueDictionary[int, Any]()
# Keeps a tool alive that nothing else refers to any more, for the sake of clean-ups that are still pending.
_latest: dict[str, Registered] = {}


def register(tool: Registered) -> None:
    _alive[tool.serial] = tool
    for key in {tool.reference.function, _key(tool.name, tool.reference)}:
        _latest[key] = tool
        _tools[key].append(tool.serial)


def register_top(name: str, serial: int) -> None:
    _tops[name].append(serial)


def _key(name: str, reference: Reference) -> str:
    return f"name={name}" if reference.named else reference.function


def _namesakes(key: str, top: str, top_serial: int) -> list[int]:
    """The serial numbers of the tools under `key`.

    A process may build its agents many times, as tests do. Only the tools that were built together with `top` count.
    """
    serials, builds = _tools.get(key, []), _tops.get(top, [])
    place = bisect_left(builds, top_serial)
    after = builds[place - 1] if place else -1
    until = top_serial if place + 1 < len(builds) else sys.maxsize
    return serials[bisect_left(serials, after) : bisect_left(serials, until)] or serials


def reference_to(tool: Registered, top: str, top_serial: int) -> Reference:
    """`top` is the agent or workflow that the run was asked of."""
    others = set(_namesakes(_key(tool.name, tool.reference), top, top_serial)) - {tool.serial}
    return tool.reference.model_copy(update={"has_namesakes": bool(others), "instance": f"{_PROCESS}:{tool.serial}"})


def is_same(stored: Reference, now: Reference) -> bool:
    """Whether two references to clean-ups of one name are to the same tool. Format 1 stored no binding."""
    if not stored.binding or not (stored.has_namesakes or now.has_namesakes):
        return True
    return (stored.module, stored.binding) == (now.module, now.binding)


def find(name: str, stored: Reference, top: str, top_serial: int) -> Any:
    """The tool or plain function that a reference stands for. Raises `Missing`, or `Stuck` rather than guess."""
    serials = _namesakes(_key(name, stored), top, top_serial)
    tools: list[Registered] = [tool for serial in serials if (tool := _alive.get(serial))]
    at_home = [tool for tool in tools if tool.reference.module == stored.module]
    if not at_home and (function := getattr(sys.modules.get(stored.module), stored.function, None)):
        return function
    if not tools:
        raise Missing(f"the clean-up {name}")
    if len(serials) == 1 and not stored.has_namesakes:
        # The only tool of that name is the one, even if its module has been renamed or its settings have changed.
        return tools[0]
    fitting = [tool for tool in at_home if stored.binding in ("", tool.reference.binding)]
    if len(fitting) > 1:
        fitting = [tool for tool in fitting if f"{_PROCESS}:{tool.serial}" == stored.instance]
    if len(fitting) != 1:
        raise Stuck(
            f"Signoff cannot tell which tool made from {stored.function} was deferred, so it ran none. "
            "Do this clean-up by hand, and give each of those tools a `name=` of its own."
        )
    return fitting[0]
