"""The window of each stage that matches the call is open: the one that was stored, and the one in force."""

import math

from ...core import clock, safety
from ...core.holds import Hold
from ...core.oversight import windows
from .answers import Answer, Ask, Go, Start

# A held call is looked at this often, since a deploy may move the window.
LOOK_SECONDS = 600


async def is_open(start: Start) -> Answer:
    terms, now = await start.windows(), clock.now()
    if (opens := windows.first_open(terms, now)) == now:
        return Go()
    if opens < math.inf:
        hours = " and ".join(map(windows.words, terms))
        return Hold(f"It runs only in its window, which opens {hours}.", until=opens, every=LOOK_SECONDS)
    required = await start.required()
    stored = start.approval.stages if start.approval else start.call.excused
    stages = safety.covering(required.stages, [stage.model_copy(update={"window": None}) for stage in stored])
    return Ask(required._replace(stages=stages), "Its window has moved, and is never open together with the old one.")
