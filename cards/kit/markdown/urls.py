"""Finds the web addresses in prose.

linkify-it says where an address ends. It expects a space or ASCII punctuation there, which much of the world's
text does not have, so it is shown only the stretch that could be an address.
"""

import re
from collections.abc import Iterator
from typing import Any

from linkify_it import LinkifyIt

LONGEST = 2_000
START = re.compile(r"(?<![A-Za-z0-9])https?://", re.IGNORECASE)

_FINDER: Any = LinkifyIt()
# Spaces, Markdown's marks, and the punctuation of other scripts.
_STOP = re.compile(r"[\s<>`|。，、；：！？（）「」『』【】《》〈〉“”„‘«»‹›…—،؛؟।⟨]|\*\*|~~")
# Thai, Japanese, Chinese and Korean words follow an address without a space.
_NEXT_WORD = re.compile("(?<=[A-Za-z0-9])[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def address_at(text: str, start: int) -> str:
    """The address that begins here, or "" if none does or it is too long for Slack."""
    if not (scheme := START.match(text, start)):
        return ""
    stretch = _STOP.split(text[start : start + LONGEST + 1], maxsplit=1)[0]
    # A wiki's titles mix scripts, as in /wiki/JR東日本.
    if "/wiki/" not in stretch:
        stretch = _NEXT_WORD.split(stretch, maxsplit=1)[0]
    name = scheme[0].removesuffix("//")
    end = len(name) + _FINDER.test_schema_at(stretch, name, len(name))
    return stretch[:end].rstrip("*_~:.,’") if len(name) < end <= LONGEST else ""


def split(text: str) -> Iterator[tuple[str, bool]]:
    """The text in parts, each with whether it is an address."""
    done = 0
    for found in START.finditer(text):
        if found.start() >= done and (address := address_at(text, found.start())):
            if found.start() > done:
                yield text[done : found.start()], False
            yield address, True
            done = found.start() + len(address)
    if done < len(text):
        yield text[done:], False
