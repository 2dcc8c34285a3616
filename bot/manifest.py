"""The Slack app's manifest. manifest.yml is this, written out."""

from typing import Any

SCOPES = {
    "app_mentions:read": "start runs from mentions",
    "channels:read": "tell whether reviewers can see a thread",
    "chat:write": "post and update messages",
    "commands": "take the slash command",
    "files:read": "read text files attached to a request",
    "files:write": "send the files of ctx.tell",
    "groups:read": "tell whether reviewers can see a thread",
    "im:history": "start runs from DMs",
    "usergroups:read": "know who is in a user group",
    "users:read": "tell full members from guests",
    "users:read.email": "find reviewers by e-mail address",
}


def manifest(command: str = "/signoff") -> dict[str, Any]:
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
                    "usage_hint": "refund order A-1001 | status | help",
                    "should_escape": True,
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": ["app_home_opened", "app_mention", "message.im"]},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
        },
    }
