"""Lengths of time as an operator types them."""

import re

from ..setup.errors import SetupError

_UNITS = {
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hrs?|hours?": 3_600,
    "d|days?": 86_400,
    "w|weeks?": 604_800,
    "y|years?": 31_557_600,
}


def length(text: str, option: str) -> float | None:
    """Seconds, for a number with a unit, such as 36h or 7d. None for any other text."""
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]+)", text.strip().lower())):
        return None
    number, unit = found.groups()
    if unit == "m":
        raise SetupError(f"{option} {text!r} could be minutes or months. Write {number}min, or count in days (90d).")
    return next((float(number) * seconds for pattern, seconds in _UNITS.items() if re.fullmatch(pattern, unit)), None)


def duration(text: str, option: str, *, m_is_minutes: bool = False) -> float:
    """Seconds, for a length of time above zero. A bare number is seconds."""
    typed = text.strip().lower()
    ending = "s" if typed[-1:].isdecimal() else "in" if m_is_minutes and typed.endswith("m") else ""
    if not (seconds := length(typed + ending, option)):
        raise SetupError(f"{option} {text!r} is not a length of time. Write one such as 90s, 30min, 36h or 7d.")
    return seconds
