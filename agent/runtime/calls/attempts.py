"""One attempt at a tool, after its start has been stored, and what its outcome means."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core import events as ev
from ...core import holds, limits, outcomes, safety, transaction
from ...core.errors import ApprovalNeeded, Bail, ReportedFailure, Throttled, ToolError
from ...core.redaction import describe, redact
from ...core.state import Call, Run
from ...core.values import as_text, plain
from ...define.direct_calls import judged_by, noting_untrusted
from ...define.parameters import Checked
from ...define.tools import Callee, Pending
from .. import tracing
from ..bound_run import BoundRun
from ..ctx import AttemptActions
from ..results import returned
from . import plain_calls
from .progress import status_of

log = logging.getLogger("signoff")
_Outcome = Callable[[Run, Call, float], list[ev.Event]]
# The event loop holds tasks only weakly.
_overdue: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Report:
    """The decision that records how an attempt ended, unless a later attempt or a person has overtaken it."""

    call: int
    attempt: int
    # The untrusted tools that the attempt called as plain functions.
    read: list[str]
    outcome: _Outcome | ev.ResultReceived

    def __call__(self, run: Run, now: float) -> list[ev.Event]:
        new = [source for source in self.read if source not in run.untrusted]
        return [*([ev.OutsideRead(call=self.call, sources=new)] if new else []), *self._ending(run, now)]

    def _ending(self, run: Run, now: float) -> list[ev.Event]:
        call, outcome = run.calls.get(self.call), self.outcome
        if call is None or (call.finished and not run.awaits_lost_result(call)):
            return []
        latest = call.attempts == self.attempt and not call.finished
        if not isinstance(outcome, ev.ResultReceived):
            return outcome(run, call, now) if latest and call.under_way else []
        # Any attempt's result shows that the call ran. It is kept until a later attempt that is running has ended.
        return outcomes.taken(run, call, outcome) if latest else [] if outcome.failed or call.early else [outcome]


async def attempt(bound: BoundRun, call: Call, tool: Callee, checked: Checked) -> Report:
    actions = AttemptActions(bound.host, bound.journal, call)
    settle = partial(Report, call.id, call.attempts, actions.read)
    task = asyncio.create_task(_outcome(bound, call, tool, checked, actions))
    task.add_done_callback(lambda _: actions.shown.end())
    try:
        await asyncio.wait([task], timeout=tool.timeout)
    except asyncio.CancelledError:
        task.cancel()
        raise
    if task.done():
        return settle(_lost("It was cancelled.") if task.cancelled() else task.result())

    async def settle_late() -> None:
        # The tool is left running, since cancelling a payment halfway helps nobody. A late result settles the doubt.
        try:
            async with asyncio.timeout(limits.LATE_RESULT_SECONDS):
                while not (await asyncio.wait([task], timeout=1))[0]:
                    # No driver refreshes the run any more, so this empty commit keeps `ctx.cancelled` up to date.
                    with contextlib.suppress(*bound.journal.failures):
                        if actions.minds_cancelling:
                            await bound.journal.commit_fact(transaction.nothing)
            await bound.journal.commit_fact(settle(task.result()))
        except Exception as error:
            log.warning(
                "No late result from %s: %s", tool.name, describe(error, bound.run.secrets), extra={"run": bound.run.id}
            )

    late = asyncio.create_task(settle_late())
    late.add_done_callback(lambda _: task.cancel())
    _overdue.add(late)
    late.add_done_callback(_overdue.discard)
    return settle(_lost(f"It did not finish within {tool.timeout:g} seconds."))


async def _outcome(
    bound: BoundRun, call: Call, tool: Callee, checked: Checked, actions: AttemptActions
) -> _Outcome | ev.ResultReceived:
    outcome = await _executed(bound, call, tool, checked, actions)
    if not actions.saw_cancelled:
        return outcome
    said = f" It said: {as_text(outcome.value)}" if isinstance(outcome, ev.ResultReceived) and outcome.value else ""
    stopped = f"It saw that the run was cancelled, and may have done a part of its work.{said}"
    return ev.ResultReceived(call=call.id, value=redact(stopped, getattr(outcome, "secrets", ())), failed=True)


async def _executed(
    bound: BoundRun, call: Call, tool: Callee, checked: Checked, actions: AttemptActions
) -> _Outcome | ev.ResultReceived:
    ctx = actions.context()
    judge = partial(plain_calls.is_allowed, bound.run, call, ctx)
    try:
        with judged_by(judge), noting_untrusted(actions.read), tracing.executing(bound.run, call):
            result: Any = await tool.execute(checked.native, ctx)
    except Bail as bail:
        value = bail.result
        return lambda run, call, now: [
            *outcomes.finished(run, call, value),
            *outcomes.stopped(run, "bail", value),
        ]
    except ApprovalNeeded as needed:
        # A reviewer approves this text, so nothing in it is masked on a guess.
        reason = redact(as_text(plain(str(needed))), bound.run.secrets, guess=False)[: limits.PREVIEW_CHARS]
        demand = ev.ApprovalDemanded(call=call.id, reason=reason, question=needed.question, acted=needed.acted)
        return lambda run, call, now: [*_undoubted(run, call), demand]
    except ReportedFailure as failure:
        # The tool is known to have ended, and has said why. That leaves nothing to ask a person.
        reported = as_text(plain(f"{failure}\nIt may have taken effect before it failed."))
        return lambda run, call, now: [*_undoubted(run, call), *outcomes.failed(run, call, reported, acted=True)]
    except Throttled as error:
        return _waited_out(error, _raised(bound.run, call, tool, error))
    except Exception as error:
        return _raised(bound.run, call, tool, error)
    if isinstance(result, Pending):
        return lambda run, call, now: _pending(run, call, now, result, actions.shown.stored)
    return returned(bound.run, call, result, tool.load_result)


def _raised(run: Run, call: Call, tool: Callee, error: Exception) -> _Outcome:
    """What a tool's exception means. Only a `ToolError` says that nothing happened, and only in this attempt."""
    harmless = isinstance(error, ToolError)
    problem = as_text(plain(str(error))) if harmless else describe(error, run.secrets)
    if call.attempts > 1:
        return _lost(f"This attempt did nothing, but an earlier one may have run. {problem}" if harmless else problem)
    # A step that a workflow's approval or budget allowed is as risky as a call with a policy of its own.
    risky = call.has_policy or bool(safety.answerable(run, call))
    if isinstance(error, tool.unsure) or (risky and not harmless):
        return _lost(problem)
    return lambda run, call, now: outcomes.failed(run, call, problem, acted=not harmless)


