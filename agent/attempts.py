"""Rule 4: one attempt at a tool, after its start has been stored, and what its outcome means."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import events as ev
from . import limits, outcomes
from .arguments import Checked
from .context import Context
from .errors import ApprovalNeeded, Bail, ToolError
from .redaction import describe
from .scope import Scope
from .state import Call, Run
from .tools import Callee, Pending
from .values import as_text, plain

log = logging.getLogger("signoff")
_Outcome = Callable[[Run, Call, float], list[ev.Event]]
# The event loop holds tasks only weakly.
_overdue: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Report:
    """The decision that records how an attempt ended, unless a later one or a person has overtaken it."""

    call: int
    attempt: int
    outcome: _Outcome

    def __call__(self, run: Run, now: float) -> list[ev.Event]:
        call = run.calls.get(self.call)
        if call is None or call.finished or call.attempts != self.attempt:
            return []
        return self.outcome(run, call, now)


async def attempt(scope: Scope, call: Call, tool: Callee, checked: Checked) -> Report:
    settle = partial(Report, call.id, call.attempts)
    task = asyncio.create_task(_outcome(scope, call, tool, checked))
    try:
        await asyncio.wait([task], timeout=tool.timeout)
    except asyncio.CancelledError:
        task.cancel()
        raise
    if task.done():
        return settle(_lost("It was cancelled.") if task.cancelled() else task.result())

    async def settle_late() -> None:
        # Cancelling a payment halfway would help nobody, and its result would settle the doubt.
        try:
            await scope.journal.commit_fact(settle(await asyncio.wait_for(task, limits.LATE_RESULT_SECONDS)))
        except Exception as error:
            log.warning("No late result from %s: %s", tool.name, describe(error), extra={"run": scope.run.id})

    late = asyncio.create_task(settle_late())
    _overdue.add(late)
    late.add_done_callback(_overdue.discard)
    return settle(_lost(f"It did not finish within {tool.timeout:g} seconds."))


async def _outcome(scope: Scope, call: Call, tool: Callee, checked: Checked) -> _Outcome:
    # A step that a workflow's approval allowed is as risky as a call with a policy of its own.
    risky = call.has_policy or scope.run.authority(call) is not None
    try:
        result: Any = await tool.execute(checked.native, Context(scope, call, acts=True))
    except Bail as bail:
        value = bail.result
        return lambda run, call, now: [
            *outcomes.finished(run, call, value),
            *outcomes.stopped(run, "bail", value),
        ]
    except ApprovalNeeded:
        return lambda run, call, now: [*_undoubted(run, call), ev.ApprovalDemanded(call=call.id)]
    except Exception as error:
        problem = as_text(plain(str(error))) if isinstance(error, ToolError) else describe(error)
        if isinstance(error, tool.unsure) or (risky and not isinstance(error, ToolError)):
            return _lost(problem)
        return lambda run, call, now: outcomes.finished(run, call, problem, failed=True)
    if isinstance(result, Pending):
        return lambda run, call, now: _pending(run, call, now, result)
    finish = outcomes.returned(scope.run, call, result)
    return lambda run, call, now: finish(run, call)


def _lost(why: str) -> _Outcome:
    return lambda run, call, now: [ev.CallLost(call=call.id, error=why)] if call.phase == "running" else []


def _pending(run: Run, call: Call, now: float, pending: Pending) -> list[ev.Event]:
    until = now + pending.eta.total_seconds() if pending.eta else None
    status = as_text(plain(pending.status))[: limits.SUMMARY_CHARS]
    opened = ev.WaitOpened(wait=run.next_wait, call=call.id, kind="result", prompt=status, until=until)
    return [*_undoubted(run, call), opened]


def _undoubted(run: Run, call: Call) -> list[ev.Event]:
    """Closes the wait that opened because this attempt was taken for lost."""
    doubt = run.wait_on(call)
    return [ev.WaitClosed(wait=doubt.id, outcome="answered")] if doubt else []
