"""`signoff freeze` and `signoff thaw`: the emergency stop. They need the store, and no agents file, Slack or model."""

import contextlib
import os
import shlex
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from ....agent.core.errors import Refused
from ....agent.core.oversight.freezes import EVERYTHING, Freeze, is_exactly, name_typed
from ....store.oversight import emergency, inventory
from ....store.redis.connection import Unavailable
from ....store.runs import Store
from ...setup.errors import SetupError
from ...setup.find_store import demo_folder, open_store, store_named
from ...setup.store_settings import load_store_settings
from ...setup.terminal import counted, remark, say, shortened, timestamp
from ..common import operator, store_meant

MOST_LISTED = 20


class _Place(NamedTuple):
    store: Store
    name: str
    # The store is the demo's, although --demo was not given.
    by_default: bool


@contextlib.asynccontextmanager
async def _opened(demo: bool, done: str) -> AsyncGenerator[_Place]:
    async with contextlib.AsyncExitStack() as stack:
        try:
            settings, folder = await store_meant(demo, load_store_settings)
            store = await stack.enter_async_context(open_store(settings, folder))
        except SetupError as error:
            raise SetupError(f"Nothing was {done}. {error}") from None
        yield _Place(store, store_named(settings, folder), not demo and folder == demo_folder(settings))


def _one_name(typed: Sequence[str], done: str) -> str:
    if len(typed) <= 1:
        return name_typed(typed[0] if typed else None)
    if all(map(os.path.lexists, typed)):
        why = f"Your shell put the names of {len(typed)} files in place of a pattern. Put it in quotes"
    else:
        why = f"Give one name, not {len(typed)}" + (", and a reason after --reason" if done == "frozen" else "")
    raise Refused(f"Nothing was {done}. {why}, or leave the name out for everything.")


def _not_written(error: Unavailable, done: str) -> SetupError:
    outcome = f"Nothing was {done}" if error.certain else f"It may or may not be {done}, so run this again"
    return SetupError(f"{outcome}. Redis cannot be used: {error}")


def thaw_command(freeze: Freeze) -> str:
    """What lifts this freeze."""
    return "signoff thaw" + ("" if freeze.name == EVERYTHING else f" {shlex.quote(freeze.name)}")


async def freeze(names: Sequence[str], reason: str | None, by: str | None, demo: bool) -> None:
    name, who = _one_name(names, "frozen"), operator(by)
    async with _opened(demo, "frozen") as place:
        made = Freeze.made(name, who, who.partition(":")[2], reason)
        try:
            earlier = await place.store.freezes.freeze(made)
        except Unavailable as error:
            raise _not_written(error, "frozen") from None
        say(f"Froze {made.what}, in {place.name}. `{thaw_command(made)}` lifts it.")
        if earlier:
            say(f"This takes the place of an earlier freeze: {earlier.words}")
        doubts: list[str | None] = []
        try:
            running = await emergency.running(place.store, made)
            _say_running(running)
            doubts.append(await _doubt_about_store(place) or await _doubt_about_name(place.store, name, names, running))
        except Unavailable as error:
            doubts.append(f"The freeze is stored, but what it fits could not be read: {error}")
        doubts.append(await _unconfirmed(place.store, "freeze"))
    _conclude(doubts)


def _say_running(running: emergency.Running) -> None:
    if running.calls:
        say(f"Already running, and not stopped: {counted(len(running.calls), 'call')}.")
    elif not running.unread:
        say("No such call is running.")
    for run, call in running.calls[:MOST_LISTED]:
        say(f"  {call.name}  {call.tool}, in {run.agent} for {run.requester.name}")
    if len(running.calls) > MOST_LISTED:
        say(f"  and {len(running.calls) - MOST_LISTED:,} more")
    if running.unread:
        say(f"Not looked at: {counted(running.unread, 'running call')} older than the newest {emergency.MOST_RUNS:,}.")


