"""Logs: one line a record, with the run's id, and with no secrets or arguments."""

import json
import logging
import sys
from datetime import UTC, datetime

from ..agent import events as ev
from ..agent.redaction import redact
from ..agent.state import Run
from .settings import Settings

log = logging.getLogger("signoff")
_FIELDS = ("run", "call", "wait", "agent", "tool", "kind", "outcome", "by")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message, level = redact(record.getMessage()), record.levelname.lower()
        fields = {name: value for name in _FIELDS if (value := getattr(record, name, None)) is not None}
        trace = {"traceback": redact(self.formatException(record.exc_info))} if record.exc_info else {}
        if self._as_json:
            return json.dumps({"time": time, "level": level, "message": message, **fields, **trace}, default=str)
        line = " ".join([time, level, message, *(f"{name}={value}" for name, value in fields.items())])
        return "\n  ".join([printable(line), *map(printable, trace.get("traceback", "").splitlines())])


def printable(text: str) -> str:
    """One line that cannot move a terminal's cursor, colour it or forge another line."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def configure(settings: Settings) -> None:
    chosen = settings.signoff_log_format
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(not sys.stderr.isatty() if chosen == "auto" else chosen == "json"))
    # Libraries stay at warnings whatever is asked for, since their debug logs hold whole payloads.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    log.setLevel(settings.signoff_log_level.upper())


def log_events(run: Run, events: list[ev.Event]) -> None:
    for event in events:
        notable = ev.Asked | ev.WaitOpened | ev.Voted | ev.WaitClosed | ev.CallStarted | ev.CallLost | ev.CallFinished
        level = logging.INFO if isinstance(event, notable | ev.Ended | ev.Chased) else logging.DEBUG
        if log.isEnabledFor(level):
            wait = run.waits.get(getattr(event, "wait", -1))
            call = run.calls.get(wait.call if wait else getattr(event, "call", -1))
            fields = {
                "run": run.id,
                "agent": run.agent,
                "wait": wait and run.wait_id(wait.id),
                "call": call and run.call_id(call.id),
                "tool": call.tool if call and call.refusal is None else None,
                "kind": wait and wait.kind,
                "outcome": getattr(event, "outcome", None) or (run.ending if isinstance(event, ev.Ended) else None),
                "by": getattr(event, "by", None),
            }
            log.log(level, event.type, extra=fields)
