"""The demo's tokens, and the commands that use them."""

import contextlib
import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ...agent.core.errors import Refused
from ...agent.define.agents import Toolset
from ...agent.define.tools import Callee
from ...store.callers.tokens import Tokens
from ...store.runs import Store
from .by_hand import blank
from .workspace import GENERAL, REQUESTER

NAME = "demo"


async def token(store: Store, kept: Path, trigger: str | None = None) -> str:
    """A token that is the same at each start, so that a waiting command outlasts a restart of the demo."""
    tokens, name = Tokens(store), trigger or NAME
    if kept.exists() and (found := await tokens.find(secret := kept.read_text())) and found.state == "active":
        return secret
    with contextlib.suppress(Refused):
        await tokens.revoke(name, NAME)
    if trigger:
        secret = await tokens.create(name, NAME, purpose="trigger", trigger=trigger)
    else:
        secret = await tokens.create(name, NAME, person=REQUESTER, channel=GENERAL)
    kept.write_text(secret)
    return secret


def _blank_call(exposed: Sequence[Callee | Toolset]) -> str:
    """The first tool, with its parameters to fill in. An MCP server's tools are not known yet."""
    return next((blank(tool.name, tool.parameters.schema) for tool in exposed if isinstance(tool, Callee)), "TOOL")


def _command(url: str, secret: str, call: str) -> str:
    # By its whole path, since another terminal may not have this environment on its PATH.
    program = Path(sys.executable).with_name("signoff")
    name = shlex.quote(str(program)) if program.exists() else "signoff"
    return f"SIGNOFF_URL={url} SIGNOFF_TOKEN={secret} \\\n    {name} call {call}"


def how_to_fire(url: str, secret: str, trigger: str, body: object) -> list[str]:
    """Paragraphs for the terminal."""
    lines = [
        f"{url}/v1/triggers/{trigger}",
        f"-H 'Authorization: Bearer {secret}'",
        f"-d {shlex.quote(json.dumps(body))}",
    ]
    command = "curl " + " \\\n    ".join(lines)
    return [f"To fire the webhook {trigger}:", f"  {command}"]


def how_to_ask(url: str, secret: str, exposed: Sequence[Callee | Toolset], call: str | None) -> list[str]:
    """Paragraphs for the terminal. Without `call`, one is made up. `signoff call` takes no permit."""
    tools = [each for each in exposed if not (isinstance(each, Callee) and each.is_permit)]
    parts: list[str] = []
    if tools:
        command = _command(url, secret, call or _blank_call(tools))
        parts += ["To ask from outside, as a CI job would, paste this into another terminal:", f"  {command}"]
    if len(tools) < len(exposed):
        variables = f"  export SIGNOFF_URL={url} SIGNOFF_TOKEN={secret}"
        parts += ["For `signoff exec`, or a coding agent (docs/coding-agents.md), set these first:", variables]
    return parts
