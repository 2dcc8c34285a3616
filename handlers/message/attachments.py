"""The files that come with a message: images, PDFs and text. One that cannot be read never holds up the others."""

import asyncio
import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from ...agent.core.events import Attachment
from ...agent.core.limits import FILE_BYTES
from ...agent.models.media import SIGNATURES, media_type_of
from ...slack_api.web_client import Json, Slack, SlackFailure
from .rich_text import enclosures

MOST_FILES = 10
MOST_BYTES = 10_000_000
MOST_TEXT_BYTES = 100_000
_KINDS = "I read only PNG, JPEG, GIF and WebP images, PDFs, and text in UTF-8 or UTF-16"
_SCOPE = "Slack would not let me read it, which takes the files:read scope"


@dataclass(frozen=True)
class File:
    """A file as the agent gets it. With no `attachment`, `problem` says why it was not read."""

    name: str
    attachment: Attachment | None = None
    text: str | None = None
    problem: str = ""
    # The id and address of a file that was not read, with which a tool may get at it.
    reference: str = ""


class _Unreadable(Exception):
    pass


def after(text: str, files: Sequence[File]) -> str:
    """A message, followed by its text files and by the names of those that were not read."""
    for file in files:
        if file.text is not None:
            text += f"\n\nAttached file {file.name}:\n{file.text}"
        elif file.attachment is None:
            named = f"{file.name} ({file.reference})" if file.reference else file.name
            text += f"\n\n[The attached file {named} was not read: {file.problem}.]"
    return text.lstrip()


def as_text_only(file: File) -> File:
    is_media = file.attachment and file.text is None
    return File(file.name, problem="this question takes only text") if is_media else file


async def read(slack: Slack, files: Sequence[Json]) -> list[File]:
    """The files in the same order, of which the first that fit within the limits are read."""
    found = await asyncio.gather(*(_read(slack, file) for file in files[:MOST_FILES]))
    room, text_room = MOST_BYTES, MOST_TEXT_BYTES
    for number, file in enumerate(found):
        size = file.attachment.size if file.attachment else 0
        if file.text is not None and size > text_room:
            found[number] = _unread(
                files[number], f"I read up to {MOST_TEXT_BYTES:,} bytes of text at a time", file.name
            )
        elif size > room:
            found[number] = _unread(files[number], f"I read up to {MOST_BYTES:,} bytes of files at a time", file.name)
        else:
            room -= size
            text_room -= 0 if file.text is None else size
    too_many = f"I read up to {MOST_FILES} files at a time"
    return [*found, *(_unread(file, too_many) for file in files[MOST_FILES:])]


def _name(file: Json) -> str:
    # Slack names every list "list".
    title = file.get("title") if _is_document(file) else None
    return title or file.get("name") or file.get("title") or file.get("id") or "a file without a name"


def _is_document(file: Json) -> bool:
    """Whether it is a list or a canvas."""
    return (file.get("mimetype") or "").startswith("application/vnd.slack")


def _unread(file: Json, problem: str, name: str = "") -> File:
    reference = ", ".join(filter(None, (file.get("id"), file.get("permalink"))))
    return File(name or _name(file), problem=problem, reference=reference)


async def _read(slack: Slack, file: Json) -> File:
    try:
        if file.get("file_access") == "check_file_info":
            file = (await slack.call("files.info", file=file["id"]))["file"]
        if file.get("filetype") == "email":
            return _recognise(file | {"mimetype": "text/plain"}, await _email(slack, file))
        return _recognise(file, await _download(slack, file))
    except _Unreadable as error:
        return _unread(file, str(error))
    except SlackFailure as failure:
        advice = "" if failure.lasting else ", which may pass if you send it again"
        return _unread(file, f"Slack answered {failure.code}{advice}")


async def _email(slack: Slack, file: Json) -> bytes:
    """An e-mail as Slack shows it. Its download is the body alone, as HTML that is often many times the size."""
    body = (file.get("plain_text") or "").encode() or await _download(slack, file)
    headers = {name.title(): ", ".join(map(_mailbox, file.get(name) or ())) for name in ("from", "to", "cc")}
    headers["Subject"] = file.get("subject") or ""
    headers["Attachments"] = ", ".join(map(_name, enclosures(file)))
    return "".join(f"{name}: {value}\n" for name, value in headers.items() if value).encode() + b"\n" + body


def _mailbox(entry: Json) -> str:
    address = entry.get("address") or entry.get("original") or ""
    return f"{entry['name']} <{address}>" if entry.get("name") else address


async def _download(slack: Slack, file: Json) -> bytes:
    kind, size = file.get("mimetype") or "", file.get("size") or 0
    url = file.get("url_private_download") or file.get("url_private")
    if file.get("is_external"):
        raise _Unreadable(f"it is kept outside Slack, at {file.get('external_url') or url}")
    if not url:
        raise _Unreadable("it was deleted, or Slack hides it from me")
    if _is_document(file):
        raise _Unreadable(f"I cannot open a Slack {'list' if kind.endswith('list') else 'canvas'}")
    if kind.startswith(("audio/", "video/")) or file.get("subtype") in ("slack_audio", "slack_video"):
        raise _Unreadable(_KINDS)
    # A phone's photo is often too large, or HEIC. Slack keeps a smaller copy of it in a common format.
    if kind.startswith("image/") and (size > FILE_BYTES or kind not in SIGNATURES) and file.get("thumb_1024"):
        url, size = file["thumb_1024"], 0
    too_large = _Unreadable(f"it is over {FILE_BYTES:,} bytes")
    if size > FILE_BYTES:
        raise too_large
    content_type, content = await slack.download(url, FILE_BYTES)
    # Without the right to a file, Slack answers with its sign-in page, or a redirect to it.
    if content_type is None or content_type == "text/html" != kind:
        raise _Unreadable(_SCOPE)
    if len(content) > FILE_BYTES:
        raise too_large
    return content


def _recognise(file: Json, content: bytes) -> File:
    name, kind = _name(file), file.get("mimetype") or ""
    # Slack takes a file's type from its name, or gives none. Providers refuse an image that is of another type.
    if media_type := media_type_of(content):
        return File(name, Attachment.of(name, media_type, content))
    if kind in SIGNATURES:
        raise _Unreadable(f"what Slack sent for it is no {kind.partition('/')[2].upper()}")
    try:
        text = content.decode(
            "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError:
        raise _Unreadable(_KINDS) from None
    if "\0" in text:
        raise _Unreadable(_KINDS)
    is_text_type = kind.startswith("text/") or kind.endswith(("/json", "/xml", "yaml"))
    return File(name, Attachment.of(name, kind if is_text_type else "text/plain", content), text)
