"""The tool's `check` still passes."""

from ...core.errors import ToolError
from .. import card_text
from .answers import Answer, Go, Refuse, Start, cannot_tell


async def passes(start: Start) -> Answer:
    if start.callee.check is None:
        return Go()
    try:
        await start.callee.check(start.checked.native, start.bound.context(start.call))
    except ToolError as error:
        return Refuse(card_text.objection(start.bound, start.callee, start.checked, error))
    except Exception as error:
        # Only the type is named, since a hold with other words is stored and shown afresh.
        return cannot_tell(f"The check of {start.call.tool} raises {type(error).__name__}.") if start.is_gated else Go()
    return Go()
