"""What a check of `signoff doctor` gives."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    text: str
    # Left empty where the text says it.
    fix: str = ""


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, fix: str = "") -> Finding:
    return Finding("warn", text, fix)


def failure(text: str, fix: str = "") -> Finding:
    return Finding("FAIL", text, fix)
