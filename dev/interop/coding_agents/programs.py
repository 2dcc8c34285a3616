"""How each coding agent is started: against a model on loopback, with telemetry and cloud look-ups off."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dev.benchmarks.rig.processes import ROOT

FOLDER = ROOT / ".tools/coding-agents"
MODULES = FOLDER / "node_modules"
PROMPT = "Do the job."

# The words that start it, and its environment.
Start = tuple[list[str | Path], dict[str, str]]


class Program(NamedTuple):
    package: str
    version: str
    # Under its home folder.
    settings_file: str
    start: Callable[[str, Path], Start]


def _claude(model: str, home: Path) -> Start:
    program = ["node", MODULES / "@anthropic-ai/claude-code/cli-wrapper.cjs"]
    return [*program, "-p", PROMPT, "--permission-mode", "default", "--allowedTools", "Bash,Monitor,Agent"], {
        "ANTHROPIC_BASE_URL": model,
        "ANTHROPIC_API_KEY": "unused",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
    }


def _codex(model: str, home: Path) -> Start:
    (home / ".codex/config.toml").write_text(f"""
model = "stand-in"
model_provider = "loopback"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
model_providers.loopback = {{ name = "loopback", base_url = "{model}/v1", wire_api = "responses" }}
""")
    # A person trusts a hook with /hooks. The flag stands in for that.
    options = ["--skip-git-repo-check", "--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust"]
    return [MODULES / ".bin/codex", "exec", *options, PROMPT], {}


def _gemini(model: str, home: Path) -> Start:
    own = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "environmentVariableRedaction": {"enabled": True}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    # Its own settings share a file with the hooks.
    file = home / ".gemini/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | own))
    return [MODULES / ".bin/gemini", "--yolo", "--model", "gemini-2.5-flash", "--prompt", PROMPT], {
        "GOOGLE_GEMINI_BASE_URL": model,
        "GEMINI_API_KEY": "unused",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }


PROGRAMS = {
    "claude": Program("@anthropic-ai/claude-code", "2.1.358", ".claude/settings.json", _claude),
    "codex": Program("@openai/codex", "0.177.3", ".codex/hooks.json", _codex),
    "gemini": Program("@google/gemini-cli", "0.72.0", ".gemini/settings.json", _gemini),
}


def confined(model: str) -> dict[str, str]:
    """What every program gets, so that any other address leads to the stand-in as well."""
    return {
        "HTTPS_PROXY": model,
        "NO_PROXY": "127.0.0.1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "METADATA_SERVER_DETECTION": "none",
        "SHELL": "/bin/bash",
    }