def _waited_out(error: Throttled, otherwise: _Outcome) -> _Outcome:
    """For a throttled call: its start is taken back, so it keeps its approval and is checked again after the wait."""

    def outcome(run: Run, call: Call, now: float) -> list[ev.Event]:
        pause = max(error.after or 0, min(2**call.not_entered, 60))
        if call.phase != "running" or call.not_entered >= limits.THROTTLED_RETRIES or pause > limits.THROTTLED_SECONDS:
            return otherwise(run, call, now)
        return holds.never_entered(run, call, holds.Hold(str(error), until=now + pause, every=None))

    return outcome


def _lost(why: str) -> _Outcome:
    return lambda run, call, now: [ev.CallLost(call=call.id, error=why)] if call.phase == "running" else []


def _pending(run: Run, call: Call, now: float, pending: Pending, own_progress: str | None) -> list[ev.Event]:
    """Opens the wait for an outside result.

    The `Pending`'s status replaces the tool's own progress text. Progress that has come from outside meanwhile is kept.
    """
    until = now + pending.eta.total_seconds() if pending.eta else None
    status = status_of(run, pending.status)
    replaced = [ev.Progressed(call=call.id, status=status)] if call.progress == own_progress else []
    opened = ev.WaitOpened(wait=run.next_wait, call=call.id, kind="result", prompt=status, until=until)
    return [*_undoubted(run, call), *replaced, opened]


def _undoubted(run: Run, call: Call) -> list[ev.Event]:
    """Closes the wait that opened because this attempt was taken for lost."""
    doubt = run.wait_on(call)
    return [ev.WaitClosed(wait=doubt.id, outcome="answered")] if doubt else []
