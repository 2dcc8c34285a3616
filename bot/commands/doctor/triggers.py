"""The checks of `signoff doctor` on triggers. Their channels and people are checked with all the others."""

from collections.abc import Iterator, Sequence

from ....agent.define.triggers import OnMessage, Schedule, Trigger, Webhook
from ....store.callers.tokens import Tokens
from ....store.runs import Store
from ...setup.errors import SetupError
from ...setup.manifest import MESSAGE_EVENTS
from ...setup.trigger_words import next_times, sentences
from ...triggers.names import require_own_names
from .findings import Finding, failure, ok, warning


def describe_triggers(triggers: Sequence[Trigger]) -> Iterator[Finding]:
    for trigger in triggers:
        coming = [f"Next: {', '.join(next_times(trigger.cron))}."] if isinstance(trigger, Schedule) else []
        yield ok(f"{trigger.name}: {' '.join([*sentences(trigger), *coming])}")
    if listeners := [trigger.name for trigger in triggers if isinstance(trigger, OnMessage)]:
        events = " and ".join(MESSAGE_EVENTS)
        yield warning(
            f"The bot events {events} bring the messages for {', '.join(listeners)}. They cannot be checked.",
            "Look under Event Subscriptions. `signoff init --messages` writes a manifest that has them.",
        )


async def check_tokens(store: Store, triggers: Sequence[Trigger]) -> list[Finding]:
    try:
        await require_own_names(store, [trigger.name for trigger in triggers])
    except SetupError as error:
        return [failure(str(error))]
    webhooks = [trigger.name for trigger in triggers if isinstance(trigger, Webhook)]
    fired = {token.trigger for token in (await Tokens(store).all() if webhooks else ()) if token.state == "active"}
    return [
        warning(f"No token can fire {name}.", f"`signoff token create NAME --trigger {name}` makes one.")
        for name in webhooks
        if name not in fired
    ]
