"""The demo's made-up workspace, with everyone that the agents file names or has named."""

import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from ...agent.core.people import channel_name, is_group, is_id
from ...agent.define.tools import Callee, members
from ...agent.define.triggers import OnMessage, Trigger
from ...sandbox import Sandbox
from .named import named_in

REQUESTER, ADMIN = "UMAYA", "UZOE"
GENERAL = "CGENERAL"
_CAST = {"finance": ["Ada", "Ben"], "security": ["Cy"], "managers": ["Dan"], "oncall": ["Eve"]}
_EXTRAS = ("Eli", "Fay", "Gus", "Hal", "Ida", "Jun", "Kai", "Lea", "Mo", "Nia", "Oli", "Pia")
MOST_MEMBERS = 50


def furnish(slack: Sandbox) -> None:
    slack.add_channel(GENERAL, "general")
    _add_person(slack, REQUESTER, "Maya")
    for handle, names in _CAST.items():
        slack.add_group(_id("S", handle), handle, [_add_person(slack, f"U{name.upper()}", name) for name in names])
    _add_person(slack, ADMIN, "Zoe")


def add_named(
    slack: Sandbox, served: Sequence[Callee], file: Path, kept: Path, triggers: Sequence[Trigger] = ()
) -> None:
    """Add the people, groups and channels that policies and triggers name, with enough members to reach each quorum.

    Those that the file named at earlier starts come back from `kept`, since waiting cards still name them.
    """
    if kept.exists():
        _restore(slack, kept)
    named = named_in(file, served)
    users = {entry for member in members(served) for entry in member.users or ()}
    for trigger in triggers:
        senders = trigger.senders if isinstance(trigger, OnMessage) else []
        named.add(str(trigger), [*trigger.owners, *senders], 1, trigger.channel)
        users.update(senders)
    for entry in dict.fromkeys(named.people):
        if is_group(entry):
            group = slack.groups.get(_id("S", entry[1:])) or slack.add_group(_id("S", entry[1:]), entry[1:], [])
            needed = min(max(2, named.members_needed(entry)), MOST_MEMBERS)
            for number in range(len(group.members - {REQUESTER}), needed):
                group.members.add(_add_person(slack, _id("U", f"{entry} {number}"), _unused_name(slack)))
            if entry in users:
                group.members.add(REQUESTER)
        elif is_id(entry):
            if entry not in slack.people:
                slack.add_person(entry, entry, f"{entry.lower()}@example.com")
        elif all(person.email != entry for person in slack.people.values()):
            slack.add_person(_id("U", entry), entry.partition("@")[0].replace(".", " ").title(), entry)

    for channel in map(channel_name, named.channels):
        name = channel.removeprefix("#").lower()
        if all(channel != known.id and name != known.name for known in slack.channels.values()):
            slack.add_channel(_id("C", name) if channel.startswith("#") else channel, name)
    _save(slack, kept)


def watched(slack: Sandbox, triggers: Sequence[Trigger]) -> list[str]:
    """The ids of the channels that a trigger listens in."""
    named = {trigger.channel for trigger in triggers if isinstance(trigger, OnMessage)}
    return [channel.id for channel in slack.channels.values() if not named.isdisjoint([channel.id, f"#{channel.name}"])]


def _save(slack: Sandbox, path: Path) -> None:
    saved = {
        "people": [[person.id, person.name, person.email] for person in slack.people.values() if not person.bot],
        "groups": [[group.id, group.handle, sorted(group.members)] for group in slack.groups.values()],
        "channels": [[channel.id, channel.name] for channel in slack.channels.values() if not channel.direct],
    }
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps(saved))
    draft.replace(path)


def _restore(slack: Sandbox, path: Path) -> None:
    saved = json.loads(path.read_text())
    for kind, add in (("people", slack.add_person), ("groups", slack.add_group), ("channels", slack.add_channel)):
        for fields in saved[kind]:
            add(*fields)


def _unused_name(slack: Sandbox) -> str:
    used = {person.email for person in slack.people.values()}
    names = (f"{name}{lap or ''}" for lap in itertools.count() for name in _EXTRAS)
    return next(name for name in names if f"{name.lower()}@example.com" not in used)


def _add_person(slack: Sandbox, id: str, name: str) -> str:
    return slack.add_person(id, f"{name} Example", f"{name.lower()}@example.com").id


def _id(prefix: str, name: str) -> str:
    """An id made from the name. It must be the same at every start, since waiting runs have stored it."""
    return prefix + hashlib.sha256(name.encode()).hexdigest()[:10].upper()
