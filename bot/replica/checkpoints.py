"""The daily checkpoint of the audit trail. It is posted so that a copy exists where no writer to Redis can reach."""

import logging

from ...agent.core import clock
from ...cards.kit.blocks import context, notice, preformatted, rich
from ...slack_api.backend import Backend
from ...slack_api.web_client import SlackFailure
from ...store.audit.seals import Seals

log = logging.getLogger("signoff")


async def post_checkpoint(backend: Backend, channel: str | None) -> None:
    """Does nothing unless one is due. It is logged as well, and only logged if there is no operators' channel."""
    seals, now = Seals(backend.store.connection), clock.now()
    if not (checkpoint := await seals.claim_checkpoint(now)):
        return
    log.info("The audit trail's checkpoint is %s", checkpoint)
    message = notice(
        "🔏 Today's checkpoint of the audit trail. There is nothing to do.",
        context("On any later day, this shows whether a record from before now has been changed:"),
        rich(preformatted(f"signoff audit --verify --checkpoint {checkpoint}")),
    )
    try:
        if channel:
            await backend.slack.post(channel, message)
    except SlackFailure as failure:
        log.warning("The checkpoint could not be posted in %s: %s", channel, failure)
        if not failure.lasting:
            return
    await seals.checkpoint_posted(now)
