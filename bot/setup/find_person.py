"""People as an operator or a script names them, outside a running bot."""

import contextlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from ...agent.core.errors import DefinitionError, Refused
from ...agent.core.people import Person, is_group, is_id, is_operator, is_service, service, tidy
from ...cards.kit.text import is_user
from .settings import Settings

if TYPE_CHECKING:
    from ...slack_api.directory import SlackDirectory


def person_named(text: str) -> str:
    """A user id, @group or e-mail address, in the spelling that is stored."""
    with contextlib.suppress(DefinitionError):
        (entry,) = tidy([text], "a person")
        if not is_id(entry):
            return entry
        if is_user(entry.upper()):
            return entry.upper()
    raise Refused(f"{text!r} is no user id (U012AB3CD), @group or e-mail address.")


@contextlib.asynccontextmanager
async def directory(settings: Settings) -> AsyncGenerator["SlackDirectory"]:
    # Slack's packages are slow to import, and most commands never need them.
    from ...slack_api.directory import SlackDirectory
    from ...slack_api.web_client import Slack
    from .sign_in import sign_in

    async with contextlib.aclosing(Slack(settings.slack_bot_token or "", settings.slack_api_url)) as slack:
        await sign_in(slack, settings)
        yield SlackDirectory(slack, operators=settings.signoff_ops_channel)


async def identify(settings: Settings, text: str) -> Person:
    """One person or service, with their name and address if Slack can be asked."""
    if is_service(given := text.strip()):
        if not (name := given.partition(":")[2].strip()):
            raise Refused("Give the service a name, as in service:nightly.")
        return service(name)
    entry = person_named(text)
    if is_group(entry):
        raise Refused(f"{entry} is a group. Give one person's user id or e-mail address.")
    if not settings.slack_bot_token:
        if is_id(entry):
            return Person(entry)
        raise Refused(f"Finding {entry} needs SLACK_BOT_TOKEN. Set it, or give their user id.")
    async with directory(settings) as workspace:
        profile = await workspace.profile(entry)
    if profile is None:
        raise Refused(f"Slack knows no person {entry}.")
    return profile.person


async def as_recorded(settings: Settings, text: str) -> str:
    """Someone who asked or acted, as the store names them. An id is not looked up, since records outlive accounts."""
    given = text.strip()
    if is_service(given) or is_operator(given):
        return given
    return entry if is_id(entry := person_named(text)) else (await identify(settings, entry)).id
