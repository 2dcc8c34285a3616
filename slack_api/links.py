"""Links to a run's messages."""

from ..store.slack.outbox import Mail, Posted, copies_by_wait
from .web_client import Slack


def link(slack: Slack, posted: Posted | None) -> str | None:
    return posted and slack.permalink(posted.channel, posted.ts, posted.thread)


def card_links(slack: Slack, mail: Mail, person: str) -> dict[int, str]:
    """For each wait, the card that this person can best get to: not one in someone else's DM."""
    links: dict[int, str] = {}
    own_run = mail.run is not None and mail.run.requester == person
    for wait, copies in copies_by_wait(mail).items():
        for name, posted in copies.items():
            destination = name.split(":", 2)[2]
            shared = not posted.channel.startswith("D") or (destination == "thread" and own_run)
            if destination == person or (shared and wait not in links):
                links[wait] = slack.permalink(posted.channel, posted.ts, posted.thread)
    return links
