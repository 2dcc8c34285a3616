"""Days as people type them."""

from datetime import date

import pytest
from signoff.handlers.shared import dates

WEDNESDAY = date(2027, 1, 6)


@pytest.mark.parametrize(
    "typed",
    [
        *("2027-01-15", "2027/1/15", "15/01/2027", "01/15/2027", "15.1.27", "*15 Jan 2027*.", "January 15th, 2027"),
        *("Friday the 15th of January 2027", "15 jan", "Fri, Jan 15", "15/1"),
    ],
)
def test_a_day_is_understood(typed):
    assert dates.read(typed, WEDNESDAY, ahead=True) == date(2027, 1, 15)


@pytest.mark.parametrize(
    ("typed", "day"),
    [
        ("Tomorrow", "2027-01-07"),
        ("fri", "2027-01-08"),
        ("Wednesday", "2027-01-13"),
        ("next Monday", "2027-01-11"),
        ("2 Jan", "2028-01-02"),
        ("3/3/2027", "2027-03-03"),
    ],
)
def test_a_day_ahead_is_the_next_such(typed, day):
    assert dates.read(typed, WEDNESDAY, ahead=True).isoformat() == day


@pytest.mark.parametrize(
    ("typed", "ahead", "told"),
    [
        ("03/04/2027", True, "4 March 2027 or 3 April 2027"),
        ("next Friday", True, "8 January 2027 or 15 January 2027"),
        *(
            (typed, True, "such as 20 January 2027")
            for typed in ("", "soon", "31/02/2027", "Monday 15 Jan 2027", "9" * 5000 + " 1")
        ),
        *((typed, False, "such as") for typed in ("15 Jan", "Friday", "Jan 2027")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_day_is_never_guessed(typed, ahead, told):
    with pytest.raises(dates.Unclear, match=told):
        dates.read(typed, WEDNESDAY, ahead=ahead)
