"""`signoff init`."""

import os
import shlex
from pathlib import Path

from ..setup.errors import SetupError
from ..setup.manifest import MESSAGE_EVENTS, creation_link, manifest_file
from ..setup.settings import as_meant
from ..setup.terminal import say

_ENV = """\
# Signoff's settings. This file holds secrets: keep it out of version control.

# In the Slack app's settings: OAuth & Permissions > Bot User OAuth Token
SLACK_BOT_TOKEN=
{transport}

OPENAI_API_KEY=
# For another provider, or a local server:
# OPENAI_BASE_URL=
# SIGNOFF_MODEL=

# Leave this out to use `signoff serve --embedded`.
# REDIS_URL=redis://localhost:6379

SIGNOFF_COMMAND={command}
# SIGNOFF_APPROVALS_CHANNEL="#approvals"
# SIGNOFF_OPS_CHANNEL="#signoff-ops"
"""
_SOCKET = "# Basic Information > App-Level Tokens, with the scope connections:write\nSLACK_APP_TOKEN="
_HTTP = "# Basic Information > Signing Secret\nSLACK_SIGNING_SECRET=\nSIGNOFF_PUBLIC_URL={url}"


def init(folder: Path, command: str | None, url: str | None, messages: bool) -> None:
    if folder.suffix == ".py" or folder.is_file():
        raise SetupError(
            f"init takes a folder to write in, and not a file such as {folder}. Leave it out for this one."
        )
    command = _option("--command", "signoff_command", command or "/signoff")
    url = url and _option("--url", "signoff_public_url", url).rstrip("/").removesuffix("/slack/events")
    starter = Path(__file__).with_name("starter.py").read_text(encoding="utf-8")
    messages = messages or _listens(folder / "agents.py")
    files = {
        "agents.py": starter.replace("from ...agent", "from signoff.agent"),
        ".env": _ENV.format(transport=_HTTP.format(url=url) if url else _SOCKET, command=command),
        "manifest.yml": manifest_file(command, url, messages=messages),
    }
    written = [name for name, text in files.items() if _create(folder / name, text)]
    say()
    say("1. Create the Slack app with this link, and install it to your workspace:")
    say()
    say(creation_link(command, url, messages=messages))
    say()
    if messages:
        say(f"   It has the bot events {' and '.join(MESSAGE_EVENTS)}, which OnMessage needs.")
        say("   For an app that exists, add them under Event Subscriptions.")
    secret = "SLACK_SIGNING_SECRET" if url else "SLACK_APP_TOKEN (it needs the scope connections:write)"
    say(f"2. In {folder / '.env'}, set SLACK_BOT_TOKEN, {secret} and OPENAI_API_KEY.")
    if ".env" not in written and command != "/signoff":
        say(f"   Set SIGNOFF_COMMAND={command} there too.")
    say(f"3. {'' if folder == Path() else f'cd {shlex.quote(str(folder))} && '}signoff doctor agents.py")
    say("4. signoff serve agents.py --embedded")
    say(f"5. In a channel, type /invite @Signoff, and then: {command} refund order A-1001")


def _listens(agents_file: Path) -> bool:
    """Whether a file that is there already has an `OnMessage`. It is not run, since its settings may be missing."""
    try:
        return b"OnMessage(" in agents_file.read_bytes()
    except OSError:
        return False


def _option(option: str, setting: str, given: str) -> str:
    try:
        return as_meant(setting, given)
    except ValueError as error:
        raise SetupError(f"{option} is wrong: {error}.") from None


def _create(path: Path, text: str) -> bool:
    """Write the file, unless something of that name is there."""
    mode = 0o600 if path.name == ".env" else 0o666
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(text)
        except FileExistsError:
            if path.is_dir():
                raise SetupError(f"{path} cannot be written, since a folder has that name. Rename it.") from None
            say(f"Kept {path}, which was there already")
            return False
    except OSError as error:
        raise SetupError(f"{path} cannot be written: {error.strerror}.") from None
    say(f"Wrote {path}")
    return True
