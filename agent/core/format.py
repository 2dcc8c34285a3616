"""The stored format: its version, its encoding, and the upgrade of what older releases stored.

Format 1: the first.
Format 2: steps and clean-ups have events of their own, reviews and retries are kinds of wait, a result tells
"nothing happened" from "failed part of the way", and messages and clean-ups are matched by what they are. It adds
attachments, threads, budgets, standing votes, delegates, reviewers' questions and outside callers.
Format 3: only adds events and fields, so a journal in format 2 is read as it is.

A journal is never rewritten, so one may hold events of several formats. That works because a new format never gives
an old spelling a new meaning: what is spelled differently now is recognised, and upgraded each time it is read.
A head is never upgraded. It is folded again from the upgraded events.
"""

import re
from collections import Counter
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from . import events as ev
from .state import Run

FORMAT = 3

_EVENTS = TypeAdapter(list[ev.TaggedEvent])
_Stored = dict[str, Any]
_ENDING = re.compile(rb'\{"type":"(ended"|call_finished","at":[\d.]+,"call":0,)')


def encode(event: ev.Event) -> bytes:
    """An event as JSON. The tag is the one default that must be stored."""
    rest = event.__pydantic_serializer__.to_json(event, exclude_defaults=True)
    return b'{"type":"%b",%b' % (event.type.encode(), rest[1:])


def decode(lines: bytes) -> list[ev.Event]:
    """Events from JSON Lines, or `ValueError`. A journal in an older format must be given from its start."""
    array = b"[%b]" % lines[:-1].replace(b"\n", b",")
    try:
        return _EVENTS.validate_json(array)
    except ValidationError:
        return _EVENTS.validate_python(upgraded(from_json(array)))


def without_endings(lines: bytes) -> bytes:
    """Drop the run's `Ended` events and its top call's results. Each repeats an answer that another event holds."""
    return b"".join(line for line in lines.splitlines(keepends=True) if not _ENDING.match(line))


def encode_head(run: Run) -> bytes:
    return run.__pydantic_serializer__.to_json(run, exclude_defaults=True)


def decode_head(stored_format: int, head: bytes) -> Run | None:
    """None if it has to be folded again, because it is in an older format or damaged."""
    try:
        return Run.model_validate_json(head) if stored_format == FORMAT else None
    except ValueError:
        return None


def upgraded(stored: Any) -> Any:
    """A whole journal begun in format 1, as parsed JSON, in the present format. `ValueError` if it is too damaged."""
    try:
        events = [dict(event) for event in stored]
        _upgrade_results(events)
        return [_respelled(event) for event in events]
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(f"the events are damaged ({type(error).__name__}: {error})") from None


def _respelled(event: _Stored) -> _Stored:
    match event.get("type"):
        case "call_requested" if event.get("due") is None:
            event["type"] = "step_requested"
        case "call_requested":
            # The part after # was the tool's position among tools of the same function. A deploy may have changed that,
            # so it is dropped.
            module, _, function = event.pop("address").partition("#")[0].partition(":")
            values = {name: event.pop(name) for name in ("arguments", "secrets") if name in event}
            event |= {"type": "deferred", "values": values, "reference": {"module": module, "function": function}}
            event.pop("ordinal", None)
        case "told":
            event.pop("ordinal", None)
        case "wait_opened":
            for kind in ("review", "retry"):
                if event.pop(kind, False):
                    event["kind"] = kind
        case _:
            pass
    return event


def _upgrade_results(events: list[_Stored]) -> None:
    """Format 1 gave a workflow `ToolError` or None where a step had taken effect, or may have.

    A workflow that has gone on from such a result must replay as it did. For any other, the outcome is corrected.
    """
    parents: dict[int, int] = {}
    tools: set[int] = set()
    starts = Counter[int]()
    # Each workflow's latest step, and the latest result of each step.
    latest: dict[int, int] = {}
    results: dict[int, _Stored] = {}

    def has_acted(frame: int) -> bool:
        below = (call for call, parent in parents.items() if parent == frame)
        return any(starts[call] > 0 if call in tools else has_acted(call) for call in below)

    for event in events:
        call: Any = event.get("call")
        match event.get("type"):
            case "model_replied":
                parents |= {request["call"]: call for request in event.get("requests", ())}
            case "call_requested" if event.get("due") is None:
                passed = results.get(latest.get(event["parent"], -1))
                if passed and (passed["outcome"] != "ok" or passed.get("result_lost")):
                    passed["as_in_format_1"] = True
                parents[call], latest[event["parent"]] = event["parent"], call
            case "call_checked" if event["kind"] == "tool":
                tools.add(call)
            case "call_started" | "approval_demanded":
                starts[call] += 1 if event["type"] == "call_started" else -1
            case "call_finished":
                results[call] = event
                if cast(str, event.get("note", "")).startswith("The call ran, as a person confirmed"):
                    event["result_lost"] = True
                if event["outcome"] == "error" and " ran, but its result " not in str(event.get("value")):
                    starts[call] -= 1
            case _:
                pass
    for step in latest.values():
        if (result := results.get(step)) and result["outcome"] in ev.NOTHING_HAPPENED:
            if step in tools and starts[step] > 0:
                result["outcome"] = "partial" if result["outcome"] == "error" else "unknown"
            elif result["outcome"] == "error" and has_acted(step):
                result["outcome"] = "partial"
