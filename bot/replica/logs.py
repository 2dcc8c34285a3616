"""Logs: one line a record, with the run's id, never with a secret, and with arguments only when debugging."""

import json
import logging
import sys
import traceback

from ...agent.core import events as ev
from ...agent.core.redaction import redact
from ...agent.core.state import Run
from ...agent.core.values import as_text
from ...agent.core.views import MaskedRun, open_kind
from ..setup.settings import Settings
from ..setup.terminal import printable, timestamp

log = logging.getLogger("signoff")
_FIELDS = ("run", "call", "wait", "agent", "tool", "kind", "outcome", "by", "arguments")
_NOTABLE = (ev.Asked, ev.WaitOpened, ev.Voted, ev.Chased, ev.WaitClosed, ev.Ended, ev.Retried)
_NOTABLE_BELOW_THE_ROOT = (ev.CallStarted, ev.CallNotEntered, ev.CallLost, ev.CallFinished)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = timestamp(record.created, "milliseconds")
        message, level = redact(record.getMessage()), record.levelname.lower()
        fields = {name: value for name in _FIELDS if (value := getattr(record, name, None)) is not None}
        error = record.exc_info and record.exc_info[1]
        brief = "run" in fields or hasattr(record, "may_quote_a_run")
        trace = {"traceback": _traceback(error, brief=brief)} if error else {}
        if self._as_json:
            return json.dumps({"time": time, "level": level, "message": message, **fields, **trace}, default=str)
        line = " ".join([time, level, message, *(f"{name}={value}" for name, value in fields.items())])
        return "\n  ".join([printable(line), *map(printable, trace.get("traceback", "").splitlines())])


def _traceback(error: BaseException, *, brief: bool) -> str:
    """An exception's own words may quote a run's secrets, which are not known here, so `brief` leaves them out."""
    if brief:
        return redact("".join([*traceback.format_tb(error.__traceback__), type(error).__name__]))
    return redact("".join(traceback.format_exception(error)))


def configure(settings: Settings) -> None:
    chosen = settings.signoff_log_format
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(not sys.stderr.isatty() if chosen == "auto" else chosen == "json"))
    # Libraries stay at warnings whatever is asked for, since their debug logs hold whole payloads.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    log.setLevel(settings.signoff_log_level.upper())


def log_events(run: Run, events: list[ev.Event]) -> None:
    for event in events:
        notable = isinstance(event, _NOTABLE) or (isinstance(event, _NOTABLE_BELOW_THE_ROOT) and event.call != ev.ROOT)
        level = logging.INFO if notable else logging.DEBUG
        if log.isEnabledFor(level):
            log.log(level, event.type, extra=_fields(MaskedRun(run), event))


def _fields(run: MaskedRun, event: ev.Event) -> dict[str, object]:
    wait = run.wait(getattr(event, "wait", -1))
    call = wait.call if wait else run.call(getattr(event, "call", -1))
    return {
        "run": run.id,
        "agent": run.agent,
        "wait": wait and wait.name,
        "call": call and call.name,
        "tool": call.tool if call and not call.refused else None,
        "kind": wait and open_kind(wait.kind),
        "outcome": _outcome(event),
        "by": event.requester.id if isinstance(event, ev.Asked) else getattr(event, "by", None),
        "arguments": run.mask(as_text(call.arguments)) if call and isinstance(event, ev.CallChecked) else None,
    }


def _outcome(event: ev.Event) -> str | None:
    if isinstance(event, ev.CallFinished | ev.WaitClosed):
        return event.outcome
    if isinstance(event, ev.Ended):
        return event.status
    return event.how if isinstance(event, ev.Chased) else None
