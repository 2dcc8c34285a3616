"""Keeps credentials and `SecretStr` values out of text that people read.

Every place to hide is found in the text as it was given, and places that overlap become one mask. Masking one
secret therefore cannot break up another and leave the rest of it showing. The cost is linear in the text.

A mask also takes words away from a reviewer. So it covers only the characters that matched, it is always
visible, and what is being approved is masked with `guess=False`, which needs a whole secret or a whole line of
one. A database's host name stays readable there, although it is also part of a secret connection string.
"""

import base64
import contextlib
import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, cast
from urllib.parse import quote, quote_plus

from pydantic import JsonValue

MASK = "••••••••"
# The shortest secret that is hidden inside a longer word. Hiding every "1" or "ab" would garble the text, so a
# shorter one is hidden only where it stands alone.
SHORTEST_HIDDEN = 4
# Without `guess`, a shorter line of a secret is not hidden alone: "true" or "9000" may be what is being approved.
SHORTEST_LINE = 8
# With `guess`, this many characters in a row from a secret are hidden wherever they occur.
FRAGMENT = 16
# Next to an ellipsis, this much of a secret's start or end is enough.
SHORTEST_STUB = 3

Span = tuple[int, int]

_CREDENTIAL = re.compile(
    r"\b(?:xox[a-z]|xapp)-[\w-]{6,}|\bsk-[\w*-]{12,}|\bsignoff_[\w.-]{1,40}_[0-9a-f]{40}|(?<=://)[^\s/:@]*:[^\s/]+(?=@)"
)
_BASIC = re.compile(r"\b[Bb]asic +([A-Za-z0-9+/]{4,}=*)")
_ELLIPSIS = re.compile(r" ?\[?(?:\.{3,}|…)\]? ?")
# A word may begin after an escape such as \n or %20. Neither "1,000" nor "0.1" has a word "1" in it.
_WORD_START = re.compile(r"(?:(?<!\w)|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))(?!(?<=\d[.,])\d)")
_WORD_END = re.compile(r"(?!\w|(?<=\d)[.,]\d)")
_known: set[str] = set()


def remember(*secrets: str) -> None:
    """Hide these values, such as the process's own tokens, from now on."""
    _known.update(secrets)


def redact(text: str, secrets: Iterable[str] = (), *, guess: bool = True) -> str:
    """Mask known secrets and, with `guess`, whatever looks like a credential or like a piece of a known secret."""
    spans = [found.span() for found in _CREDENTIAL.finditer(text)] if guess else []
    hidden = frozenset((*secrets, *_known))
    spans += _logins(text, hidden, guess)
    if hidden:
        whole, every = _all_spellings(hidden, 1 if guess else SHORTEST_LINE)
        spans += [span for spelling in every if spelling in text for span in _occurrences(text, spelling)]
        if guess:
            spans += [*_fragments(text, whole), *_stubs(text, whole)]
    return _masked(text, spans) if spans else text


def _logins(text: str, secrets: Collection[str], guess: bool) -> Iterator[Span]:
    """Each `Basic` header that has a secret in its Base64 or, with `guess`, any name and password."""
    for found in _BASIC.finditer(text) if "asic" in text else ():
        with contextlib.suppress(ValueError):
            raw = base64.b64decode(f"{found[1]}==")
            # Some HTTP clients encode a password as Latin-1.
            logins = [raw.decode(errors="replace"), raw.decode("latin-1")]
            is_known = any(secret and secret in login for secret in secrets for login in logins)
            if b":" in raw and (is_known or (guess and raw.isascii() and logins[0].isprintable())):
                yield found.span(1)


def describe(error: BaseException, secrets: Iterable[str] = ()) -> str:
    """One line that names an exception and its cause."""
    text = " ".join(redact(str(error), secrets).split()).encode(errors="replace").decode()
    return (f"{type(error).__name__}: {text}" if text else type(error).__name__)[:2000]


@functools.lru_cache(maxsize=16)
def _all_spellings(secrets: frozenset[str], shortest_line: int) -> tuple[frozenset[str], frozenset[str]]:
    """The ways to write any of these secrets whole, and then those together with the ways to write a line of one."""
    whole = frozenset(spelling for secret in secrets for spelling in _whole_spellings(secret))
    return whole, whole.union(*(_line_spellings(secret, shortest_line) for secret in secrets))


@functools.lru_cache(maxsize=256)
def _whole_spellings(secret: str) -> frozenset[str]:
    """The ways to write all of a secret. One that is only white space has none."""
    secret = secret.strip()
    lines = secret.splitlines()
    reflowed = {secret, " ".join(secret.split()), *(end.join(lines) for end in ("\n", "\r\n", ""))}
    return frozenset(spelling for form in reflowed if form for spelling in _spellings(form))


@functools.lru_cache(maxsize=256)
def _line_spellings(secret: str, shortest: int) -> frozenset[str]:
    """The ways to write one line of a secret. A line of punctuation, such as a lone brace, gives nothing away."""
    lines = {line.strip() for line in secret.splitlines()}
    telling = (line for line in lines if len(line) >= shortest and any(map(str.isalnum, line)))
    return frozenset(spelling for line in telling for spelling in _spellings(line))


