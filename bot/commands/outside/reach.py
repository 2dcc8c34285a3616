"""The bot that `call` and `exec` reach, from the environment or `.env`."""

import os

from ....remote import Remote, RemoteError
from ....remote.steps import checked_key
from ...setup.errors import SetupError
from ...setup.terminal import remark
from ..durations import duration


def remote_bot() -> Remote:
    """A client that tells the operator of each new cause of a retry, once."""
    said: str | None = None
    note = ""

    def on_retry(trouble: str) -> None:
        nonlocal said
        if trouble != said:
            remark(f"{(said := trouble)} Trying again.")

    if os.path.isfile(".env"):
        try:
            from ...setup.settings import load_env_file
        except ImportError:
            note = " (.env is read only where Signoff is installed with its dependencies.)"
        else:
            load_env_file()
    try:
        return Remote(on_retry=on_retry)
    except RemoteError as error:
        raise SetupError(f"{error}{note}") from None


def key_of(typed: str | None) -> str | None:
    try:
        return None if typed is None else checked_key(typed, "--key")
    except RemoteError as error:
        raise SetupError(str(error)) from None


def seconds_of(timeout: str | None) -> float | None:
    return None if timeout is None else duration(timeout, "--timeout", m_is_minutes=True)
