"""How a run is stored in Redis: its journal as a list of pieces, and a head that is folded from the first of them.

A small head is written with every change. A large one is written again only once the events since have grown to its
own size, and a reader folds those in. So what is sent stays in proportion to the events, and a reader never reads more
than twice the head.
"""

import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple, Self

from ...agent.core.format import FORMAT

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FIELDS = ("format", "version", "pieces", "head", "head_pieces")
# The journal is JSON Lines, cut into pieces of which two fill one of Redis's 8 kB list nodes.
# Stored whole, a long history would be rounded up by as much as a quarter.
PIECE = 4050
# From this size on, a head or the events of one write are compressed.
LARGE = 4096
# Begins each piece or head that is compressed. No JSON holds this byte.
_PACKED = b"\0"


class Layout(NamedTuple):
    format: int = FORMAT
    version: int = 0
    pieces: int = 0
    # As it is stored, and how many pieces it was folded from.
    head: bytes = b""
    head_pieces: int = 0
    # How many more bytes of events may be written before the head has to be.
    room: int = 0

    @classmethod
    def of(cls, fields: Sequence[bytes | None]) -> Self:
        """From the stored `FIELDS`. A number that is missing or damaged is 0."""
        numbers = [int(field) if field and field.isdigit() else 0 for field in (*fields[:3], fields[4])]
        return cls(numbers[0], numbers[1], numbers[2], fields[3] or b"", numbers[3])

    @property
    def fields(self) -> list[bytes]:
        return [field if isinstance(field, bytes) else b"%d" % field for field in self[: len(FIELDS)]]


def packed(text: bytes) -> bytes:
    return text if len(text) < LARGE else _PACKED + zstd.compress(text, 1)


def cut(stored: bytes) -> list[bytes]:
    """The pieces of one write, from its plain or packed events."""
    mark = _PACKED if stored.startswith(_PACKED) else b""
    size = PIECE - len(mark)
    return [mark + stored[start : start + size] for start in range(len(mark), len(stored), size)]


def unpacked(pieces: Iterable[bytes]) -> bytes:
    """The text of a head, or of the pieces of whole writes. `ValueError` if they are damaged."""
    try:
        return b"".join(
            zstd.decompress(b"".join(piece[1:] for piece in alike)) if is_packed else b"".join(alike)
            for is_packed, alike in groupby(pieces, lambda piece: piece.startswith(_PACKED))
        )
    except zstd.ZstdError as error:
        raise ValueError(error) from None
