"""The files in a tool's result. The model reads a line about each file, and is sent those that it can take."""

from ..core.events import Attachment
from ..core.limits import FILE_BYTES
from ..core.values import WithFiles
from ..models.media import media_type_of

PER_RESULT = 10


class Files:
    """Collects the files of one result. With `keep` false, as for an error, they are named but not sent."""

    def __init__(self, tool: str, *, keep: bool = True) -> None:
        self._tool, self._keep = tool, keep
        self._kept: list[Attachment] = []

    def add(self, content: bytes, declared_type: str | None, name: str = "") -> str:
        """Take a file, and give the words that stand for it in the result."""
        kind = media_type_of(content)
        what = ", ".join(filter(None, [name, kind or declared_type, f"{len(content):,} bytes"]))
        if kind is None:
            return f"[Left out, since it is no PNG, JPEG, GIF, WebP or PDF: {what}]"
        if len(content) > FILE_BYTES:
            return f"[Left out, since it is over {FILE_BYTES:,} bytes: {what}]"
        if not self._keep:
            return f"[Left out: {what}]"
        if len(self._kept) == PER_RESULT:
            return f"[Left out, since a result may have {PER_RESULT} files: {what}]"
        name = name or f"{self._tool}-{len(self._kept) + 1}.{kind.partition('/')[2]}"
        self._kept.append(Attachment.of(name, kind, content))
        return f"[The file {name}]"

    def beside(self, value: object) -> object:
        """What the tool returns to the engine."""
        return WithFiles(value, self._kept) if self._kept else value
