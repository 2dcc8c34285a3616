"""A secret of any length or shape is masked, and no more than that."""

import base64
import json
import random
import sys
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from pydantic import TypeAdapter, ValidationError
from signoff.agent.core import redaction
from signoff.agent.core.redaction import MASK, describe, redact, remember

KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B+/AQEFAASC\n  kcwggSjAgEAAoIBAQC7\nZq==\n-----END KEY-----"
LONG = "Zk3Qw8Lm1Xv6Tb9Rn4Yc7Hd2Jf5Gs0PaUe8Wi3Ko6Nx1Mz4Bq7Vt2Cy5Dr9Fh0L"
DSN = "postgres://app:hunter2@db.prod.example.com:5432/orders"
SECRETS = ["7", "é", "ab", "a'b", "1234", 'pä"ss\\wörd', "it's a b/c&d=😀", "one\r\ntwo", "a\tb  c", KEY, LONG]
QUOTINGS = {
    "plain": str,
    "collapsed": lambda text: " ".join(text.split()),
    "unix lines": lambda text: text.replace("\r\n", "\n"),
    "json": lambda text: json.dumps(text)[1:-1],
    "json, not ascii": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "repr": lambda text: repr(text)[1:-1],
    "repr beside a quote": lambda text: repr(f'"{text}')[2:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "repr of json": lambda text: repr(json.dumps(text))[2:-2],
    "path": quote,
    "url": lambda text: quote(text, safe=""),
    "form": quote_plus,
}


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())


@pytest.mark.parametrize("quoting", QUOTINGS)
def test_a_secret_is_masked_however_it_is_quoted(quoting):
    for secret in SECRETS:
        for guess in (True, False):
            assert redact(f"got <{QUOTINGS[quoting](secret)}>.", [secret], guess=guess) == f"got <{MASK}>.", secret


@pytest.mark.parametrize("text", ["{}", "pin={}", "'{}'", "is {}.", "{}, then", "line\\n{}", "pin%20{}&x", "u:{}@h"])
def test_a_short_secret_is_masked_where_it_stands_alone(text):
    for secret in ("1", "ab", "x9z", "#"):
        assert redact(text.format(secret), [secret]) == text.format(MASK)


def test_a_short_secret_leaves_words_and_amounts_readable():
    text = "pay 1,000 or 0.1 or 1.50 or 210 or -5 to abe at the lab"
    assert redact(text, ["1", "ab", "000", "50", "-"]) == text


def test_an_empty_or_blank_secret_masks_nothing():
    assert redact("a  b\n" + " " * 40, ["", " ", "\n", " " * 20]) == "a  b\n" + " " * 40


def test_each_line_of_a_secret_is_masked_alone_or_indented():
    for line in KEY.splitlines():
        assert redact(f"bad line: {line.strip()}!", [KEY]) == f"bad line: {MASK}!"
    assert redact(textwrap.indent(KEY, "> "), [KEY]).split() == [">", MASK] * 5
    assert redact("ab and {}", ["{\nab\n}"]) == f"{MASK} and {{}}"


def test_an_exception_that_quotes_several_lines_is_described_without_them():
    assert describe(ValueError(f"bad key\n{KEY}\nat 3"), iter([KEY])) == f"ValueError: bad key {MASK} at 3"
    assert describe(ValueError("x" * 1_980 + LONG), [LONG]).endswith("x" + MASK)
    assert describe(KeyError("\ud83d!"), ["\ud83d!"]) == f"KeyError: '{MASK}'"


@pytest.mark.parametrize("secret", [LONG, KEY], ids=["long", "lines"])
@pytest.mark.parametrize("around", [str, lambda secret: {"the_password": secret, "region": "eu"}], ids=["bare", "dict"])
def test_what_pydantic_leaves_of_a_long_secret_is_masked(secret, around):
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(int).validate_python(around(secret))
    assert secret[:5] in str(caught.value) and secret[-5:] in str(caught.value)
    assert f"'{MASK}...{MASK}'" in describe(caught.value, [secret])


@pytest.mark.parametrize("gap", ["...", "…", " ... ", " [...] "])
def test_both_ends_of_an_elided_secret_are_masked(gap):
    for size in range(3, 30):
        assert redact(f"'{LONG[:size]}{gap}{LONG[-size:]}'", [LONG]) == f"'{MASK}{gap}{MASK}'"
    assert redact(f"bathe{gap}endless", ["the secret's end"]) == f"bathe{gap}endless"


def test_any_sixteen_characters_of_a_secret_are_masked():
    for start in range(len(LONG) - 15):
        for padding in ("", " " * 600):
            assert redact(f"near ({LONG[start : start + 16]}){padding}", [LONG, KEY]) == f"near ({MASK}){padding}"


@pytest.mark.parametrize(
    ("text", "secrets"),
    [("abcdefgh", ["abcde", "defgh"]), ("abcdefgh", ["abcdefgh", "cdef"]), ("ababab", ["abab"])],
)
def test_secrets_that_overlap_become_one_mask(text, secrets):
    assert redact(f"({text})", secrets) == f"({MASK})"


def test_a_secret_inside_a_credential_does_not_leave_the_rest_of_it_showing():
    assert redact("token xoxb-1234-abcdefgh", ["1234"]) == f"token {MASK}"


def test_a_remembered_secret_is_masked_everywhere():
    remember(LONG)
    assert redact(f"{LONG} {LONG[:20]}") == f"{MASK} {MASK}"


def test_what_is_being_approved_loses_only_whole_secrets_and_their_long_lines():
    secrets = [DSN, "9000\nprod\nthe second line", "x" * 20 + " rm -rf /var/lib/orders " + "y" * 20]
    shown = "rm -rf /var/lib/orders on db.prod.example.com:5432 for 9000 with sk-looks-like-a-key; postgres..."
    assert redact(f"{shown} {DSN} the second line", secrets, guess=False) == f"{shown} {MASK} {MASK}"


def test_no_random_secret_survives_and_the_words_around_it_do():
    chance = random.Random(9)
    for _ in range(300):
        secrets = ["".join(chance.choices("ab1 \n'\"\\%/é😀", k=chance.randint(0, 40))) + "z" for _ in range(3)]
        quoted = [chance.choice(list(QUOTINGS.values()))(secret.strip()) for secret in secrets]
        assert redact(" | ".join(quoted), secrets) == " | ".join([MASK] * 3), secrets


def steps(text, secrets):
    """How many lines of Python it takes to mask this."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        redact(text, secrets)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("unit", ["a", "a ", "...", "aaa…", "://a:"])
def test_work_is_linear_in_the_text_and_constant_without_secrets(unit):
    small, large = (steps(unit * size, ["a", "aaaa", "a" * (size // 2)]) for size in (1_000, 4_000))
    assert large < 5 * small
    assert steps(unit * 2_000, []) == steps(unit, [])


@pytest.mark.parametrize("login", ["app:pässword", "pässword:"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_basic_header_that_was_made_from_a_secret_is_masked(login, encoding):
    header = f"{{'Authorization': 'Basic {base64.b64encode(login.encode(encoding)).decode()}'}}"
    assert redaction.redact(header, ["pässword"], guess=False) == f"{{'Authorization': 'Basic {redaction.MASK}'}}"


def test_any_basic_header_is_masked_in_an_error_and_plain_words_are_not():
    assert (
        redaction.redact("Basic YXBwOnNlY3JldA== is basic information")
        == f"Basic {redaction.MASK} is basic information"
    )
