"""What a person is told when their click, form or message did not count."""

import logging

from ...agent.core.decisions import Settled
from ...agent.core.errors import Invalid, Missing, Refused, Stuck, Transient
from ...agent.core.redaction import redact
from ...cards.kit import text as t
from ...cards.wait.verdict import deciders
from ...slack_api.web_client import SlackFailure
from ...store.redis.connection import Unavailable

log = logging.getLogger("signoff")


def explain(error: Exception, what: str = "click") -> str:
    """Why a person's action did not count, as mrkdwn."""
    match error:
        case Settled(wait=wait) if wait.closed_by:
            how = {"cancelled": "withdrawn", "sent_back": "sent back"}.get(wait.outcome or "", wait.outcome)
            how = "decided" if wait.kind == "doubt" else how
            return f"This was already {how} by {deciders(wait)}."
        case Settled(wait=wait):
            return "This has expired." if wait.outcome == "expired" else "This is no longer waiting for a decision."
        case Refused() | Invalid() | Stuck():
            return t.escape(t.line(redact(str(error)), 500))
        case Unavailable(certain=True):
            return f"Your {what} did not count: I cannot write to my store just now. Nothing is lost. Try again soon."
        case Unavailable():
            return f"Your {what} did not count, as far as I can tell: my store is not answering. Try again soon."
        case Transient():
            return f"Your {what} did not count: {t.escape(str(error))} Try again soon."
        case Missing():
            return f"Your {what} did not count: it needs {t.escape(str(error))}, which I no longer serve."
        case SlackFailure() if "trigger" in error.code:
            return "That took too long for Slack to open the form. Please try again."
        case SlackFailure():
            return f"Your {what} did not count: Slack answered {t.escape(error.code)}. Try again soon."
        case _:
            log.error("A handler failed", exc_info=error, extra={"may_quote_a_run": True})
            return f"Your {what} did not count: I met an error of my own. It is in my log."
