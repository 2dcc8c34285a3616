"""What a tool or a workflow has returned, as the event that stores it."""

from ..core import events as ev
from ..core.limits import EXACT_CHARS, NESTING
from ..core.redaction import MASK, describe
from ..core.state import Call, Run
from ..core.values import Unstorable, WithFiles, as_text, plain, secrets_in, too_deep
from . import exact


def returned(run: Run, call: Call, result: object, annotated: exact.Loader | None = None) -> ev.ResultReceived:
    """What a function returned, as data.

    A step's result is kept whole, secrets included, since its workflow gets it back. Any other result is masked.

    A result that cannot be stored is replaced by a sentence that says so. For a step or the top call, the event is then
    marked `failed`, since code would take that sentence for the result.
    """
    result, files = (result.value, list(result.files)) if isinstance(result, WithFiles) else (result, [])
    received = ev.ResultReceived(call=call.id, files=files)
    try:
        if call.role == "step":
            received.value, received.exact = exact.stored(result, annotated)
            received.secrets = secrets_in(result)
        else:
            received.value = plain(result, lambda _: MASK, strict=True)
        if too_deep(received.value):
            problem = f"it is nested more than {NESTING} deep"
        elif len(received.exact) > EXACT_CHARS:
            problem = f"with its types it has {len(received.exact):,} characters, over {EXACT_CHARS:,}"
        else:
            as_text(received.value)
            return received
    except Exception as error:
        problem = str(error) if isinstance(error, Unstorable) else describe(error, run.secrets)
    text = f"{call.tool} ran, but its result cannot be stored as JSON: {problem}"
    return ev.ResultReceived(call=call.id, value=text, failed=call.role in ("step", "top"))
