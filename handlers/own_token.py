"""`/signoff token`: a person's own token, for their coding agent or their scripts."""

from datetime import timedelta

from ..agent.core import clock
from ..agent.core.errors import Refused
from ..cards.kit import text as t
from ..cards.kit.blocks import Message, notice, section
from ..slack_api.backend import Backend
from ..store.callers.tokens import Tokens
from .shared import typed_text

LIFETIME = timedelta(days=90)


async def command(backend: Backend, user: str, wire: str) -> Message | None:
    """The new token, to be shown only to `user`, or None if the words are a request like any other."""
    is_an_agent = any(typed_text.bare(name) == "token" for name in backend.host.served)
    if not backend.token_users or typed_text.gist(wire) != "token" or is_an_agent:
        return None
    if not await backend.directory.includes(backend.token_users, user):
        raise Refused("You are not among those who may make their own token, so none was made. Ask whoever runs me.")
    if not backend.host.exposed:
        raise Refused("I offer nothing that a token could call, so none was made.")
    expires = clock.now() + LIFETIME.total_seconds()
    secret, replaced = await Tokens(backend.store).create_own(user, expires)
    lines = [f"It works until {t.when(expires)}, and its calls are from you. Keep it now: I cannot show it again."]
    if replaced:
        lines.append("Your earlier token has stopped working.")
    lines.append(f"If it leaks, send `{backend.command} token` again to replace it.")
    # The first line is also the notification, so the secret stands apart from it.
    return notice(
        "Here is your token. Only you can see this.",
        section(f"```export SIGNOFF_TOKEN={secret}```"),
        section(" ".join(lines)),
    )