def _spellings(text: str) -> set[str]:
    """The text as it is, in a URL, in Base64, and escaped once or twice, as when a repr quotes a JSON body."""
    raw = text.encode(errors="replace")
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), url) for url in in_urls}
    encoded = {base64.b64encode(raw).decode().rstrip("=")} if len(raw) >= SHORTEST_LINE else set[str]()
    return {text, *in_urls, *encoded, *(twice for once in _escaped(text) for twice in (once, *_escaped(once)))}


def _escaped(text: str) -> set[str]:
    """What stands between the quotes in JSON, in a repr and in the repr of bytes."""
    in_json = {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    # Python escapes ' only in a string that also holds ", and that may be elsewhere in the string.
    in_repr = {repr(text + '"')[1:-2], repr(text.encode(errors="replace") + b'"')[2:-2]}
    return in_json | in_repr | {spelling.replace("\\'", "'") for spelling in in_repr}


def _occurrences(text: str, spelling: str) -> Iterator[Span]:
    size = len(spelling)
    # Looking for a long one at every place inside itself would take quadratic time on "aaaa…".
    step = 1 if size < FRAGMENT else size
    start = text.find(spelling)
    while start >= 0:
        if size >= SHORTEST_HIDDEN or (_WORD_START.match(text, start) and _WORD_END.match(text, start + size)):
            yield start, start + size
        start = text.find(spelling, start + step)


def _fragments(text: str, spellings: Collection[str]) -> Iterator[Span]:
    """Each place where the text has `FRAGMENT` characters in a row in common with a secret."""
    shared = _shared_windows(text, "\0".join(spellings))
    for start, window in enumerate(_windows(text) if shared else ()):
        if window in shared and not window.isspace():
            yield start + FRAGMENT - len(window.lstrip()), start + len(window.rstrip())


def _shared_windows(one: str, other: str) -> set[str]:
    shorter, longer = (one, other) if len(one) < len(other) else (other, one)
    # Searching a string is some hundreds of times as fast as cutting it into windows.
    if len(shorter) < 500:
        # A quick test first. Cut the text into pieces of half a window: every window contains a whole piece, so if the
        # other text has no piece, it has no window either.
        half = FRAGMENT // 2
        halves = (shorter[start : start + half] for start in range(0, len(shorter) - half + 1, half))
        shares = any(map(longer.__contains__, halves))
        return {window for window in _windows(shorter) if window in longer} if shares else set()
    return set(_windows(shorter)).intersection(_windows(longer))


def _windows(text: str) -> Iterator[str]:
    return (text[start : start + FRAGMENT] for start in range(len(text) - FRAGMENT + 1))


def _stubs(text: str, spellings: Collection[str]) -> Iterator[Span]:
    """The start of a secret before an ellipsis and its end after one, as in pydantic's `input_value='abc...xyz'`."""
    if "..." not in text and "…" not in text:
        return
    sizes = range(SHORTEST_STUB, FRAGMENT)
    heads = {spelling[:size] for spelling in spellings for size in sizes if size < len(spelling)}
    tails = {spelling[-size:] for spelling in spellings for size in sizes if size < len(spelling)}
    for gap in _ELLIPSIS.finditer(text):
        before, after = gap.span()
        for size in sizes:
            if size <= before and text[before - size : before] in heads and _WORD_START.match(text, before - size):
                yield before - size, before
            if text[after : after + size] in tails and _WORD_END.match(text, after + size):
                yield after, after + size


def _masked(text: str, spans: Iterable[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join(parts) + text[done:]


Schema = dict[str, Any]


def is_password(schema: Schema) -> bool:
    """Whether the schema asks for a password as the whole answer."""
    return any(option.get("format") == "password" for option in _options(schema, schema))


def passwords_in(value: JsonValue, schema: Schema) -> Iterator[str]:
    return _find(value, schema, schema)


def _find(value: JsonValue, schema: object, root: Schema) -> Iterator[str]:
    for option in _options(schema, root):
        if isinstance(value, str) and option.get("format") == "password":
            yield value
        elif isinstance(value, dict):
            fields: Schema = option.get("properties", {})
            for name, inner in value.items():
                yield from _find(inner, fields.get(name, option.get("additionalProperties")), root)
        elif isinstance(value, list):
            first: list[Schema] = option.get("prefixItems", [])
            for number, inner in enumerate(value):
                yield from _find(inner, first[number] if number < len(first) else option.get("items"), root)


def _options(schema: object, root: Schema) -> Iterator[Schema]:
    """The schema, and each that it refers to or offers as an alternative."""
    if isinstance(schema, dict):
        own = cast(Schema, schema)
        yield own
        target = root.get("$defs", {}).get(own.get("$ref", "").rpartition("/")[2])
        for inner in (target, *own.get("anyOf", ()), *own.get("oneOf", ()), *own.get("allOf", ())):
            yield from _options(inner, root)