async def _doubt_about_store(place: _Place) -> str | None:
    served = await inventory.read(place.store.connection)
    check = "If you meant another, set REDIS_URL and SIGNOFF_NAMESPACE as the bot has them, and run this again."
    if served is None:
        return f"No replica of this release has served this store, and an older one does not heed a freeze. {check}"
    if not served.live and place.by_default:
        return f"This is the store of the demo, which is not running. {check}"
    if not served.live:
        remark(f"No replica has served this store since {timestamp(served.until)}. One that starts heeds the freeze.")
    return None


async def _doubt_about_name(store: Store, name: str, typed: Sequence[str], running: emergency.Running) -> str | None:
    fit = await emergency.fit(store, name)
    if name != EVERYTHING and fit.names and not is_exactly(name, fit.names[0]):
        say(f"It fits {shortened(', '.join(fit.names), 500)}.")
    if name == EVERYTHING or not all(is_exactly(name, fitted) for fitted in fit.names):
        say("Clean-ups still run. To stop one, freeze its exact name.")
    is_file = any(map(os.path.lexists, typed))
    if fit.known or running.calls:
        if is_file:
            remark(f"{typed[0]} is also a file here. If your shell made it from a pattern, put the pattern in quotes.")
        return None
    if name in ("all", "everything"):
        hint = " To freeze everything, leave the name out."
    elif is_file:
        hint = " It is a file here: if you typed a pattern, put it in quotes."
    else:
        hint = f" Did you mean {' or '.join(fit.close)}?" if fit.close else " `signoff tools` lists the names."
    return f"{name} fits no tool, workflow or agent that is known, so this freeze may stop nothing.{hint}"


async def _unconfirmed(store: Store, change: str) -> str | None:
    if await store.replication.confirm() is None:
        return None
    return f"Redis's replicas have not confirmed the {change}, so a failover could undo it. After one, run this again."


def _conclude(doubts: Sequence[str | None]) -> None:
    for doubt in filter(None, doubts):
        remark(f"Warning: {doubt}")
    if any(doubts):
        raise SystemExit(1)


async def thaw(names: Sequence[str], by: str | None, demo: bool) -> None:
    name, who = _one_name(names, "thawed"), operator(by)
    async with _opened(demo, "thawed") as place:
        store = place.store
        try:
            before = (await store.freezes.read()).freezes
            # `git-push` and `git_push` freeze the same tool, and both may be stored.
            meant = sorted((each for each in before if is_exactly(name, each.name)), key=lambda each: each.name != name)
            held = await emergency.held(store, meant[0]) if meant else None
        except Unavailable as error:
            raise SetupError(f"Nothing was thawed. Redis cannot be used: {error}") from None
        try:
            lifted = await store.freezes.thaw(meant[0].name, who, who.partition(":")[2]) if meant else None
        except Unavailable as error:
            raise _not_written(error, "thawed") from None
        remaining = [each for each in before if each not in meant[:1]]
        with contextlib.suppress(Unavailable):
            remaining = (await store.freezes.read()).freezes
        if lifted is None or held is None:
            _say_remaining(remaining)
            what = "everything" if name == EVERYTHING else name
            close = emergency.close_to(name, [each.name for each in remaining]) if name != EVERYTHING else []
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise Refused(f"Nothing was thawed: there is no freeze of {what} in {place.name}.{hint}")
        say(f"Thawed {lifted.what}, in {place.name}.")
        _say_held(held)
        _say_remaining(remaining)
        _conclude([await _unconfirmed(store, "thaw")])


def _say_held(held: emergency.Held) -> None:
    at_least = "At least " if held.unread else ""
    if held.calls:
        say(f"{at_least}{counted(held.calls, 'held call')} can go on. Each is checked again before it starts.")
    if held.still:
        say(f"Another freeze, or a pause, still holds {at_least.lower()}{counted(held.still, 'call')}.")
    if held.unread:
        say(f"Not counted: the calls of {counted(held.unread, 'more held run')}.")


def _say_remaining(freezes: Sequence[Freeze]) -> None:
    say("Still frozen:" if freezes else "Nothing is frozen now.")
    for each in freezes:
        say(f"  {timestamp(each.at)}  {each.words} `{thaw_command(each)}` lifts it.")
