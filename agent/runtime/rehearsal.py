"""Trying a waiting run against the code that would carry it on, to learn whether it could. Nothing is stored.

It looks each open call up as the driver would, so workflows are replayed and `enabled` callbacks are asked. No tool,
step or model is called. Code that lies beyond a run's open calls is not reached, and so is not judged.
"""

from ..core import next_steps
from ..core.errors import DefinitionError, Invalid, Missing, Stuck
from ..core.state import Call, Run
from ..core.values import as_text
from ..define import direct_calls
from .bound_run import BoundRun
from .host import Host
from .journal import Journal, ReadOnlyJournal


async def obstacle(host: Host, journal: Journal) -> str | None:
    """Why the run could not go on with this host's code, unmasked. Raises `Transient` if a toolset cannot be asked."""
    bound = BoundRun(host, ReadOnlyJournal(journal, journal.run.model_copy(deep=True)))
    try:
        with direct_calls.judged_by(direct_calls.never):
            for call in bound.run.calls.values():
                if _needs_its_code(bound.run, call) and (found := await _obstacle_to(bound, call)):
                    return found
    except Missing as error:
        return f"It needs {error}, which is no longer served."
    except (Stuck, DefinitionError) as error:
        return str(error)
    return None


def _needs_its_code(run: Run, call: Call) -> bool:
    if call.finished or call.refusal is not None or next_steps.dropped(run, call):
        return False
    # A model is given an outside result or an answer as it comes, even if the tool has gone meanwhile.
    wait = run.wait_on(call)
    return not (call.role == "turn" and wait and wait.kind in ("result", "question"))


async def _obstacle_to(bound: BoundRun, call: Call) -> str | None:
    callee = await bound.resolve(call)
    if call.phase == "running":
        # With an open step, a workflow is replayed when that step is looked up.
        if call.kind == "workflow" and all(bound.run.calls[child].finished for child in call.children):
            await (await bound.replay(call)).advance()
        return None
    # A new call has been shown to nobody, so bad arguments are no obstacle: its caller will be told of them.
    if call.phase == "new" or (call.role == "top" and call.kind == "agent"):
        return None
    try:
        checked = callee.parameters.check(as_text(call.values.arguments))
    except Invalid as error:
        return f"{call.tool} no longer takes the arguments that it waits with: {error}"
    enabled = await bound.enabled(callee, call, checked.native)
    return None if enabled else f"{call.tool} is no longer available to its requester."
