"""A trigger and a token that makes calls cannot share a name, since each would be the requester `service:NAME`."""

from collections.abc import Collection

from ...store.callers.tokens import Tokens
from ...store.runs import Store
from ..setup.errors import SetupError


async def require_own_names(store: Store, triggers: Collection[str]) -> None:
    for token in await Tokens(store).all() if triggers else ():
        if token.name in triggers and token.purpose == "calls" and token.state == "active":
            raise SetupError(
                f"trigger {token.name}: a token that makes calls has that name too. "
                f"Rename the trigger, or run `signoff token revoke {token.name}`."
            )
