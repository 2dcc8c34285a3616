"""The Slack app's manifest. manifest.yml is this, written out."""

import json
from typing import Any
from urllib.parse import quote

import yaml

SCOPES = {
    "app_mentions:read": "start runs from mentions",
    "channels:history": "read a public thread for an agent with thread_history",
    "channels:read": "tell who can see a channel",
    "chat:write": "post and update messages",
    "commands": "take the slash command",
    "files:read": "read the files attached to a request",
    "files:write": "send the files of ctx.tell",
    "groups:history": "read a private thread for an agent with thread_history",
    "groups:read": "tell who can see a channel",
    "im:history": "start runs from DMs",
    "usergroups:read": "know who is in a user group",
    "users:read": "tell full members from guests",
    "users:read.email": "find reviewers by e-mail address",
}
# Only an agent with `thread_history`, or an `OnMessage`, needs these. An app that was made for release 0.1 lacks them.
OPTIONAL = ("channels:history", "groups:history")
# Only an `OnMessage` needs these, each with its scope. With them, Slack sends every message of the bot's channels.
MESSAGE_EVENTS = {"message.channels": "channels:history", "message.groups": "groups:history"}


def manifest(command: str = "/signoff", url: str | None = None, *, messages: bool = False) -> dict[str, Any]:
    """For Socket Mode or, given the bot's public address, for signed HTTP. `messages` adds what `OnMessage` needs."""
    subscribed = ["app_home_opened", "app_mention", "message.im", *(MESSAGE_EVENTS if messages else ())]
    events = f"{url}/slack/events"
    requests = {"request_url": events} if url else {}
    return {
        "display_information": {
            "name": "Signoff",
            "description": "Runs AI agents, and stops them for approval before they do anything risky.",
            "background_color": "#1f4d3a",
        },
        "features": {
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": "Signoff", "always_online": True},
            "slash_commands": [
                {
                    "command": command,
                    "description": "Ask an agent to do something",
                    "usage_hint": "refund order A-1001 | status | away until Monday | back | help",
                    "should_escape": True,
                    **({"url": events} if url else {}),
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": subscribed, **requests},
            "interactivity": {"is_enabled": True, **requests},
            "socket_mode_enabled": not url,
        },
    }


def manifest_file(command: str = "/signoff", url: str | None = None, *, messages: bool = False) -> str:
    heading = "# Paste this at https://api.slack.com/apps, under Create New App > From a manifest.\n"
    return heading + yaml.safe_dump(manifest(command, url, messages=messages), sort_keys=False, width=120)


def creation_link(command: str, url: str | None, *, messages: bool = False) -> str:
    compact = json.dumps(manifest(command, url, messages=messages), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"
