"""Asking a bot for permits from another process. It imports only the standard library."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

from .errors import NotAllowed, OutcomeUnknown, RemoteError
from .replies import Call, Check, Page, Tool
from .steps import Claim, Steps

__all__ = ["Call", "Check", "Claim", "NotAllowed", "OutcomeUnknown", "Page", "Remote", "RemoteError", "Tool"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Remote(Steps):
    """A bot, reached with its address and a token. Threads can share one.

    `gated` takes a function through a permit. `check`, `ask`, `read`, `wait`, `claim`, `report` and `withdraw` are the
    single steps. They block, are sent again until their `timeout`, and raise `RemoteError` if refused or unanswered.

    Args:
        url: The bot's address. By default, `SIGNOFF_URL`.
        token: From `signoff token create`. By default, `SIGNOFF_TOKEN`.
        on_retry: Given a sentence on what went wrong, before each new try. What it raises ends the step.
    """

    def gated(
        self,
        permit: str,
        key: str | Callable[..., str] | None = None,
        *,
        reason: str | Callable[..., str | None] | None = None,
        started_by: str | Callable[..., str | None] | None = None,
        local: Collection[str] = (),
        timeout: float | None = None,
    ) -> Callable[[_Function], _Function]:
        """Make a sync or async function ask, wait, claim, run with the approved arguments, and report.

        It raises `NotAllowed` where nothing ran. If the key's permit was claimed before, it gives the reported
        result, as JSON, or raises `OutcomeUnknown`. `key`, `reason` and `started_by` are each text, or a callback
        that takes any of the function's parameters by name.

        Args:
            permit: The name of a permit that the bot exposes, with the function's parameters.
            key: The same key gives the same permit, so a repeat runs nothing. By default each call asks anew.
            reason: Why you ask, for the reviewers.
            started_by: The id or e-mail address of one more person who may not approve it.
            local: Parameters that are not sent or approved, such as a framework's context. `self` is always one.
            timeout: How many seconds to wait for the permit. By default, for ever. After it, a call with a key stays
                open and `NotAllowed` has the status `waiting`, so an app can suspend and call the function again.
        """
        # Imported here, so that a program that takes only single steps does not wait for asyncio to load.
        from .gate import Gate

        if callable(permit):
            raise TypeError('gated() needs the name of a permit, as in @remote.gated("refund").')
        gate = Gate(self, permit, key, reason, started_by, [local] if isinstance(local, str) else local, timeout)
        return lambda function: cast(_Function, gate.around(function))
