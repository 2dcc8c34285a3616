"""The Web API methods that look people, groups, channels, threads and files up."""

from typing import Any

from .chat import Chat, flag
from .loopback import Json
from .records import Channel, Person, SlackError
from .workspace import Workspace

_READ_SCOPES = {
    "public_channel": "channels:read",
    "private_channel": "groups:read",
    "im": "im:read",
    "mpim": "mpim:read",
}
_HISTORY_SCOPES = {"public_channel": "channels:history", "private_channel": "groups:history", "im": "im:history"}


def _page(name: str, found: list[Any], arguments: Json) -> Json:
    start = int(arguments.get("cursor") or 0)
    end = start + min(int(arguments.get("limit") or 100), 1000)
    return {name: found[start:end], "response_metadata": {"next_cursor": str(end) if end < len(found) else ""}}


def _kind(channel: Channel) -> str:
    return "im" if channel.direct else "private_channel" if channel.private else "public_channel"


class Directory:
    def __init__(self, workspace: Workspace, chat: Chat) -> None:
        self._workspace, self._chat = workspace, chat

    def identity(self, _: Json) -> Json:
        workspace = self._workspace
        return {
            "url": workspace.url,
            "team": "Sandbox",
            "team_id": workspace.team_id,
            "user": workspace.people[workspace.bot_user_id].handle,
            "user_id": workspace.bot_user_id,
            "bot_id": workspace.bot_id,
            "is_enterprise_install": workspace.org_wide,
        } | (
            {"team_id": workspace.enterprise_id, "enterprise_id": workspace.enterprise_id} if workspace.org_wide else {}
        )

    def teams(self, _: Json) -> Json:
        return {"teams": [{"id": self._workspace.team_id, "name": "Sandbox"}]}

    def _need_team(self, arguments: Json) -> None:
        if self._workspace.org_wide and arguments.get("team_id") != self._workspace.team_id:
            raise SlackError("missing_argument")

    def channel(self, arguments: Json) -> Json:
        channel = self._chat.visible(arguments["channel"])
        self._workspace.need(_READ_SCOPES[_kind(channel)])
        return {"channel": self._wire_channel(channel)}

    def channels(self, arguments: Json) -> Json:
        self._need_team(arguments)
        workspace = self._workspace
        kinds = arguments.get("types", "public_channel").split(",")
        for kind in kinds:
            if kind not in _READ_SCOPES:
                raise SlackError("invalid_types")
            workspace.need(_READ_SCOPES[kind])
        found = [
            channel
            for channel in workspace.channels.values()
            if _kind(channel) in kinds
            and workspace.can_see(workspace.bot_user_id, channel)
            and not (channel.archived and flag(arguments.get("exclude_archived")))
        ]
        return _page("channels", [self._wire_channel(channel) for channel in found], arguments)

    def members(self, arguments: Json) -> Json:
        channel = self._chat.visible(arguments["channel"])
        self._workspace.need(_READ_SCOPES[_kind(channel)])
        return _page("members", sorted(channel.members), arguments)

    def replies(self, arguments: Json) -> Json:
        """A thread, oldest first. Its first message heads every page, whatever times were asked for."""
        workspace, channel = self._workspace, self._chat.visible(arguments["channel"])
        workspace.need(_HISTORY_SCOPES[_kind(channel)])
        if workspace.bot_user_id not in channel.members:
            raise SlackError("not_in_channel")
        if not (first := workspace.find(channel.id, arguments["ts"])):
            raise SlackError("thread_not_found")
        oldest, latest = float(arguments.get("oldest") or 0), float(arguments.get("latest") or "inf")
        ends = (oldest, latest) if flag(arguments.get("inclusive")) else ()
        found = [
            m for m in workspace.messages(channel.id, first.ts) if oldest < float(m.ts) < latest or float(m.ts) in ends
        ]
        page = _page("messages", found, arguments)
        messages = [workspace.wire_message(message) for message in (first, *page["messages"])]
        return page | {"messages": messages, "has_more": bool(page["response_metadata"]["next_cursor"])}

    def file(self, arguments: Json) -> Json:
        if arguments["file"] not in self._workspace.files:
            raise SlackError("file_not_found")
        return {"file": self._workspace.files[arguments["file"]].wire()}

    def _wire_channel(self, channel: Channel) -> Json:
        workspace = self._workspace
        common = {"id": channel.id, "is_im": channel.direct, "is_archived": channel.archived}
        if channel.direct:
            return {**common, "user": min(channel.members - {workspace.bot_user_id}, default=None)}
        shared = any(workspace.people[id].external for id in channel.members)
        return {
            **common,
            "name": channel.name,
            "is_channel": True,
            "is_mpim": False,
            "is_private": channel.private,
            "is_member": workspace.bot_user_id in channel.members,
            "is_shared": shared,
            "is_ext_shared": shared,
        }

    def user(self, arguments: Json) -> Json:
        if arguments["user"] not in self._workspace.people:
            raise SlackError("user_not_found")
        return {"user": self._wire_person(self._workspace.people[arguments["user"]])}

    def user_by_email(self, arguments: Json) -> Json:
        for person in self._workspace.people.values():
            local = not (person.external or person.deleted)
            if local and person.email and person.email.lower() == arguments["email"].lower():
                return {"user": self._wire_person(person)}
        raise SlackError("users_not_found")

    def _wire_person(self, person: Person) -> Json:
        profile = {"real_name": person.name, "display_name": person.name}
        in_grid = self._workspace.org_wide and not person.external
        if person.bot:
            profile["bot_id"] = self._workspace.bot_id_of(person.id)
        if person.email and "users:read.email" in self._workspace.scopes:
            profile["email"] = person.email
        return {
            "id": person.id,
            "team_id": self._workspace.team_of(person.id),
            **({"enterprise_user": {"enterprise_id": self._workspace.enterprise_id}} if in_grid else {}),
            "name": person.handle,
            "real_name": person.name,
            "deleted": person.deleted,
            "tz": person.timezone,
            "is_bot": person.bot,
            "is_restricted": person.guest,
            "is_ultra_restricted": False,
            "profile": profile,
        }

    def groups(self, arguments: Json) -> Json:
        self._need_team(arguments)
        return {
            "usergroups": [
                {"id": group.id, "handle": group.handle, "name": group.handle, "date_delete": 0}
                | ({"users": sorted(group.members)} if flag(arguments.get("include_users")) else {})
                for group in self._workspace.groups.values()
            ]
        }

    def group_members(self, arguments: Json) -> Json:
        self._need_team(arguments)
        if arguments["usergroup"] not in self._workspace.groups:
            raise SlackError("no_such_subteam")
        return {"users": sorted(self._workspace.groups[arguments["usergroup"]].members)}
