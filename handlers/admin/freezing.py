"""Freeze and thaw. A freeze is stored first, and nothing that fails afterwards may say that it did not count."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Generator, Sequence

from ...agent.core.errors import Refused, Transient
from ...agent.core.oversight.freezes import EVERYTHING, Freeze, fits, is_exactly, name_typed
from ...agent.core.people import as_admin
from ...agent.core.redaction import describe
from ...cards.admin import freezes
from ...cards.admin.freezes import Effect
from ...cards.kit.blocks import Block, Message
from ...slack_api.backend import Backend
from ...store.oversight import emergency

log = logging.getLogger("signoff")
# How long a freeze waits for Slack to give the admin's name. Without it, their id is shown.
NAME_SECONDS = 0.2
# How long the reply to a freeze waits to learn what it covers. The rest of Slack's three seconds is for the reply.
FACT_SECONDS = 1.2
MOST_OFFERED = 3
_WORDS_FOR_EVERYTHING = ("", "all", "everything")


def name_meant(typed: str) -> str:
    """The name of a freeze, without the punctuation that a sentence puts after it."""
    word = typed.strip().rstrip(",:;.!")
    name = name_typed(word) if word else ""
    return EVERYTHING if name in _WORDS_FOR_EVERYTHING else name


async def _name_of(backend: Backend, user: str) -> str:
    with contextlib.suppress(Transient, TimeoutError):
        async with asyncio.timeout(NAME_SECONDS):
            return (await backend.directory.person(user)).name
    return user


@contextlib.contextmanager
def _at_best() -> Generator[None]:
    """Log an error and go on. For reads after a freeze or thaw is stored, which must not make it look failed."""
    try:
        yield
    except Exception as error:
        log.warning("What a freeze or a thaw does could not be found out: %s", describe(error))


async def freeze(backend: Backend, user: str, typed_name: str, reason: str = "") -> Message:
    made = Freeze.made(name_meant(typed_name), as_admin(user), await _name_of(backend, user), reason)
    await backend.store.freezes.freeze(made)
    effect, confirmed = await asyncio.gather(_effect(backend, made), _is_confirmed(backend))
    return freezes.frozen(made, effect, f"{made.name} {made.reason}", confirmed=confirmed)


async def _is_confirmed(backend: Backend) -> bool:
    """Whether Redis's replicas, if it has any, confirm the freeze in time."""
    with _at_best():
        async with asyncio.timeout(FACT_SECONDS):
            return await backend.store.replication.confirm() is None
    return False


async def _effect(backend: Backend, made: Freeze) -> Effect:
    effect = Effect()
    with _at_best():
        async with asyncio.timeout(FACT_SECONDS):
            if (fit := await emergency.fit(backend.store, made.name)).checked:
                effect = Effect(fit.names, await _others(backend, made, fit))
            running = await emergency.running(backend.store, made)
            effect = effect._replace(running=running.calls, unread=running.unread)
    return effect


async def _others(backend: Backend, made: Freeze, fit: emergency.Fit) -> list[str]:
    """Other names that the admin may have meant: near misses, and names in the reason ("freeze refund, deploy")."""
    in_force, words = (await backend.store.freezes.read()).freezes, re.findall(r"[\w-]+", made.reason.lower())
    every = (await emergency.fit(backend.store, EVERYTHING)).names
    # If the name fits, only the reason's first word is tried as a further name, since a sentence may mention any tool.
    if fit.known:
        words = words[1:2] if words[:1] in (["and"], ["or"]) else words[:1]
    named = [name for word in words for name in every if is_exactly(word, name)]
    free = [name for name in [*named, *fit.close] if not any(fits(one.name, name) for one in in_force)]
    return list(dict.fromkeys(free))[:MOST_OFFERED]


def _find(in_force: Sequence[Freeze], *names: str) -> Freeze | None:
    return next((one for name in names for one in in_force if one.name == name), None)


async def named(backend: Backend, typed_name: str) -> Freeze | Message:
    """The freeze that a thaw is for, or else what to say."""
    in_force, name = (await backend.store.freezes.read()).freezes, name_meant(typed_name)
    # The terminal can make a freeze whose name is "all".
    exact = _find(in_force, typed_name.strip().lower(), name)
    # `git-push` and `git_push` freeze the same tool, and both may be stored.
    alike = next((one for one in in_force if is_exactly(name, one.name)), None)
    return exact or alike or freezes.not_frozen(name, in_force)


def _without(backend: Backend, name: str) -> list[Freeze]:
    return [other for other in backend.store.freezes.known.freezes if other.name != name]


async def confirmation(backend: Backend, shown: Freeze) -> Block:
    held = await emergency.held(backend.store, shown)
    return freezes.confirm_thaw(shown, _without(backend, shown.name), held.calls, held.still, held.unread)


async def thaw(backend: Backend, user: str, name: str, made_at: float) -> Message:
    """Lift the freeze that a confirmation showed, and no later one of the same name."""
    stored = backend.store.freezes
    if await stored.thaw(name, as_admin(user), await _name_of(backend, user), made_at=made_at):
        with _at_best():
            await stored.read()
        return freezes.thawed(name, _without(backend, name))
    if later := _find((await stored.read()).freezes, name):
        raise Refused(f"Nothing was thawed, because that has been frozen again since you looked. {later.words}")
    raise Refused("That has been thawed already.")
