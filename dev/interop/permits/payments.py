"""The app's own effect, which is a line in a ledger. `DIE` names the point at which this process gets `kill -9`."""

import os
import signal

from signoff.remote import Remote


def reach(point):
    if os.environ["DIE"] == point:
        os.kill(os.getpid(), signal.SIGKILL)


def pay(order: str, cents: int) -> str:
    """Refund an order."""
    reach("after the claim")
    with open("ledger", "a") as ledger:
        ledger.write(f"{order}\n")
    reach("after the effect")
    return f"Paid {cents}"


def claim(*args, original=Remote.claim, **options):
    reach("before the claim")
    return original(*args, **options)


def report(*args, original=Remote.report, **options):
    call = original(*args, **options)
    reach("after the report")
    return call


Remote.claim, Remote.report = claim, report
