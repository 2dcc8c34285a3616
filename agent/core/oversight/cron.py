"""Cron text in a named zone, read as a crontab reads it.

Across a change of summer time, a fixed time that is skipped comes at the first moment after the gap, and one that
happens twice counts once. Text whose hour or minute begins with * goes by the clock, and so loses or gains an hour.
"""

import math
from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from ..errors import DefinitionError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_QUOTES = " \"'“”‘’"
_SHAPE = "It has five fields (minute, hour, day of the month, month and weekday), such as '0 9 * * mon-fri'"


class Cron(NamedTuple):
    text: str
    timezone: str

    @classmethod
    def checked(cls, text: object, timezone: object, owner: str) -> Self:
        """From what a developer wrote. Raises `DefinitionError`, whose message begins with `owner`."""
        zone = str(timezone).strip(_QUOTES).replace(" ", "_").lower()
        if (known := next((name for name in available_timezones() if name.lower() == zone), None)) is None:
            raise DefinitionError(f"{owner}: {timezone!r} is no time zone. Name one such as 'Europe/Berlin' or 'UTC'")
        fields = " ".join(str(text).strip(_QUOTES).lower().replace("–", "-").split())
        cron = cls(_NICKNAMES.get(fields, fields), known)
        if len(cron.text.split()) != 5:
            raise DefinitionError(f"{owner}: {text!r} is not cron text. {_SHAPE}")
        try:
            if cron.after(0) == math.inf:
                raise DefinitionError(f"{owner}: the cron text {text!r} names a day that never comes")
        except CronSimError as error:
            raise DefinitionError(f"{owner}: {text!r} is not cron text ({str(error).lower()}). {_SHAPE}") from None
        return cron

    def after(self, at: float) -> float:
        """Its first time that is later than `at`, or infinity."""
        times = (time.timestamp() for time in self._from(at))
        # In the hour that is repeated when summer time ends, cronsim may first give a time that has already passed.
        return next((time for time in times if time > at), math.inf)

    @property
    def words(self) -> str:
        """Such as "At 09:00 on Monday through Friday (Europe/Berlin)"."""
        return f"{self._from(0).explain()} ({self.timezone})"

    def _from(self, at: float) -> CronSim:
        return CronSim(self.text, datetime.fromtimestamp(at, ZoneInfo(self.timezone)))
