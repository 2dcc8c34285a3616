"""Making text safe to show, and short enough."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache

from ...agent.core.people import OPERATORS, is_id, is_service, person_behind

# Letters and marks that draw nothing, although Unicode does not class them as controls or separators.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
# Joiners, emoji styles, and the blocks in which emoji newer than this Python are added.
_IN_PROSE = re.compile("[\u200c\u200d\ufe0e\ufe0f\U0001f300-\U0001faff]")
_USER = re.compile(r"[UW][A-Z0-9_]+")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_DURATION = re.compile(r"P(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?)?")
MOST_MENTIONS = 20
_YEAR_9999 = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

# Slack's markup for each @group and e-mail address that could be looked up.
Mentions = Mapping[str, str]


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def size(text: str) -> int:
    """Slack does not say what it counts, so we count the larger: UTF-16 units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def head(text: str, most: int) -> str:
    return text[:most].encode("utf-16-le", "replace")[: 2 * most].decode("utf-16-le", "ignore")


def cut(text: str, most: int) -> str:
    return text if 2 * len(text) <= most or size(text) <= most else head(text, most - 1) + "…"


def line(text: str, most: int) -> str:
    return cut(visible(" ".join(text[: 4 * most].split()), prose=True), most)


def escaped_line(text: str, most: int) -> str:
    """One line as mrkdwn, measured after escaping and never cut inside an entity."""
    shown = cut(escape(line(text, most)), most)
    return re.sub(r"&[a-z]*…$", "…", shown) if shown.endswith("…") else shown


def visible(text: str, *, prose: bool = False) -> str:
    """Spell out what would be unseen or would reorder the text. Prose keeps its spaces and emoji."""
    if text.isascii() and (text.isprintable() or text.replace("\n", "").isprintable()):
        return text

    def hidden(char: str) -> bool:
        category = unicodedata.category(char)
        if char in " \n\t" or (prose and (category == "Zs" or _IN_PROSE.match(char))):
            return False
        return category[0] in "CZ" or bool(_BLANK.match(char))

    unseen = {ord(char): f"⟨U+{ord(char):04X}⟩" for char in set(text) if hidden(char)}
    return text.translate(unseen) if unseen else text


def uncoloured(text: str) -> str:
    """A program's output without a terminal's colour codes or Windows' line ends. Never for an argument."""
    return _COLOUR.sub("", text).replace("\r\n", "\n")


def duration(text: str) -> str:
    """A length of time such as PT2H30M, in words. Empty for any other text."""
    if not (found := _DURATION.fullmatch(text)):
        return ""
    parts = zip(found.groups(), ("day", "hour", "minute", "second"), strict=True)
    return " ".join(count(int(number), unit) for number, unit in parts if number)


def inert(text: str, most: int) -> str:
    """One line of someone's words for use inside mrkdwn, where it can open no formatting of its own."""
    return "`" + (escaped_line(text, most).replace("`", "ˋ") or " ") + "`"


def is_user(entry: str) -> bool:
    """Whether this has the shape of one of Slack's user ids."""
    return bool(_USER.fullmatch(entry))


def user(person: str) -> str:
    """A requester, a reviewer or a voter. Only a Slack user is mentioned."""
    if is_user(person):
        return f"<@{person}>"
    person = person_behind(person)
    if is_service(person):
        return f"the service {inert(person.removeprefix('service:'), 80)}"
    return f"<@{person}>" if is_user(person) else escaped_line(person, 80)


def channel(place: str) -> str:
    """For an id or a #name."""
    return f"<#{place}>" if re.fullmatch(r"[CGD][A-Z0-9_]+", place) else escaped_line(place, 80)


def people(entries: Iterable[str], mentions: Mentions) -> str:
    known = {OPERATORS: "the operators", **mentions}
    named = [user(entry) if is_id(entry) else known.get(entry) or escaped_line(entry, 80) for entry in entries]
    more = f" and {len(named) - MOST_MENTIONS} more" if len(named) > MOST_MENTIONS else ""
    return ", ".join(named[:MOST_MENTIONS]) + more


@lru_cache(maxsize=1024)
def when(at: float) -> str:
    """A time that each reader sees in their own time zone. One outside the calendar is put in words."""
    if not 0 <= at < _YEAR_9999:
        return "some time before 1970" if at < 0 else "some time after the year 9998"
    return f"<!date^{int(at)}^{{date_short_pretty}} at {{time}}|{datetime.fromtimestamp(at, UTC):%b %d at %H:%M} UTC>"


def link(url: str | None, label: str) -> str:
    return f"<{escape(url)}|{label}>" if url else label


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_words(names: Sequence[str], most: int) -> str:
    """As in "a, b and c", or "a, b and 3 more"."""
    *first, last = [*names[:most], *([f"{len(names) - most:,} more"] if names[most:] else [])] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def at_most(lines: Sequence[str], most: int) -> list[str]:
    """The first lines, and how many are left out."""
    return [*lines[:most], *([f"…and {len(lines) - most:,} more"] if len(lines) > most else [])]
