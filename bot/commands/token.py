"""`signoff token create`, `list` and `revoke`."""

from collections.abc import Sequence

from ...agent.core import clock
from ...agent.core.errors import Refused
from ...agent.core.people import channel_name, service
from ...store.callers.tokens import Token, Tokens
from ...store.oversight import inventory
from ..setup.find_person import identify
from ..setup.terminal import remark, say, say_json, say_table, timestamp
from .common import operator, session
from .durations import duration


def _name(typed: str) -> str:
    return typed.strip().lower().removeprefix("service:")


async def create(
    name: str,
    person: str | None,
    channel: str | None,
    only: Sequence[str],
    expires: str | None,
    auditor: bool,
    trigger: str | None,
    by: str | None,
    demo: bool,
) -> None:
    patterns = [pattern for given in only for pattern in given.replace(",", " ").split()]
    # An empty value is usually a variable that was not set. Ignoring it would make a wider token than was meant.
    if only and not patterns:
        raise Refused("--only is empty. Give a tool's name, or a pattern such as 'git_*'.")
    if person is not None and not person.strip():
        raise Refused("--for is empty. Give a user id or an e-mail address.")
    if channel is not None and not channel.strip(" #"):
        raise Refused("--channel is empty. Give a channel's name in quotes, as in '#deploys', or its id.")
    if auditor and (only or channel):
        raise Refused("An auditor's token makes no calls, so it takes no --only or --channel. No token was made.")
    if trigger is not None and not (trigger := _name(trigger)):
        raise Refused("--trigger is empty. Give the name of a Webhook.")
    if trigger and (auditor or only or channel or person):
        raise Refused("A trigger's token takes no --for, --only, --channel or --auditor. No token was made.")
    lifetime = None if expires is None else duration(expires, "--expires")
    async with session(demo) as (settings, store):
        served = await inventory.read(store.connection)
        triggers = {entry.name: entry.source for entry in (served.entries if served else ()) if entry.kind == "trigger"}
        if _name(name) in triggers and not (auditor or trigger):
            instead = "Choose another name or, to fire it, add --trigger"
            raise Refused(f"A trigger is named {_name(name)}, so no token was made. {instead} {_name(name)}.")
        secret = await Tokens(store).create(
            _name(name),
            operator(by),
            purpose="trigger" if trigger else "audit" if auditor else "calls",
            trigger=trigger,
            person=None if person is None else (await identify(settings, person)).id,
            channel=channel and channel_name(channel),
            only=patterns,
            expires=lifetime and clock.now() + lifetime,
        )
    say(secret)
    remark("Keep this token now. Only its hash is stored, so it cannot be shown again.")
    if trigger and served and triggers.get(trigger) != "Webhook":
        remark(f"No replica serves a Webhook named {trigger}, so this token does nothing until one does.")


def _listed(token: Token) -> dict[str, object]:
    return {
        "name": token.name,
        "state": token.state,
        "requester": token.person or (service(token.name).id if token.purpose == "calls" else None),
        "channel": token.channel,
        "only": token.only,
        "created": timestamp(token.created),
        "expires": token.expires and timestamp(token.expires),
        "purpose": token.purpose,
        "trigger": token.trigger,
    }


async def list_tokens(as_json: bool, demo: bool) -> None:
    async with session(demo) as (_, store):
        rows = [
            _listed(token) | ({} if as_json else {"only": ",".join(token.only)}) for token in await Tokens(store).all()
        ]
    if as_json:
        say_json(rows, indent=2)
    elif rows:
        say_table([[name.upper() for name in rows[0]], *([str(cell or "-") for cell in row.values()] for row in rows)])
    else:
        remark("There are no tokens. `signoff token create NAME` makes one.")


async def revoke(name: str, by: str | None, demo: bool) -> None:
    async with session(demo) as (_, store):
        changed = await Tokens(store).revoke(_name(name), operator(by))
    say(f"Revoked the token {_name(name)}." if changed else f"The token {_name(name)} was revoked already.")
    remark("Its open calls go on. `signoff runs --status waiting` lists them, and `signoff cancel` ends one.")
