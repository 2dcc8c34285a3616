"""Finding a deferred tool again, in another process. It need not be among any agent's tools.

A tool's address is its module and name. Methods, closures and partials can share one, as `prod.revoke` and
`staging.revoke` do, so a reference adds the tool's place among its namesakes. That is counted from the run's top
agent, so that it also holds in a process that builds its agents many times.
"""

import sys
import weakref
from bisect import bisect
from typing import TYPE_CHECKING, Any

from .errors import Missing

if TYPE_CHECKING:
    from .tools import Callee, Tool

_latest: dict[str, "Tool[..., Any]"] = {}
# The serial numbers of all tools that were defined with an address, in order.
_namesakes: dict[str, list[int]] = {}
_alive: "weakref.WeakValueDictionary[int, Tool[..., Any]]" = weakref.WeakValueDictionary()


def register(tool: "Tool[..., Any]") -> None:
    _latest[tool.address] = _alive[tool.serial] = tool
    _namesakes.setdefault(tool.address, []).append(tool.serial)


def reference(tool: "Tool[..., Any]", top: "Callee | None") -> str:
    serials = _namesakes.get(tool.address, [])
    if top is None or tool.serial not in serials:
        return tool.address
    return f"{tool.address}#{serials.index(tool.serial) - bisect(serials, top.serial)}"


def find(stored: str, top: "Callee | None") -> Any:
    """The tool or plain function that a reference stands for, or `Missing`."""
    address, _, place = stored.partition("#")
    module, _, name = address.partition(":")
    if address not in _latest:
        if found := getattr(sys.modules.get(module), name, None):
            return found
        # Its module may have been renamed.
        moved = [known for known in _latest if known.endswith(f":{name}")]
        if len(moved) != 1:
            raise Missing(f"the clean-up {name}")
        address = moved[0]
    serials = _namesakes[address]
    if not place or len(serials) == 1:
        return _latest[address]
    index = bisect(serials, top.serial) + int(place) if top else -1
    if not 0 <= index < len(serials) or serials[index] not in _alive:
        raise Missing(f"the clean-up {name}")
    return _alive[serials[index]]
