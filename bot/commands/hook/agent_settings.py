"""The settings that make a coding agent run the hook."""

import math
import os
import shlex
import sys

from .coding_agents import AGENTS, Json

# An agent runs the tool when its hook times out, so its time-out is this much longer than the hook's own.
MARGIN_SECONDS = 60
# An agent also runs it when the hook is missing or crashes. This makes any failure a block, in any login shell.
_OR_BLOCK = """>&2 || /bin/sh -c 'echo "Blocked by the Signoff hook." >&2; exit 2'"""


def settings(name: str, wait: float) -> Json:
    """The settings for the agent `name`. They hold no token, since Claude Code shows its model the hook's command."""
    agent, seconds = AGENTS[name], math.ceil(wait)
    # The program is named by its whole path, since the agent may not have this environment on its PATH.
    program = os.path.abspath(sys.argv[0]) if os.path.basename(sys.argv[0]) == "signoff" else "signoff"
    command = f"{shlex.quote(program)} hook {name}"

    def entry(line: str, timeout: int, **more: object) -> list[Json]:
        hook = {"type": "command", "command": line, "timeout": timeout * agent.ticks, **agent.each_hook, **more}
        return [{"hooks": [hook]}]

    before = entry(f"{command} --wait {seconds}s {_OR_BLOCK}", seconds + MARGIN_SECONDS, **agent.before_hook)
    return {"hooks": {agent.before: before} | dict.fromkeys(agent.after, entry(f"{command} || true", MARGIN_SECONDS))}
