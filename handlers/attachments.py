"""Text files that come with a request."""

from collections.abc import Sequence

from ..agent.errors import Refused
from .slack import Json, Slack

MOST_BYTES = 100_000
MOST_FILES = 5
_TEXT_TYPES = ("json", "xml", "yaml", "x-yaml", "toml", "x-sh", "sql", "x-sql", "javascript", "x-ndjson", "csv")


def _is_text(file: Json) -> bool:
    family, _, kind = str(file.get("mimetype", "")).partition("/")
    return family == "text" or (family == "application" and kind in _TEXT_TYPES)


async def read(slack: Slack, files: Sequence[Json]) -> str:
    """The files as text to follow the request. Raises `Refused` before any download that cannot help."""
    too_much = Refused(f"I can read {MOST_FILES} files and {MOST_BYTES:,} bytes in one request, so I started nothing.")
    for file in files:
        if not _is_text(file):
            raise Refused(
                f"I can only read text files, and {file.get('name', 'that')} is not one, so I started nothing."
            )
    if len(files) > MOST_FILES or sum(file.get("size", 0) for file in files) > MOST_BYTES:
        raise too_much
    room, text = MOST_BYTES, ""
    for file in files:
        content_type, content = await slack.download(file.get("url_private_download") or file["url_private"], room)
        if (room := room - len(content)) < 0:
            raise too_much
        # Without the right to a file, Slack answers with its sign-in page.
        if content_type == "text/html" != file["mimetype"]:
            raise Refused(f"Slack would not let me read {file['name']}. The app needs the files:read scope.")
        try:
            text += f"\n\nAttached file {file['name']}:\n{content.decode('utf-8-sig')}"
        except UnicodeDecodeError:
            raise Refused(f"{file['name']} is not UTF-8 text. Save it as UTF-8 and send it again.") from None
    return text
