"""Links to a run's messages."""

from ..store.outbox import Mail, Posted
from .slack import Slack


def link(slack: Slack, posted: Posted | None) -> str | None:
    return posted and slack.permalink(posted.channel, posted.ts, posted.thread)


def card_links(slack: Slack, mail: Mail, person: str) -> dict[int, str]:
    """For each wait, the card that this person can best get to: not one in someone else's DM."""
    links: dict[int, str] = {}
    for name, posted in mail.posted.items():
        kind, wait, destination = [*name.split(":", 2), "", ""][:3]
        shared = not posted.channel.startswith("D") or (
            destination == "thread" and mail.run and mail.run.requester == person
        )
        if kind == "card" and (destination == person or (shared and int(wait) not in links)):
            links[int(wait)] = slack.permalink(posted.channel, posted.ts, posted.thread)
    return links
