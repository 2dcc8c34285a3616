"""Finding whom an operator means, when their account may be closed and Slack may be down."""

from collections.abc import Iterator

from ....agent.core.errors import Refused, Transient
from ....agent.core.people import Person, is_group, is_id, is_service
from ....agent.core.state import Run
from ....store.absences import Absences
from ....store.callers.tokens import Tokens
from ....store.runs import Store
from ...setup.errors import SetupError
from ...setup.find_person import directory, identify, person_named
from ...setup.settings import Settings


async def person_meant(settings: Settings, store: Store, text: str) -> str:
    """A user id or a service, as the store names them.

    Slack does not find a closed account by its address, so the address is then looked for among the people in the
    store.
    """
    if is_service(given := text.strip().lower()):
        named = await identify(settings, given)
        # A token's name is in lower case, and a bot's id in upper case.
        bot = f"service:{named.name.upper()}"
        return bot if await store.runs_of(bot, 1) else named.id
    if is_group(entry := person_named(text)):
        raise Refused(f"{entry} is a group, so nothing was changed. Give one person's user id or e-mail address.")
    if is_id(entry):
        return entry
    found, trouble = set[str](), "" if settings.slack_bot_token else " SLACK_BOT_TOKEN is not set."
    try:
        if settings.slack_bot_token:
            async with directory(settings) as workspace:
                if profile := await workspace.profile(entry):
                    return profile.person.id
                profiles = [await workspace.profile(person) for person in await _holders(store)]
                found = {each.person.id for each in profiles if each and _has(each.person, entry)}
    except (SetupError, Transient) as error:
        trouble = f" {error}"
    found |= {person.id async for run in store.all_runs() for person in _people_in(run) if _has(person, entry)}
    if len(found) != 1:
        who = f"is that of {' and '.join(sorted(found))}" if found else "fits nobody who can be found"
        raise Refused(f"{entry} {who}, so nothing was changed.{trouble} Give their user id.")
    return found.pop()


def _has(person: Person, address: str) -> bool:
    return (person.email or "").lower() == address


def _people_in(run: Run) -> Iterator[Person]:
    yield run.requester
    yield from (given.by for given in run.standing)
    yield from (voter for wait in run.waits.values() for voter in wait.voters)


async def _holders(store: Store) -> set[str]:
    """Those with a token or a delegation, which are stored by id alone."""
    away = await Absences(store).everyone()
    holders = {token.person for token in await Tokens(store).all() if token.state == "active"}
    holders |= {each for absent, absence in away.items() if absence.delegate for each in (absent, absence.delegate)}
    return {holder for holder in holders if holder}
