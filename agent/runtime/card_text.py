"""Asks a tool's own callbacks about one call: its `check`, and the `title`, `preview` and `note` for its card."""

import logging
from typing import Any

from ..core import limits
from ..core.errors import Refused, ToolError
from ..core.redaction import MASK, describe, redact
from ..core.state import Call
from ..core.values import as_lines, as_text, plain
from ..define.callbacks import Callback
from ..define.parameters import Checked
from ..define.tools import Callee
from .bound_run import BoundRun

log = logging.getLogger("signoff")


async def problem(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str | None:
    """What the tool's `check` has against these arguments. Nothing holds a clean-up back."""
    if callee.check is None or call.role == "cleanup":
        return None
    try:
        await callee.check(checked.native, bound.context(call))
    except ToolError as error:
        return objection(bound, callee, checked, error)
    except Exception as error:
        return f"The check of {callee.name} failed: {describe(error, [*bound.run.secrets, *checked.values.secrets])}"
    return None


def objection(bound: BoundRun, callee: Callee, checked: Checked, error: ToolError) -> str:
    """What a `check` said in refusing, masked."""
    said = redact(as_text(plain(str(error))), [*bound.run.secrets, *checked.values.secrets])
    return said or f"The check of {callee.name} refused these arguments."


async def preview(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str | None:
    """It is part of what is approved, so there is no card without it."""
    if callee.preview is None:
        return None
    try:
        text = _text(await callee.preview(checked.native, bound.context(call)))
    except Exception as error:
        raise Refused(f"The preview of {callee.name} failed: {describe(error, bound.run.secrets)}") from error
    if text and len(text) > limits.PREVIEW_CHARS:
        raise Refused(f"The preview of {callee.name} is over {limits.PREVIEW_CHARS:,} characters.")
    return text


async def title(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str:
    text = await _aside(bound, call, callee.title, checked)
    return _cut(" ".join((text or "").split()), limits.TITLE_CHARS)


async def note(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str | None:
    """Empty if the tool has a `note` that gives nothing just now, so that an older one is not left standing."""
    if callee.note is None:
        return None
    return _cut(await _aside(bound, call, callee.note, checked) or "", limits.NOTE_CHARS)


async def _aside(bound: BoundRun, call: Call, callback: Callback | None, checked: Checked) -> str | None:
    """Text that a card can do without. It is masked here, since it is about to be cut."""
    if callback is None:
        return None
    secrets = [*bound.run.secrets, *checked.values.secrets]
    try:
        text = _text(await callback(checked.native, bound.context(call)))
    except Exception as error:
        log.warning("%s of %s raised %s", callback.what, call.tool, describe(error, secrets))
        return None
    return text and redact(text, secrets, guess=False)


def _text(given: Any) -> str | None:
    return None if given is None else as_lines(plain(given, lambda _: MASK))


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
