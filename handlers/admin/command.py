"""`/signoff admin` and the words that may follow it."""

import re

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.oversight.freezes import Freeze
from ...cards.admin import overview
from ...cards.kit import text as t
from ...cards.kit.blocks import Message, notice
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json
from ..shared import typed_text
from ..shared.forms import open_modal
from . import freezing, oversight, runs
from .access import is_admin, require_admin

_ON_A_RUN = {"pause": runs.pause, "resume": runs.resume, "cancel": runs.cancel}
_VERBS = ("freeze", "thaw", "reassign", *_ON_A_RUN)
_ID = re.compile(r"([0-9a-f]{16})(?:-([cw])(\d{1,9}))?")
# What begins a reason: the terminal's option, also as a phone writes it, or a dash.
_BEFORE_REASON = re.compile(r"^(?:(?:--|—|–)reason\b=?|[-–—:]+(?=\s))\s*", re.IGNORECASE)


def _first_word(wire: str) -> tuple[str, str]:
    word, rest = [*wire.split(None, 1), "", ""][:2]
    return word, rest


def is_meant(backend: Backend, wire: str) -> bool:
    """Whether the command begins with "admin". If no admins are set, that word begins a request like any other."""
    return bool(backend.host.admins) and typed_text.bare(_first_word(wire)[0]) == "admin"


async def refuse_if_mistyped(backend: Backend, user: str, wire: str) -> None:
    """An admin's freeze or thaw without "admin" must not reach an agent, which might answer as if it had done it."""
    verb = typed_text.bare(_first_word(wire)[0])
    is_served = any(typed_text.bare(name) == verb for name in backend.host.served)
    if verb in ("freeze", "thaw", "unfreeze") and not is_served and await is_admin(backend, user):
        raise Refused(
            f"Nothing was {'frozen' if verb == 'freeze' else 'thawed'}. Send {backend.command} admin {verb} NAME. "
            "If that was a request for an agent, begin it with another word."
        )


async def answer(backend: Backend, body: Json) -> Message | None:
    """For a slash command that `is_meant`. None if a form has opened instead."""
    user, command = body["user_id"], body["command"]
    word, rest = _first_word(_first_word(body["text"])[1])
    verb = typed_text.bare(word).replace("unfreeze", "thaw")
    await require_admin(backend, user, f"admin {verb}" if verb in _VERBS else "admin")
    match verb:
        case "":
            return overview.message(await oversight.gather(backend), command)
        case "help":
            return notice(overview.usage(command))
        case "freeze":
            name, reason = _name_and_reason(rest)
            return await freezing.freeze(backend, user, name, reason)
        case "thaw":
            found = await freezing.named(backend, _name_and_reason(rest)[0])
            if not isinstance(found, Freeze):
                return found
            await open_modal(backend, body["trigger_id"], freezing.confirmation(backend, found))
            return None
        case "reassign":
            return notice(await _reassign(backend, user, *_first_word(rest)))
        case _ if verb in _ON_A_RUN:
            run_id = _id_in(rest, f"Give one run's id after {verb}")[1]
            return notice(await _ON_A_RUN[verb](await backend.open(run_id), user))
        case _:
            return notice(f"⚠️ I do not know {t.inert(word, 40)}, so *nothing was changed*.\n{overview.usage(command)}")


def _name_and_reason(wire: str) -> tuple[str, str]:
    """The name and the reason in the text. Mentions are not looked up, since a freeze must not wait for Slack."""
    text = typed_text.as_typed(wire, {})
    name, reason = ("", text) if _BEFORE_REASON.match(text) else _first_word(text)
    return name, _BEFORE_REASON.sub("", reason)


def _id_in(typed: str, advice: str) -> re.Match[str]:
    if not (found := _ID.fullmatch(typed_text.bare(typed))):
        where = "Manage, beside each of the oldest waits, shows it"
        raise Refused(f"Nothing was changed. {advice}, such as 3f9a1c0b7d2e4a68. {where}.")
    return found


async def _reassign(backend: Backend, user: str, target: str, people: str) -> str:
    run_id, part, number = _id_in(target, "After reassign, give the id of a wait or of its run").groups()
    bound = await backend.open(run_id)
    if part == "w":
        wait = decisions.current(bound.run, int(number))
    else:
        wait = runs.only_wait(bound.run, int(number) if part else None)
    return await runs.reassign(backend, bound, user, [wait], await runs.people_in(backend, people))
