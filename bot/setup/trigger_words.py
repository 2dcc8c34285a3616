"""A trigger in words, for `signoff tools` and `signoff doctor`."""

import math
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from ...agent.core import clock
from ...agent.core.oversight.cron import Cron
from ...agent.define.triggers import OnMessage, Schedule, Trigger, Webhook
from .policy_words import named

TIMES_SHOWN = 3


def set_off_by(trigger: Trigger) -> str:
    if isinstance(trigger, OnMessage):
        return ", ".join(trigger.senders)
    return "its schedule" if isinstance(trigger, Schedule) else "a token made with --trigger"


def sentences(trigger: Trigger) -> Iterator[str]:
    """The trigger in sentences. They name no date, so they are the same on every replica, at any time."""
    if isinstance(trigger, Schedule):
        yield f"{trigger.cron.words}."
    elif isinstance(trigger, Webhook):
        keyed = f", unless {named(trigger.key)} gives an open run's key" if trigger.key else ""
        yield f"For each POST to /v1/triggers/{trigger.name}{keyed}."
    elif isinstance(trigger, OnMessage):
        when = f", if {named(trigger.when)} says so" if trigger.when else ""
        yield f"For each new message in {trigger.channel}{when}."
    yield f"It starts {trigger.agent.name} in {trigger.channel}, at most {trigger.at_once:,} at once."
    yield f"Its owners are {', '.join(trigger.owners)}."


def next_times(cron: Cron) -> list[str]:
    """In its own zone, each with its offset from UTC."""
    times, at = list[str](), clock.now()
    while len(times) < TIMES_SHOWN and (at := cron.after(at)) < math.inf:
        times.append(datetime.fromtimestamp(at, ZoneInfo(cron.timezone)).isoformat(" ", "minutes"))
    return times
