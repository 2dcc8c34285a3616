"""Tells the requester and the operators, once each, of a lasting refusal that nothing else has got round."""

from ...agent.core.people import is_service
from ...agent.core.state import Run
from ...agent.core.views import MaskedRun
from ...cards.kit.blocks import Message
from ...cards.run import notices
from ...slack_api.links import link
from . import owners
from .visit import Visit


async def report(visit: Visit, run: Run) -> None:
    shown, url = MaskedRun(run), link(visit.backend.slack, visit.mail.status)
    for code, file in list(visit.refusals.items()):
        name, told = shown.mask(file), f"refused:{code}:{shown.mask(file)}"
        if told not in visit.mail.memos:
            await _tell_requester(visit, run, notices.refused(shown, code, name, await owners.mentions(visit, run)))
            await visit.mail.memo(told, "requester")
        if visit.mail.memos[told] == "requester":
            await visit.tell_operators(notices.refused_for_operators(shown, code, url))
            await visit.mail.memo(told, "all")


async def _tell_requester(visit: Visit, run: Run, message: Message) -> None:
    """In the first place that Slack allows."""
    places: list[tuple[str, str | None]] = [visit.mail.status.place] if visit.mail.status else []
    for place in places + ([] if is_service(run.requester) else [(run.requester.id, None)]):
        if await visit.offer(*place, message) is None:
            break
    if run.owners:
        await owners.copy_to_absent(visit, run, message, "called:refused")
        await visit.mail.memo("called:refused", None)
