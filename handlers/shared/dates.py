"""A day, as people type it in English. One that could be either of two days is never guessed. Pure."""

import contextlib
import re
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...agent.core import clock
from .typed_text import bare

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NEAR = {"yesterday": -1, "today": 0, "tomorrow": 1}


class Unclear(ValueError):
    """Its message tells a person what to type."""


def now_in(timezone: str | None) -> datetime:
    try:
        return datetime.fromtimestamp(clock.now(), ZoneInfo(timezone or "UTC"))
    except (ZoneInfoNotFoundError, ValueError):
        return now_in(None)


def spell(day: date) -> str:
    return f"{day.day} {_MONTHS[day.month - 1].capitalize()} {day.year}"


def read(typed: str, today: date, *, ahead: bool = False) -> date:
    """With `ahead` the day is known to be in the future, so it may lack its year, or be a weekday."""
    words = [
        word
        for word in re.findall(r"\d+|[^\W\d_]+", bare(typed))
        if word not in ("the", "of", "on", "st", "nd", "rd", "th")
    ]
    days = _readings(words, today, ahead)
    if year_first := re.fullmatch(r"(\d\d)-(\d\d?)-(\d\d?)", bare(typed)):
        days |= _dates([f"20{year_first[1]}"], [(year_first[2], year_first[3])])
    if len(days) > 1:
        raise Unclear(
            f"That could be {' or '.join(map(spell, sorted(days)))}. Type the one that you mean, in that way."
        )
    if not days:
        example = today + timedelta(days=14)
        raise Unclear(f"I cannot read that as a date. Type one such as {spell(example)} or {example}.")
    return days.pop()


def _readings(words: list[str], today: date, ahead: bool) -> set[date]:
    match words:
        case [word] if word in _NEAR:
            return {today + timedelta(days=_NEAR[word])}
        case [word] | ["this" | "next", word] if ahead and (weekday := _number_of(word, _WEEKDAYS)):
            coming = today + timedelta(days=(weekday - today.isoweekday() - 1) % 7 + 1)
            # To some people "next Friday" is the coming one, and to others that of next week.
            this_week = words[0] == "next" and weekday > today.isoweekday()
            return {coming, coming + timedelta(days=7)} if this_week else {coming}
        case [word, *rest] if rest and (weekday := _number_of(word, _WEEKDAYS)):
            return {day for day in _readings(rest, today, ahead) if day.isoweekday() == weekday}
        case [year, month, day] if len(year) == 4 and year.isdecimal():
            return _dates([year], [(month, day)])
        case [first, second, year] if len(year) in (2, 4):
            return _dates([year if len(year) == 4 else f"20{year}"], [(first, second), (second, first)])
        case [first, second] if ahead:
            days = _dates([str(today.year), str(today.year + 1)], [(first, second), (second, first)])
            return {day for day in days if today <= day < today + timedelta(days=365)}
        case _:
            return set()


def _number_of(word: str, names: tuple[str, ...]) -> int | None:
    """For a name or its first three letters or more, counting from 1."""
    return next((number for number, name in enumerate(names, 1) if len(word) > 2 and name.startswith(word)), None)


def _dates(years: list[str], months_and_days: list[tuple[str, str]]) -> set[date]:
    found: set[date] = set()
    for year in years:
        for month, day in months_and_days:
            with contextlib.suppress(ValueError, OverflowError):
                found.add(date(int(year), _number_of(month, _MONTHS) or int(month), int(day)))
    return found
