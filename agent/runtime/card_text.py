"""Asks a tool's own callbacks about one call: its `check`, and the `title`, `preview` and `note` for its card."""

import logging
import mimetypes
from typing import Any, NamedTuple

from ..core import limits
from ..core.errors import Refused, ToolError
from ..core.events import Attachment
from ..core.redaction import MASK, describe, redact
from ..core.state import Call, Wait
from ..core.values import as_lines, as_text, plain
from ..define import files
from ..define.callbacks import Callback
from ..define.parameters import Checked
from ..define.tools import Callee
from .bound_run import BoundRun

log = logging.getLogger("signoff")


async def problem(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str | None:
    """What the tool's `check` has against these arguments. A clean-up is never checked."""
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


class Preview(NamedTuple):
    text: str | None = None
    file: Attachment | None = None

    def is_on(self, wait: Wait) -> bool:
        """Whether it is what the card of `wait` shows."""
        return (self.text, self.file and self.file.id) == (wait.preview, wait.file and wait.file.id)


async def preview(bound: BoundRun, call: Call, callee: Callee, checked: Checked, shown: Wait | None = None) -> Preview:
    """The call's preview, or `Refused`. A preview is part of what is approved, so there is no card without it.

    A new file is made twice and compared. If it differed each time, its reviewers would be asked again for ever.
    """
    made = await _made(bound, call, callee, checked)
    if made.file and not (shown and made.is_on(shown)):
        again = await _made(bound, call, callee, checked)
        if again.file is None or again.file.id != made.file.id:
            raise Refused(
                f"The file for {callee.name} differs each time it is made, so nobody could approve it. "
                "Leave out of it what changes, such as the time."
            )
    return made


async def _made(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> Preview:
    if callee.preview is None:
        return Preview()
    try:
        given, file = await callee.preview(checked.native, bound.context(call)), None
        match given:
            case tuple([str() | None as words, object() as attached]) if attached is None or files.is_file(attached):
                given, file = words, attached and await _attachment(attached)
            case _:
                pass
        text = _text(given)
    except Exception as error:
        raise Refused(f"The preview of {callee.name} failed: {describe(error, bound.run.secrets)}") from error
    if text and len(text) > limits.PREVIEW_CHARS:
        raise Refused(f"The preview of {callee.name} is over {limits.PREVIEW_CHARS:,} characters.")
    return Preview(text, file or None)


async def _attachment(file: files.File) -> Attachment:
    name, content = await files.read(file)
    return Attachment.of(as_text(plain(name)), mimetypes.guess_type(name)[0] or "application/octet-stream", content)


async def title(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str:
    text = await _aside(bound, call, callee.title, checked)
    return _cut(" ".join((text or "").split()), limits.TITLE_CHARS)


async def note(bound: BoundRun, call: Call, callee: Callee, checked: Checked) -> str | None:
    """None if the tool has no `note`. Empty if its `note` gives nothing just now, which clears an older one."""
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
