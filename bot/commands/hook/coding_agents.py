"""What differs between the coding agents: their events, their shell tools, and how they say that a tool ended."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

Json = dict[str, Any]


class Outcome(NamedTuple):
    """What is reported of a tool that ran. It never holds the tool's output."""

    result: str | None = None
    error: str | None = None


class CodingAgent(NamedTuple):
    name: str
    settings_file: str
    # A warning for the user about when the agent skips the hook, although its settings name it.
    caution: str
    before: str
    after: tuple[str, ...]
    # The tools whose `command` goes to a shell.
    shells: tuple[str, ...]
    # How many of the units of a hook's `timeout` make a second.
    ticks: int
    # Further settings: for every hook, and for the hook that runs before a tool.
    each_hook: Mapping[str, object]
    before_hook: Mapping[str, object]
    # Reads an after-tool event. The second argument says whether it is of a shell command.
    outcome: Callable[[Json, bool], Outcome]


_ENDED = Outcome(result="It ran to its end.")
_FAILED = Outcome(error="The agent says that it failed.")
_STOPPED = Outcome(error="It was stopped before its end.")
_IN_BACKGROUND = Outcome(error="It went on in the background, and the agent does not say how it ended.")


def _response(event: Json) -> Json:
    response = event.get("tool_response")
    return cast(Json, response) if isinstance(response, dict) else {}


def _exited(status: str) -> Outcome:
    return Outcome(error=f"It exited with status {status}.")


def _claude_outcome(event: Json, is_shell: bool) -> Outcome:
    response = _response(event)
    if event.get("is_interrupt") or response.get("interrupted"):
        return _STOPPED
    if event["hook_event_name"] == "PostToolUseFailure":
        status = re.match(r"Exit code (\d{1,3})\b", str(event.get("error")))
        return _exited(status[1]) if status and is_shell else _FAILED
    return _IN_BACKGROUND if response.get("backgroundTaskId") or event["tool_name"] == "Monitor" else _ENDED


def _codex_outcome(event: Json, is_shell: bool) -> Outcome:
    if not is_shell and _response(event).get("isError"):
        return _FAILED
    return Outcome(result="It ran to its end. Codex does not say whether it succeeded.")


def _gemini_outcome(event: Json, is_shell: bool) -> Outcome:
    response = _response(event)
    # How a shell command ended is only in the text for the model, which may stand inside a tag.
    text = re.sub(r"\A<[^>\n]*>\s*", "", str(response.get("llmContent"))) if is_shell else ""
    if re.match(r"Command (is running in|moved to) background", text):
        return _IN_BACKGROUND
    if re.match(r"Command was (automatically )?cancelled", text) or re.search(r"^Signal: \d", text, re.MULTILINE):
        return _STOPPED
    if statuses := re.findall(r"^Exit Code: ([1-9]\d{0,2})$", text, re.MULTILINE):
        return _exited(statuses[-1])
    return _FAILED if response.get("error") else _ENDED


AGENTS = {
    "claude": CodingAgent(
        name="Claude Code",
        settings_file="~/.claude/settings.json",
        caution="Claude Code runs no hook if it is started with --bare, or if disableAllHooks is set.",
        before="PreToolUse",
        after=("PostToolUse", "PostToolUseFailure"),
        shells=("Bash", "Monitor", "PowerShell"),
        ticks=1,
        each_hook={},
        before_hook={"onFailure": "block"},
        outcome=_claude_outcome,
    ),
    "codex": CodingAgent(
        name="Codex",
        settings_file="~/.codex/hooks.json",
        caution="Then trust the hooks with /hooks. Until you do, Codex skips them and runs every command.",
        before="PreToolUse",
        after=("PostToolUse",),
        shells=("Bash",),
        ticks=1,
        each_hook={},
        before_hook={},
        outcome=_codex_outcome,
    ),
    "gemini": CodingAgent(
        name="Gemini CLI",
        settings_file="~/.gemini/settings.json",
        caution="Gemini CLI runs no hook in a folder that you have not trusted.",
        before="BeforeTool",
        after=("AfterTool",),
        shells=("run_shell_command",),
        ticks=1_000,
        # Gemini CLI may hide variables from a hook, as it does in GitHub Actions, unless its settings name them.
        each_hook={"env": {"SIGNOFF_URL": "$SIGNOFF_URL", "SIGNOFF_TOKEN": "$SIGNOFF_TOKEN"}},
        before_hook={},
        outcome=_gemini_outcome,
    ),
}
