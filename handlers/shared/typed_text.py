"""From Slack's wire text back to what a person typed, and what they meant by it."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal

_MARKUP = re.compile(r"<(!date\^[^<>|]+|[^<>|\s]+)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"<(?:@|#|!subteam\^)([A-Z][A-Z0-9_]+)(?:\|[^<>]*)?>")
_LAST_PERSON = re.compile(r"<@([UW][A-Z0-9_]+)(?:\|[^<>]*)?>[\s.!]*$")
_SPELLED = r"([@#][^()\n]{1,80}) \([UWCGS][A-Z0-9_]+\)"
_ADDRESSEES = re.compile(rf"(?:(?=@){_SPELLED}[,:]?\s+)*")
_DECORATION = " \t\n\u00a0*_~`'\"“”‘’.,:;!?"
_POLITENESS = re.compile(r"\b(?:please|pls|thanks|thank you)\b")
_QUOTED = r"\"[^\"]*\"|“[^”]*”|'[^']*'|‘[^’]*’"
_NAME = r"(?<!\S)[^\W\d][\w-]{0,63}"
_ASSIGNMENT = re.compile(rf"({_NAME})=(?:({_QUOTED})(?!\S)|(.*?)(?={_NAME}=|\Z))", re.DOTALL)
_CANCEL = re.compile(r"(cancel|stop|abort)( (it|this|that|(the |this |my )?(run|request)))?")


def mentioned(wire: str) -> list[str]:
    """The ids of the people, channels and user groups in a text."""
    return list(dict.fromkeys(_MENTION.findall(wire)))


def without_last_person(wire: str) -> tuple[str, str | None]:
    """A text that may end with a mention, and that person's id."""
    found = _LAST_PERSON.search(wire)
    return (wire[: found.start()], found[1]) if found else (wire, None)


def without_mention(wire: str, ids: Iterable[str]) -> str:
    mention = rf"<@(?:{'|'.join(ids)})(?:\|[^<>]*)?>"
    return re.sub(rf"^\s*{mention}[:,]?|[ ]?{mention}", "", wire)


def as_typed(wire: str, labels: Mapping[str, str]) -> str:
    """Without link markup or entities. People, channels and groups keep their ids, which tools need."""

    def spell(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if mention := _MENTION.fullmatch(match[0]):
            id, sign = mention[1], "#" if target.startswith("#") else "@"
            name = labels.get(id) or (label and sign + label.removeprefix(sign))
            return f"{name} ({id})" if name else sign + id
        if moment := re.match(r"!date\^(\d{1,11})\^", target):
            return f"{datetime.fromtimestamp(int(moment[1]), UTC):%Y-%m-%d %H:%M} UTC"
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        address = re.fullmatch(r"(?:mailto:|tel:|[a-z][a-z0-9+.-]*://)(.*)", target)
        if address is None:
            return match[0]
        if target.startswith("tel:") or label in (address[1], target):
            return label or address[1]
        return f"{label} ({target})" if label and not _abridges(label, address[1]) else target.removeprefix("mailto:")

    return _MARKUP.sub(spell, wire).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _abridges(label: str, address: str) -> bool:
    """Whether a link's words are only its address with parts left out, which is how Slack shows a long one."""
    return "…" in label and " " not in label and address.removeprefix("www.").split("/")[0] in label


def first_word(text: str) -> tuple[str, str]:
    """The first word after any opening @mentions, and the text without that word."""
    start = found.end() if (found := _ADDRESSEES.match(text)) else 0
    word, rest = [*text[start:].split(None, 1), "", ""][:2]
    return word, (text[:start] + rest).rstrip()


def assignments(text: str) -> tuple[str, dict[str, str]]:
    """What is left of a text, and each name=value in it. A value runs to the next name, unless it is in quotes."""
    values = {found[1]: found[2][1:-1] if found[2] else found[3].strip() for found in _ASSIGNMENT.finditer(text)}
    return " ".join(_ASSIGNMENT.sub(" ", text).split()), values


def bare(text: str) -> str:
    """For comparing with a known word: without case, outer quotes, emphasis or punctuation. ".5" keeps its point."""
    words = text.casefold().lstrip(_DECORATION)
    point = "." if words[:1].isdecimal() and text.casefold().removesuffix(words).endswith((".", ",")) else ""
    return point + " ".join(words.rstrip(_DECORATION).split())


def gist(text: str) -> str:
    """As `bare`, and without "please", "thanks" or the id that follows a name."""
    return bare(_POLITENESS.sub(" ", re.sub(_SPELLED, r"\1", text).casefold()))


def figure(text: str) -> str:
    """A number, without emphasis, "please" or the end of a sentence. A leading point is part of it."""
    return _POLITENESS.sub("", text.casefold()).lstrip(" *_~`'\"“‘").rstrip(_DECORATION)


def keyword(text: str) -> Literal["help", "status"] | None:
    words = [word for word in map(bare, text.split()) if word not in ("", "please", "pls")]
    if words in (["status"], ["my", "status"], ["show", "status"]):
        return "status"
    return "help" if words == ["help"] or not bare(text) else None


def means_cancel(text: str) -> bool:
    return bool(_CANCEL.fullmatch(gist(text)))
