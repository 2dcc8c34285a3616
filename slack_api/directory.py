"""Who is who in the workspace: people, user groups and channels, each cached for a short, stated time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from async_lru import alru_cache

from ..agent.core import clock
from ..agent.core.errors import Refused, Transient
from ..agent.core.people import OPERATORS, Person, is_group, is_id, is_service
from ..store.absences import Absences
from .web_client import Json, Slack, SlackFailure

GROUP_SECONDS = 10
PERSON_SECONDS = 60
CHANNEL_SECONDS = 300
MEMBERS_SECONDS = 30
MOST_PAGES = 10
MOST_CACHED = 5_000
# With more people than this, profiles are not fetched to leave out guests and former staff. A click is still checked.
MOST_VETTED = 25
# Past this many in one message or thread, people and channels are given only by their ids.
MOST_LABELLED = 30
_ABSENT = ("user_not_found", "users_not_found", "channel_not_found", "no_such_subteam")
_WORKSPACES = "auth.teams.list"
_QUESTIONS = {
    "auth": "which workspaces the app is in",
    "users": "who someone is",
    "usergroups": "who is in a group",
    "conversations": "who can see a channel",
}


@dataclass(frozen=True)
class Profile:
    person: Person
    active: bool
    # Not a guest, a bot or someone from another organisation.
    full: bool
    bot: bool = False
    timezone: str | None = None


@dataclass(frozen=True)
class Group:
    id: str
    members: frozenset[str]


class SlackDirectory:
    def __init__(self, slack: Slack, absences: Absences | None = None, operators: str | None = None) -> None:
        """`operators` is the operators' channel, whose full members make up the entry `OPERATORS`."""
        self._slack, self._absences, self._operators = slack, absences, operators
        # Callers at the same moment share one request, and a failure is not kept.
        self._cached = alru_cache(MOST_CACHED)(self._dated)

    async def _ask(self, seconds: float, method: str, **arguments: Any) -> Json | None:
        """Slack's answer, at most `seconds` old by Signoff's clock, or None if there is no such thing."""
        answered, answer = await self._cached(method, **arguments)
        if answered + seconds < clock.now():
            self._cached.cache_invalidate(method, **arguments)
            _, answer = await self._cached(method, **arguments)
        return answer

    async def _dated(self, method: str, **arguments: Any) -> tuple[float, Json | None]:
        answer = await self._fetch(method, arguments)
        return clock.now(), answer

    async def _fetch(self, method: str, arguments: Json) -> Json | None:
        try:
            if method == _WORKSPACES:
                return {"teams": await self._slack.workspaces()}
            return await self._slack.call(method, **arguments)
        except SlackFailure as failure:
            if failure.among("user_not_visible"):
                return {"user": {"id": arguments["user"], "is_stranger": True}} if "user" in arguments else None
            # Both count as absent: a group DM, which our scopes cannot look at, and user groups on a free plan.
            unseen = method.startswith("conversations.") and failure.among("missing_scope")
            if unseen or failure.among(*_ABSENT, "plan_upgrade_required"):
                return None
            what = _QUESTIONS[method.partition(".")[0]]
            raise Transient(f"Slack could not say {what} ({failure.code}).", failure.retry_after) from None

    async def profile(self, entry: str) -> Profile | None:
        """For a user id or an e-mail address. A service has none."""
        if is_service(entry):
            return None
        method, argument = ("users.info", "user") if is_id(entry) else ("users.lookupByEmail", "email")
        answer = await self._ask(PERSON_SECONDS, method, **{argument: str(entry)})
        if answer is None:
            return None
        user, us = answer["user"], self._slack.identity
        profile: Json = user.get("profile") or {}
        grid: Json = user.get("enterprise_user") or {}
        ours = user.get("team_id", us.get("team_id")) == us.get("team_id")
        ours = ours or (bool(us.get("enterprise_id")) and grid.get("enterprise_id") == us["enterprise_id"])
        active = not (user.get("deleted") or user.get("is_bot"))
        outside = any(user.get(flag) for flag in ("is_restricted", "is_ultra_restricted", "is_stranger"))
        name = user.get("real_name") or profile.get("real_name") or user.get("name") or ""
        person = Person(user["id"], name, profile.get("email"))
        return Profile(person, active, active and ours and not outside, bool(user.get("is_bot")), user.get("tz"))

    async def person(self, user: str) -> Person:
        profile = await self.profile(user)
        return profile.person if profile else Person(user)

    async def timezone(self, user: str) -> str | None:
        """As an IANA name."""
        profile = await self.profile(user)
        return profile.timezone if profile else None

    async def labels(self, ids: Sequence[str]) -> dict[str, str]:
        """How people, user groups and public channels are written, such as @Ada or #ops, where Slack says."""
        found = await asyncio.gather(*map(self._label, ids[:MOST_LABELLED]))
        return {id: label for id, label in zip(ids, found, strict=False) if label}

    async def _label(self, id: str) -> str | None:
        with contextlib.suppress(Transient):
            if id.startswith("S"):
                return next((handle for handle, group in (await self.groups()).items() if group.id == id), None)
            if id.startswith(("U", "W")):
                return f"@{name}" if (name := (await self.person(id)).name) != id else None
            # Anyone can type a private channel's id, which must not reveal its name.
            if not await self.is_private(id):
                answer = await self._ask(CHANNEL_SECONDS, "conversations.info", channel=id)
                return f"#{answer['channel']['name']}" if answer else None
        return None

    async def groups(self) -> dict[str, Group]:
        """Every user group, by its @handle. One request fetches a workspace's, as Slack allows few such requests."""
        groups, ambiguous = dict[str, Group](), set[str]()
        for team in await self._workspaces():
            answer = await self._ask(GROUP_SECONDS, "usergroups.list", include_users=True, **team) or {}
            for group in answer.get("usergroups") or ():
                listing, handle = group, f"@{group['handle'].lower()}"
                if "users" not in group and group.get("user_count") != 0:
                    which = {"usergroup": group["id"], **team}
                    listing = await self._ask(GROUP_SECONDS, "usergroups.users.list", **which) or {}
                found = groups.setdefault(handle, Group(group["id"], frozenset(listing.get("users") or ())))
                ambiguous.update([handle] if found.id != group["id"] else [])
        # A handle that two workspaces share is dropped. Otherwise anyone who can make a group in one could join the
        # reviewers of the other.
        return {handle: group for handle, group in groups.items() if handle not in ambiguous}

    async def _workspaces(self) -> list[Json]:
        answer = await self._ask(CHANNEL_SECONDS, _WORKSPACES)
        return answer["teams"] if answer else []

    async def _groups_among(self, entries: Sequence[str] | None) -> dict[str, frozenset[str]]:
        """The members of at least the groups that these entries name. None stands for every group."""
        found: dict[str, frozenset[str]] = {}
        if entries is None or any(is_group(entry) and entry != OPERATORS for entry in entries):
            found = {handle: group.members for handle, group in (await self.groups()).items()}
        if self._operators and (entries is None or OPERATORS in entries):
            found[OPERATORS] = await self.members(self._operators)
        return found

    async def entries(self, person: str, among: Sequence[str] | None = None) -> list[str]:
        """The person's id, address and @groups. Groups are not fetched if `among` is given and names none."""
        profile = await self.profile(person)
        if profile is None or not profile.full:
            return [person]
        groups = await self._groups_among(among)
        address = [profile.person.email.lower()] if profile.person.email else []
        return [person, *address, *(handle for handle, members in groups.items() if person in members)]

    async def includes(self, people: Sequence[str] | None, person: str) -> bool:
        if is_service(person):
            # A bot is listed by its own id. Where there is no list, a service counts, since it was checked when its run
            # began.
            return people is None or person in people or person.partition(":")[2] in people
        if people is None:
            return bool((profile := await self.profile(person)) and profile.full)
        if person in people or all(map(is_id, people)):
            return person in people
        return not set(people).isdisjoint(await self.entries(person, people))

    async def is_closed(self, person: str, *, fresh: bool = False) -> bool:
        if is_service(person) or not person:
            return False
        answer = await self._ask(GROUP_SECONDS if fresh else PERSON_SECONDS, "users.info", user=str(person))
        return bool(answer and answer["user"].get("deleted"))

    async def unknown_groups(self, people: Sequence[str]) -> list[str]:
        known = await self._groups_among(people)
        return [entry for entry in people if is_group(entry) and entry not in known]

    async def expand(self, people: Sequence[str]) -> set[str]:
        groups = await self._groups_among(people)
        members = {member for entry in people for member in groups.get(entry, ())}
        named = [entry for entry in people if not (is_group(entry) or is_service(entry))]
        if len(members) + len(named) > MOST_VETTED:
            everyone, vetted = members | set(filter(is_id, named)), [entry for entry in named if not is_id(entry)]
        else:
            everyone, vetted = set[str](), [*named, *members]
        for entry, profile in zip(vetted, await asyncio.gather(*map(self.profile, vetted)), strict=True):
            if profile and (profile.full or (profile.active and is_id(entry) and entry in named)):
                everyone.add(profile.person.id)
        return everyone

    async def everyone(self, named: Sequence[str]) -> list[str]:
        """As `expand`, for entries that someone has just typed. Raises `Refused` for one that Slack does not know."""
        for entry in named:
            if not (entry in await self.groups() if is_group(entry) else await self.profile(entry)):
                raise Refused(f"Slack knows no {'user group' if is_group(entry) else 'person'} {entry}.")
        return sorted(await self.expand(named))

    async def absences(self, people: Iterable[str]) -> dict[str, str | None]:
        """Those of these people who are away, each with their delegate if both are still active full members."""
        away = await self._absences.of(list(people)) if self._absences else {}
        return {person: await self._delegate(person, absence.delegate) for person, absence in away.items()}

    async def stands_in_for(self, person: str) -> list[str]:
        away = await self._absences.everyone() if self._absences else {}
        named_by = [absent for absent, absence in sorted(away.items()) if absence.delegate == person]
        return [absent for absent in named_by if await self._delegate(absent, person)]

    async def _delegate(self, absent: str, delegate: str | None) -> str | None:
        both_count = delegate and await self.includes(None, absent) and await self.includes(None, delegate)
        return delegate if both_count else None

    async def mentions(self, people: Iterable[str]) -> dict[str, str]:
        """Markup that notifies each group and address."""
        found: dict[str, str] = {}
        for entry in people:
            if is_group(entry) and entry != OPERATORS and (group := (await self.groups()).get(entry)):
                found[entry] = f"<!subteam^{group.id}>"
            elif not (is_id(entry) or is_group(entry)) and (profile := await self.profile(entry)):
                found[entry] = f"<@{profile.person}>"
        return found

    async def is_private(self, channel: str) -> bool:
        answer = (
            None if channel.startswith("D") else await self._ask(CHANNEL_SECONDS, "conversations.info", channel=channel)
        )
        return answer is None or any(answer["channel"].get(flag) for flag in ("is_private", "is_im", "is_mpim"))

    async def members(self, channel: str) -> frozenset[str]:
        """Who is known to be in a channel, and so is notified by a mention there. Takes an id or a #name.

        It is empty for a DM and for a channel that we cannot see, and holds at most about 10,000 people.
        """
        found: set[str] = set()
        id = await self.channel_id(channel)
        if id and not id.startswith("D"):
            async for page in self._pages(MEMBERS_SECONDS, "conversations.members", channel=id):
                found.update(page["members"])
        return frozenset(found)

    async def has_us(self, channel: str) -> bool:
        """Whether the bot is in a channel. Takes an id or a #name."""
        id = await self.channel_id(channel)
        answer = id and await self._ask(CHANNEL_SECONDS, "conversations.info", channel=id)
        return bool(answer and answer["channel"].get("is_member"))

    async def channel_id(self, channel: str) -> str | None:
        """For an id or a #name. None for a name that we cannot find."""
        if not channel.startswith("#"):
            return channel
        # Slack has no search by name.
        kinds = "public_channel,private_channel"
        listing, found = {"types": kinds, "exclude_archived": True}, set[str]()
        for team in await self._workspaces():
            async for page in self._pages(CHANNEL_SECONDS, "conversations.list", **listing, **team):
                if ids := [each["id"] for each in page["channels"] if each["name"] == channel[1:]]:
                    found.update(ids)
                    break
        return found.pop() if len(found) == 1 else None

    async def _pages(self, seconds: float, method: str, **arguments: Any) -> AsyncIterator[Json]:
        cursor = None
        for _ in range(MOST_PAGES):
            if page := await self._ask(seconds, method, limit=999, cursor=cursor, **arguments):
                yield page
            if not (cursor := page and page.get("response_metadata", {}).get("next_cursor")):
                return
