"""Inline rules for what models write beyond CommonMark: bare addresses, Slack's links, `<br>` and `:tada:`."""

import re
import unicodedata

import emoji
from markdown_it import MarkdownIt
from markdown_it.rules_inline.state_inline import Scanned, StateInline

from .urls import LONGEST, address_at

SLACK_LINK = re.compile(rf"<((?:https?://|mailto:)[^\s<>|\\]{{1,{LONGEST}}})\\?\|([^<>\n]{{1,500}})>", re.IGNORECASE)
# Models sometimes close bold inside a link's brackets: **<https://example.com**>.
_MISPLACED_MARK = re.compile(rf"(\*\*?|~~)<(https?://[^\s<>*~]{{1,{LONGEST}}})\1>")
_BREAK = re.compile(r"<br ?/?>\n?", re.IGNORECASE)
_SCHEME = re.compile(r"https?$", re.IGNORECASE)
# One or more names that stand apart, unlike those in 10:100:20 and std::x::y.
_EMOJI = re.compile(r"(?<![A-Za-z0-9:])(?::[a-z0-9_+-]{1,60}:)+(?![A-Za-z0-9:])")


def extend(parser: MarkdownIt) -> None:
    for rule in (_slack_link, _break, _address):
        parser.inline.ruler.before("autolink", rule.__name__, rule)
    parser.inline.ruler.before("strikethrough", "misplaced_mark", _misplaced_mark)


def with_emoji(text: str) -> str:
    """A name that is no emoji's stays as it was written."""
    return _EMOJI.sub(lambda names: emoji.emojize(names[0], language="alias"), text)


def is_wide(char: str) -> bool:
    return unicodedata.east_asian_width(char) in "WF"


class State(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """CommonMark wants a space beside `**` that touches punctuation. Chinese and Japanese have no spaces."""
        scanned = super().scanDelims(start, canSplitWord)
        end = start + scanned.length
        before, after = self.src[start - 1] if start else " ", self.src[end] if end < self.posMax else " "
        if canSplitWord and scanned.length > 1 and (is_wide(before) or is_wide(after)):
            return Scanned(not after.isspace(), not before.isspace(), scanned.length)
        return scanned


def _slack_link(state: StateInline, silent: bool) -> bool:
    if found := SLACK_LINK.match(state.src, state.pos, state.posMax):
        if not silent:
            _push_link(state, found[1].replace("&amp;", "&"), found[2])
        state.pos = found.end()
    return bool(found)


def _misplaced_mark(state: StateInline, silent: bool) -> bool:
    if found := _MISPLACED_MARK.match(state.src, state.pos, state.posMax):
        if not silent:
            _push_link(state, found[2], found[2])
        state.pos = found.end()
    return bool(found)


def _break(state: StateInline, silent: bool) -> bool:
    if found := _BREAK.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("hardbreak", "br", 0)
        state.pos = found.end()
    return bool(found)


def _address(state: StateInline, silent: bool) -> bool:
    """Takes an address whole, before `__init__` in it can be read as bold. The parser stops for it at the colon."""
    if silent or state.linkLevel or not state.src.startswith("://", state.pos):
        return False
    scheme = _SCHEME.search(state.pending[-5:])
    start = state.pos - len(scheme[0]) if scheme else state.pos
    if not (scheme and (address := address_at(state.src, start))):
        return False
    state.pending = state.pending.removesuffix(scheme[0])
    _push_link(state, address, address)
    state.pos = start + len(address)
    return True


def _push_link(state: StateInline, address: str, label: str) -> None:
    state.push("link_open", "a", 1).attrs = {"href": state.md.normalizeLink(address)}
    state.push("text", "", 0).content = label
    state.push("link_close", "a", -1)
