"""The Home tab. cards/inbox/home.py says why a click changes it only in place."""

import asyncio
import contextlib

from ..agent.core.errors import Transient
from ..agent.core.views import MaskedWait
from ..cards.inbox import home, receipts
from ..cards.inbox.home import Page, Slot
from ..slack_api.backend import App, Backend
from ..slack_api.inbox import overview
from ..slack_api.web_client import Json, SlackFailure
from ..store.redis.connection import Unavailable
from .admin import oversight
from .admin.access import is_admin

# After a click, the seconds between updates of its receipt, for as long as the call is still at work.
LOOKS = (0.1, 0.2, 0.4, 0.8, 1.5, 2, 3)


def register(app: App, backend: Backend) -> None:
    async def on_opened(event: Json) -> None:
        if event.get("tab", "home") == "home":
            backend.spawn(publish(backend, event["user"]))

    app.event("app_home_opened")(on_opened)


def is_home(body: Json) -> bool:
    """Whether a click was on the Home tab."""
    return body.get("view", {}).get("type") == "home"


async def publish(backend: Backend, user: str, *, start: int = 0, banner: str = "") -> None:
    """Draw the tab afresh, from `start` in the inbox."""
    try:
        view = await _view(backend, user, start, banner)
    except Unavailable:
        view = home.unavailable(banner)
    await _show(backend, user, view)


async def _view(backend: Backend, user: str, start: int, banner: str) -> Json:
    found = await overview(backend, user, home.HOME_CARDS, start)
    if start and not found.waits and found.next is None:
        return await _view(backend, user, 0, banner)
    mentions = {}
    with contextlib.suppress(Transient):
        named = {name for entry in found.waits for name in entry.waits[0].reviewers}
        mentions = await backend.directory.mentions(named)
    seen = None
    with contextlib.suppress(Transient):
        seen = await oversight.gather(backend) if await is_admin(backend, user) else None
    frozen = backend.store.freezes.known
    return home.home(found, mentions, backend.command, start=start, banner=banner, frozen=frozen, oversight=seen)


async def _show(backend: Backend, user: str, view: Json, replacing: str | None = None) -> str:
    """Gives the new view's hash. With `replacing`, Slack refuses unless the view of that hash is still shown."""
    answer = await backend.slack.call("views.publish", user_id=user, view=view, hash=replacing)
    backend.spawn(backend.outbox.keep_home(user, view))
    return answer["view"]["hash"]


async def clicked(backend: Backend, body: Json) -> None:
    """Say what came of a click, in the place of its card."""
    user, page = body["user"]["id"], Page.of(body["view"])
    if page.rest:
        await _follow(backend, user, page, page.holding(body["actions"][0]["block_id"]))
    else:
        await publish(backend, user, start=page.start)


async def refused(backend: Backend, body: Json, problem: str) -> None:
    """Say why a click did not count, under its card. This needs no store, so it works when that is what failed."""
    user, page = body["user"]["id"], Page.of(body["view"])
    if not page.rest:
        await publish(backend, user, start=page.start, banner=f"⚠️ {problem}")
        return
    slot = page.holding(body["actions"][0]["block_id"])
    with contextlib.suppress(Unavailable):
        await _add_receipts(backend, user, page, slot)
    # A card that can no longer be decided says what became of it instead, as after the second of two taps.
    if slot and page.is_settled(slot):
        backend.spawn(_follow(backend, user, page, slot))
    else:
        page.remark(slot, f"⚠️ {problem}")
        await _show(backend, user, page.view)


async def submitted(backend: Backend, user: str) -> None:
    """Like `clicked`, for a form. Slack does not send the Home tab with a submission, so the stored copy is used."""
    kept = await backend.outbox.home(user)
    if kept and (page := Page.of(kept)).cards:
        await _follow(backend, user, page, None)
    else:
        await publish(backend, user)


async def overseen(backend: Backend, body: Json) -> None:
    """Redraw an admin's tab after they have acted in a form. The form covers the tab, so no tap can go astray."""
    if body.get("view", {}).get("type") == "modal":
        kept = await backend.outbox.home(user := body["user"]["id"])
        await publish(backend, user, start=Page.of(kept).start if kept else 0)


async def _follow(backend: Backend, user: str, page: Page, clicked: Slot | None) -> None:
    """Show the receipts, and keep them true for the few seconds in which most calls end."""
    shown, shown_hash = None, None
    for pause in (*LOOKS, 0):
        moving = await _add_receipts(backend, user, page, clicked)
        page.update(await overview(backend, user, home.HOME_CARDS, page.start), backend.command)
        if page.view != shown:
            try:
                shown, shown_hash = page.view, await _show(backend, user, page.view, shown_hash)
            except SlackFailure as failure:
                # The tab has been drawn again since, so this copy is out of date.
                if failure.among("hash_conflict"):
                    return
                raise
        if not moving:
            return
        await asyncio.sleep(pause)


async def _add_receipts(backend: Backend, user: str, page: Page, clicked: Slot | None) -> bool:
    """Settle the cards that this person has acted on, and say whether there is more to come.

    A card that someone else has decided is left as it was, since a change in its height would move those below it.
    """
    runs = {run.id: run for run in await backend.store.heads(list({slot.run for slot in page.cards}))}
    moving, closed = False, 0
    for slot in page.cards:
        run = runs.get(slot.run)
        waits = [MaskedWait(run, run.waits[number]) for number in slot.waits if number in run.waits] if run else []
        closed += len(slot.waits) - sum(wait.open for wait in waits)
        if clicked is None and (asked := receipts.just_asked(waits, user)):
            page.remark(slot, asked)
        if not (slot == clicked or page.is_settled(slot) or any(receipts.acted_on(wait, user) for wait in waits)):
            continue
        revised = sum(wait.revision for wait in waits) != slot.revisions
        if receipt := receipts.receipt(waits, user, revised=revised) if waits else receipts.GONE:
            if revised and slot != clicked and any(wait.editor == user for wait in waits):
                page.redraw(slot, waits)
            page.settle(slot, receipt)
            moving = moving or any(map(receipts.in_progress, waits))
    page.skip_none(closed)
    return moving
