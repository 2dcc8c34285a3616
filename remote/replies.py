"""The bot's replies. Each reader raises `ValueError` for JSON of another shape, so that no stranger's reply passes."""

from typing import Any, NamedTuple, cast

Json = dict[str, Any]

_OPEN = ("waiting", "allowed", "running")
_FINAL = ("ok", "rejected", "expired", "failed", "cancelled", "unknown")
_TEXT_OR_NONE = (str, type(None))


def shaped(value: object, **fields: type | tuple[type, ...]) -> Json:
    """The value, if it is an object with at least these fields."""
    found = cast(Json, value) if isinstance(value, dict) else {}
    if not all(name in found and isinstance(found[name], kind) for name, kind in fields.items()):
        raise ValueError("not a reply of Signoff's")
    return found


class Call(NamedTuple):
    """A call as the bot last told of it.

    Args:
        id: The id of its run.
        status: `waiting`, `allowed` and `running` will change. Of the rest, only `ok` is success.
        result: What it returned, or what was reported.
        arguments: With any edit by a reviewer. Secrets are masked, except in the reply to a claim.
        approvers: The Slack user ids of those whose votes let it pass.
        reason: Why it did not end well, or what holds it.
        permit: The caller runs it, and the bot does not.
        edited: A reviewer has changed its arguments.
    """

    id: str
    status: str
    result: Any
    arguments: Json
    approvers: list[str]
    reason: str | None
    permit: bool = False
    edited: bool = False

    @property
    def final(self) -> bool:
        """Its status will not change."""
        return self.status in _FINAL


class Check(NamedTuple):
    """What would become of a call.

    Args:
        verdict: `free`, `needs_permit`, `held` or `refused`. Only `free` lets the caller go on without a permit.
        reason: Why it is held or refused.
    """

    verdict: str
    reason: str | None


class Tool(NamedTuple):
    """A tool, workflow or permit that the token may ask for.

    Args:
        name: Its name.
        schema: The JSON Schema of its arguments.
        permit: The caller runs it, and the bot does not.
    """

    name: str
    schema: Json
    permit: bool


class Page(NamedTuple):
    """A part of the audit trail.

    Args:
        records: Its records, oldest first.
        cursor: Where the next page begins.
    """

    records: list[Json]
    cursor: str | None


def call_in(value: object, call_id: str | None = None) -> Call:
    found = shaped(value, id=str, status=str, result=object, arguments=dict, approvers=list, reason=_TEXT_OR_NONE)
    call = Call(**{name: found[name] for name in Call._fields if name in found})
    if call.status not in _OPEN + _FINAL or call_id not in (None, call.id):
        raise ValueError("not the call that was asked about")
    return call


def check_in(value: object) -> Check:
    found = shaped(value, verdict=str)
    if found["verdict"] not in ("free", "needs_permit", "held", "refused"):
        raise ValueError("not a verdict")
    return Check(found["verdict"], found.get("reason"))


def tools_in(value: object) -> dict[str, Tool]:
    entries = [shaped(each, name=str, schema=dict) for each in shaped(value, tools=list)["tools"]]
    return {each["name"]: Tool(each["name"], each["schema"], each.get("permit") is True) for each in entries}


def page_in(value: object) -> Page:
    found = shaped(value, records=list, cursor=_TEXT_OR_NONE)
    return Page(found["records"], found["cursor"])
