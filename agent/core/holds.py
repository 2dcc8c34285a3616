"""Holds: waits that keep a call from going on for as long as something outside its run is in the way.

A hold has a reason in words. Nobody decides it, and it takes no vote away. Once it has ended, its call goes through
every check again, as if it had just become ready.

A hold ends at its `until`, or when a driver looks again and finds nothing in the way. A driver looks whenever it takes
the run, and a held run is queued every `every` seconds. A look that finds the same hold stores no event. So a hold of
any length is two events, and sends nothing to Slack in between.
"""

from typing import NamedTuple

from . import events as ev
from . import next_steps
from .state import Call, Run, Wait


class Hold(NamedTuple):
    """What keeps a call from going on.

    Attributes:
        reason: Why, in whole sentences for people. A hold with other words is a new hold, and is stored and shown
            afresh, so leave out whatever changes from one look to the next, such as a count or the time.
        until: When the reason ends, if that is known. People are shown it. It too must not move with each look.
        every: The seconds between looks at whether the reason has ended sooner. With None, it lasts to `until`.
        rests_on: The key of a hash in the store. The run is listed under it, so that a change to it wakes the run.
    """

    reason: str
    until: float | None = None
    every: float | None = 60
    rests_on: str = ""


def changed_to(run: Run, call: Call, hold: Hold | None) -> list[ev.Event]:
    """The events that leave `call` under `hold`, or under no hold for None. There are none if that is so already."""
    events: list[ev.Event] = []
    if (wait := run.wait_on(run.calls[call.id])) and wait.kind == "hold":
        if hold == Hold(wait.prompt, wait.until, wait.every, wait.rests_on):
            return []
        events.append(ev.WaitClosed(wait=wait.id, outcome="answered"))
    if hold:
        terms = {"prompt": hold.reason, "until": hold.until, "every": hold.every, "rests_on": hold.rests_on}
        events.append(ev.WaitOpened.model_validate({"wait": run.next_wait, "call": call.id, "kind": "hold", **terms}))
    return events


def never_entered(run: Run, call: Call, hold: Hold) -> list[ev.Event]:
    """The events that take back the start of the tool `call`, which was not entered, and leave it under `hold`.

    There are none if the call no longer counts as running in `run`: it is then in doubt, or has ended.
    """
    if (started := run.calls.get(call.id)) is None or started.phase != "running":
        return []
    if started.early:
        # Only a call that counts as started can take the result that has come from outside meanwhile.
        return [ev.CallLost(call=call.id, error="Its result came before the tool was entered.")]
    return [ev.CallNotEntered(call=call.id), *changed_to(run, call, hold)]


def watched(run: Run) -> list[Wait]:
    """The open holds of `run` that a driver should look at again. In a paused run, those are only its clean-ups'."""
    return [wait for wait in run.open_waits if wait.every and next_steps.live(run, run.calls[wait.call])]


def next_look(wait: Wait, after: float) -> float:
    """The first moment later than `after` at which `wait`, one of the `watched` holds, is to be looked at."""
    assert wait.every is not None
    return wait.opened + (max(after - wait.opened, 0) // wait.every + 1) * wait.every
