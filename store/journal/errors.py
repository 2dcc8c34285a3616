"""What the store raises about one run or one message."""

from ...agent.core.errors import Refused, Stuck
from ..redis.connection import Unavailable


class Unreadable(Stuck):
    """A run's stored data is damaged, or `newer` than this release."""

    def __init__(self, run_id: str, newer: bool = False) -> None:
        why = "was stored by a newer Signoff. Upgrade to go on with it" if newer else "has damaged data in the store"
        super().__init__(f"Run {run_id} {why}.")
        self.newer = newer

    @classmethod
    def raise_if_cause(cls, run_id: str, error: Unavailable) -> None:
        """A key of another type is damage, which waiting for Redis will not mend."""
        if "WRONGTYPE" in str(error):
            raise cls(run_id) from None


class AlreadyTaken(Refused):
    """The Slack message behind a write has acted before, on this run or on another."""

    def __init__(self) -> None:
        super().__init__("That message has been taken in already.")
