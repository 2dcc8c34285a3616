"""The claims that wait for their after-tool event. Each is a file that only this user can read."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from .tool_use import Use

# Claims are deleted at this age. An agent that was killed, or whose user declined the tool, sends no after-tool event.
KEPT_SECONDS = 7 * 86_400


def folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "signoff/claims")


def prepare() -> None:
    """Make the folder, and clear out old claims."""
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    for file in folder().iterdir():
        with contextlib.suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - KEPT_SECONDS:
                file.unlink()


def keep(use: Use, call_id: str, claimant: str) -> None:
    file = folder() / f"{_prefix(use)}-{time.time_ns()}"
    file.touch(mode=0o600, exist_ok=False)
    file.write_text(f"{call_id} {claimant}")


def take(use: Use) -> tuple[str, str] | None:
    """Remove the claim that was kept for `use`, and give its call's id and its claimant.

    Gemini CLI gives its tool uses no ids, so several claims may fit. The newest is then taken.
    """
    for file in sorted(folder().glob(f"{_prefix(use)}-*"), reverse=True):
        with contextlib.suppress(FileNotFoundError):
            call_id, _, claimant = file.read_text().partition(" ")
            file.unlink()
            return call_id, claimant
    return None


def _prefix(use: Use) -> str:
    return hashlib.sha256(use.identity.encode()).hexdigest()[:32]
