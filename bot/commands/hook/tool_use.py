"""Reading what a coding agent writes to its hook."""

import json
import os
from typing import NamedTuple, cast

from .coding_agents import CodingAgent, Json, Outcome


class Blocked(Exception):
    """The tool must not run. The message is a sentence that names the cause."""


class Use(NamedTuple):
    """One use of a tool, as a request for a permit."""

    permit: str
    arguments: Json
    session: str
    # The model's own words on what it is for.
    reason: str | None
    # Pairs the event before the tool with the event after it.
    identity: str
    # None before the tool has run.
    outcome: Outcome | None


def read(agent: CodingAgent, content: bytes) -> Use:
    try:
        loaded = json.loads(content)
    except (ValueError, RecursionError):
        raise Blocked(f"The hook's input is not JSON, as an event of {agent.name} would be.") from None
    event = cast(Json, loaded) if isinstance(loaded, dict) else {}
    kind, tool, session = (_text(event, name) for name in ("hook_event_name", "tool_name", "session_id"))
    if kind not in (agent.before, *agent.after):
        raise Blocked(
            f"The hook is for {agent.before} and {agent.after[0]} of {agent.name}, and was given {kind[:40]}."
        )
    if (given := event.get("tool_input")) is None:
        raise Blocked("The hook's input has no tool_input.")
    fields = cast(Json, given) if isinstance(given, dict) else {"input": given}
    cwd = _text(event, "cwd") if event.get("cwd") else ""
    # Claude Code's Monitor may watch a socket instead of a command.
    is_shell = tool in agent.shells and (tool != "Monitor" or "command" in fields)
    if is_shell:
        folder = fields.get("dir_path") or fields.get("workdir")
        cwd = os.path.normpath(os.path.join(cwd, str(folder))) if folder else cwd
        permit, arguments = "shell", {"command": _text(fields, "command"), "cwd": cwd}
    else:
        permit, arguments = "tool_use", {"tool": tool, "input": fields, "cwd": cwd}
    reason = fields.get("description") if is_shell else None
    return Use(
        permit,
        arguments,
        session,
        reason[:500] if isinstance(reason, str) and reason.strip() else None,
        json.dumps([session, event.get("tool_use_id") or arguments], sort_keys=True),
        None if kind == agent.before else agent.outcome(event, is_shell),
    )


def _text(fields: Json, name: str) -> str:
    if not isinstance(value := fields.get(name), str) or not value:
        raise Blocked(f"The hook's input has no text for {name}.")
    return value
