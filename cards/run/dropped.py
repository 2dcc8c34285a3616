"""Telling a trigger's owners, and a message's readers, of occasions that started no run."""

from collections.abc import Sequence

from ..kit import text as t
from ..kit.blocks import Message, context, notice, quote

DETAIL_CHARS = 600
_DAILY = "I say this at most once a day."


class ToOwners:
    """In each message, `count` occasions of the kind `noun` are new to the owners, and `at` is the latest's time."""

    def __init__(self, trigger: str, owners: Sequence[str], mentions: t.Mentions) -> None:
        self._heading = f"⚠️ {t.people(owners, mentions)}, the trigger {t.inert(trigger, 64)}"

    def _nothing_for(self, noun: str, count: int, at: float, *, at_least: bool = False) -> str:
        which = f"{'at least ' * at_least}{t.count(count, noun)}"
        latest = "" if at_least else f" ({'the latest ' * (count > 1)}{t.when(at)})"
        return f"{self._heading} started nothing for {which}{latest}"

    def full(self, noun: str, count: int, at: float, open_runs: str) -> Message:
        text = f"{self._nothing_for(noun, count, at)}, because it had as many open runs as its `at_once` allows."
        return notice(text, context(f"Decide or cancel its open runs to make room. Among them: {open_runs}.", _DAILY))

    def refused(self, noun: str, count: int, at: float, why: str) -> Message:
        text = f"{self._nothing_for(noun, count, at)}. The {'latest ' * (count > 1)}cause:"
        return notice(text, *quote(why, DETAIL_CHARS), context(_DAILY))

    def missed(self, noun: str, count: int, at: float, *, at_least: bool) -> Message:
        why = "I was down or cut off, and it was too late by the time that I was back."
        return notice(f"{self._nothing_for(noun, count, at, at_least=at_least)}. {why}")

    def deaf(self, channel: str, since: float, until: float) -> Message:
        return notice(
            f"{self._heading} was not listening from about {t.when(since)} until {t.when(until)}. "
            f"A message in {t.channel(channel)} from that time with no reply of mine has started nothing."
        )

    def outside(self, channel: str) -> Message:
        return notice(
            f"{self._heading} hears nothing, because I am not in {t.channel(channel)}. "
            "Invite me there or, if it has been renamed, correct the trigger.",
            context(_DAILY),
        )


def no_room(trigger: str, at_once: int) -> Message:
    """For the thread of a message."""
    return notice(
        f"I started nothing for this message, because the trigger {t.inert(trigger, 64)} has "
        f"{t.count(at_once, 'open run')}, which is its limit.",
        context("If more come meanwhile, most get no reply. The trigger's owners are told how many."),
    )
