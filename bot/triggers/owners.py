"""Reaching a trigger's owners."""

from collections.abc import Collection, Sequence

from ...slack_api.directory import SlackDirectory

MOST_DMS = 20


async def out_of_earshot(
    directory: SlackDirectory, owners: Sequence[str], channel: str | None, but: Collection[str] = ()
) -> list[str]:
    """The owners who need a DM, since a mention in a channel notifies only its members."""
    present = await directory.members(channel) if channel else ()
    people = sorted((await directory.expand(owners)).difference(present, but))[:MOST_DMS]
    # A large group has not been searched for guests.
    return [person for person in people if await directory.includes(owners, person)]
