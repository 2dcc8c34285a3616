"""Who is an admin. It is asked again at every command, click and form."""

import contextlib

from ...agent.core import clock
from ...agent.core.errors import Refused, Transient
from ...slack_api.backend import Backend
from ...store.redis.connection import Unavailable

NOT_AN_ADMIN = "Only Signoff's admins can do that, and you are not one. Nothing was changed."


async def is_admin(backend: Backend, user: str) -> bool:
    """Slack is not asked about someone who is listed by id. For anyone else, this may raise `Transient`."""
    return bool(backend.host.admins) and await backend.directory.includes(backend.host.admins, user)


async def require_admin(backend: Backend, user: str, action: str) -> None:
    """Raises `Refused` or `Transient`, and then the audit trail says who tried `action`."""
    try:
        if not await is_admin(backend, user):
            raise Refused(NOT_AN_ADMIN)
    except (Refused, Transient) as refusal:
        record = {"at": clock.now(), "event": "refused", "by": user, "action": action, "reason": str(refusal)}
        with contextlib.suppress(Unavailable):
            await backend.store.audit.add(record)
        raise
