"""`/signoff away until DATE [@person]` and `/signoff back`."""

import asyncio
import re
from datetime import datetime, time, timedelta

from ..agent.core import voting
from ..agent.core.errors import Refused
from ..agent.runtime import acts
from ..cards.kit import text as t
from ..cards.kit.blocks import Message, notice
from ..slack_api.backend import Backend
from ..slack_api.inbox import names_for
from ..store.absences import Absence, Absences
from .shared import dates, typed_text

LONGEST = timedelta(days=366)
PAGE = 100
_AWAY = re.compile(r"[\s*_`]*away\s+until\b(.*)", re.IGNORECASE | re.DOTALL)
# Near misses of `away until DATE`, which get advice. They name no day, or leave open whether that day is included.
_NEARLY = re.compile(
    r"(i[’']?m |i am )?(away|ooo|out of office)"
    r"($| (<@|\d|(until|untill|till?|to|through|thru|for|from|on|today|tomorrow|next|this|\w+day)\b))"
)


async def command(backend: Backend, user: str, wire: str) -> Message | None:
    """The receipt, or None if the words are a request like any other."""
    away = _AWAY.match(wire)
    is_nearly = bool(_NEARLY.match(typed_text.bare(wire)))
    word = "away" if away or is_nearly else typed_text.bare(wire)
    if any(typed_text.bare(name) == word for name in backend.host.served):
        return None
    if away:
        return await _leave(backend, user, away[1])
    if is_nearly:
        example = f"{backend.command} away until Monday"
        return notice(f"You are not marked as away. Give the day on which you are back, as in `{example}`.")
    return await _come_back(backend, user) if word in ("back", "i'm back", "i’m back", "i am back") else None


async def _leave(backend: Backend, user: str, wire: str) -> Message:
    words, delegate = typed_text.without_last_person(wire)
    if re.search("[@<]", words):
        raise Refused("Name one person at the end, and pick them from the list that Slack offers after an @.")
    now = dates.now_in(await backend.directory.timezone(user))
    try:
        day = dates.read(words, now.date(), ahead=True)
    except dates.Unclear as unclear:
        raise Refused(f"You are not marked as away. {unclear}") from None
    if not now.date() < day <= now.date() + LONGEST:
        raise Refused(f"Give the day on which you are back, from tomorrow to a year ahead. I read {dates.spell(day)}.")
    if delegate == user:
        raise Refused("You cannot stand in for yourself. Name someone else, or nobody.")
    if delegate and not all([await backend.directory.includes(None, person) for person in (user, delegate)]):
        raise Refused("To hand decisions over, both of you must be active full members of this workspace.")
    until = datetime.combine(day, time(), now.tzinfo).timestamp()
    await Absences(backend.store).set(user, Absence(until=until, delegate=delegate))
    backend.spawn(_mind_waits(backend, user))
    lines = [f"You are away until *{day:%A} {dates.spell(day)}* begins, and get no reminders meanwhile."]
    if delegate:
        lines.append(await _cover(backend, user, delegate))
    if delegate and await backend.directory.absences([delegate]):
        lines.append(f"{t.user(delegate)} is away too just now, and cannot pass it on.")
    return notice("\n".join([*lines, f"If you return sooner, send `{backend.command} back`."]))


async def _cover(backend: Backend, user: str, delegate: str) -> str:
    """Tell the user how many of their waits the delegate can decide. Only a `delegable` stage allows one."""
    entries, _ = await names_for(backend, user)
    found, total = await backend.store.inbox(entries, 0, PAGE)
    waits = [(run, wait) for run, wait in found if voting.awaits(run, wait, user)]
    covered = sum(voting.may_stand_in(run, wait, delegate, user) for run, wait in waits)
    which = f"the oldest {len(waits)} waiting for you" if total > PAGE else f"the {len(waits)} waiting for you now"
    now = f" That covers *{covered or 'none'}* of {which}." if waits else ""
    rule = f"{t.user(delegate)} can stand in for you only where a policy allows a delegate."
    return f"{rule}{now} Anything else waits for you or its other reviewers."


async def _come_back(backend: Backend, user: str) -> Message:
    absences = Absences(backend.store)
    if not (absence := (await absences.of([user])).get(user)):
        return notice("You were not marked as away.")
    await absences.set(user, None)
    backend.spawn(_mind_waits(backend, user))
    ended = f" {t.user(absence.delegate)} no longer stands in for you." if absence.delegate else ""
    return notice(f"Welcome back.{ended} `{backend.command} status` lists what waits for you.")


async def _mind_waits(backend: Backend, user: str) -> None:
    """Bring what already waits for someone in line with their absence: escalate it, or tell their delegate."""
    entries, _ = await names_for(backend, user)
    run_ids: dict[str, None] = {}
    start, total = 0, 1
    while start < total:
        waits, total = await backend.store.inbox(entries, start, PAGE)
        run_ids |= dict.fromkeys(run.id for run, _ in waits)
        start += PAGE
    for run_id in run_ids:
        # A task each, so that one run's failure is logged and holds up no other.
        await asyncio.wait([backend.spawn(_mind_run(backend, run_id))])


async def _mind_run(backend: Backend, run_id: str) -> None:
    try:
        await acts.mind_absences(await backend.open(run_id))
    finally:
        await backend.outbox.look_again(run_id)
