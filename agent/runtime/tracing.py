"""OpenTelemetry spans, under the GenAI conventions. Without a tracer provider each function here does nothing.

A span cannot stay open across replicas or days, and nothing is stored for tracing. So the ids of a run's trace and of
its root span are made from the run's id, and any process can add to the trace:

    run support                    the root, which only marks the start
      invoke_agent support         one for each stretch in which a driver works on that agent or workflow
        turn support
          chat MODEL
      wait approval                sent by whoever closes the wait, with its whole length
      invoke_agent support
        execute_tool refund        one for each attempt
      end done

An exception's message may quote a secret, so only its type is recorded.
"""

import contextlib
import copy
import dataclasses
import hashlib
import os
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..core import events as ev
from ..core.errors import ApprovalNeeded, Bail
from ..core.next_steps import Step
from ..core.state import Call, Run, Wait
from ..core.values import as_text
from ..core.views import MaskedCall, MaskedRun
from ..models.model import Prompt, Reply
from ..models.openai_model import OpenAIModel
from .host import Host
from .journal import Journal

if TYPE_CHECKING:
    from opentelemetry.trace import Span

Attributes = dict[str, Any]
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_FRAMES = ("agent", "workflow")
_FAILURES = ("error", "partial", "unknown", "failed")
_OFF = contextlib.nullcontext()
_drive: ContextVar["_Drive | None"] = ContextVar("drive", default=None)


def _is_on() -> bool:
    """Whoever set a provider has imported OpenTelemetry, so we never have to."""
    api: Any = sys.modules.get("opentelemetry.trace")
    return bool(api) and not isinstance(api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider)


def traced(host: Host) -> Host:
    """The host, with a span for each request to its model. An agent of another framework reports its own."""
    if _is_on() and isinstance(host.model, OpenAIModel):
        return dataclasses.replace(host, model=_TracedModel(host.model))
    return host


def driving(journal: Journal) -> AbstractContextManager[object]:
    """Around all that one driver does."""
    return _Drive(journal).holding() if _is_on() else _OFF


def stepping(step: Step) -> AbstractContextManager[object]:
    """Around a step, so that the spans of callbacks, tools and other frameworks join the trace."""
    return drive.step(step) if (drive := _drive.get()) else _OFF


def executing(run: Run, call: Call) -> AbstractContextManager[object]:
    """Around one attempt at a tool."""
    if not (drive := _drive.get()):
        return _OFF
    agent = next((frame.tool for frame in run.lineage(call) if frame.kind == "agent"), None)
    captures = os.environ.get(CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.type": "function",
        "gen_ai.agent.name": agent,
        "gen_ai.tool.call.arguments": as_text(MaskedCall(run, call).arguments) if captures else None,
        "signoff.call.id": run.call_id(call.id),
        "signoff.attempt": call.attempts,
    }
    return drive.trace.current(f"execute_tool {call.tool}", attributes)


def written(before: Iterable[Wait], run: Run, events: Sequence[ev.Event]) -> None:
    """Send the spans of the waits and runs that a write has ended.

    `before` are the run's waits before the write, since the run forgets a timer as it closes.
    """
    if not _is_on():
        return
    trace, waits = _Trace(run.id), {wait.id: wait for wait in before} | run.waits
    for event in events:
        if isinstance(event, ev.WaitClosed) and (wait := waits.get(event.wait)):
            trace.past(f"wait {wait.kind}", wait.opened, event.at, _about_wait(run, wait, event), event.outcome)
        elif isinstance(event, ev.Ended):
            trace.past(f"end {event.status}", event.at, event.at, {"signoff.by": event.by}, event.status)


def _about_wait(run: Run, wait: Wait, closed: ev.WaitClosed) -> Attributes:
    call = MaskedRun(run).call(wait.call)
    return {
        "signoff.wait.id": run.wait_id(wait.id),
        "signoff.call.id": run.call_id(wait.call),
        "signoff.tool": call and call.tool,
        "signoff.policies": [stage.name for stage in wait.stages if stage.name] or None,
        "signoff.by": closed.by,
    }


class _Trace:
    """One run's trace. It also serves as the SDK's id generator for the root span."""

    def __init__(self, run_id: str) -> None:
        from opentelemetry import context, trace

        self._api, self._run_id, self._nowhere = trace, run_id, context.Context()
        self._tracer = trace.get_tracer("signoff")
        self._digest = hashlib.sha256(run_id.encode()).digest()
        # Each process asks the sampler what it would say of the root, so that a run is kept or dropped whole.
        sampler: Any = getattr(self._tracer, "sampler", None)
        trace_id = self.generate_trace_id()
        kept = not sampler or sampler.should_sample(self._nowhere, trace_id, "run").decision.is_sampled()
        flags = trace.TraceFlags(trace.TraceFlags.SAMPLED if kept else trace.TraceFlags.DEFAULT)
        root = trace.SpanContext(trace_id, self.generate_span_id(), is_remote=True, trace_flags=flags)
        self.root: Span = trace.NonRecordingSpan(root)

    def generate_trace_id(self) -> int:
        return int.from_bytes(self._digest[:16])

    def generate_span_id(self) -> int:
        return int.from_bytes(self._digest[16:24])

    def is_trace_id_random(self) -> bool:
        return False

    def begin(self, run: Run) -> None:
        """Send the root, with a link to the span of whoever runs this. Only the SDK lets us choose a span's ids."""
        if not hasattr(self._tracer, "id_generator"):
            return
        tracer: Any = copy.copy(self._tracer)
        tracer.id_generator = self
        caller, at = self._api.get_current_span().get_span_context(), _nanoseconds(run.started)
        links = [self._api.Link(caller)] if caller.is_valid else []
        attributes = self._with_ids({"signoff.requester": run.requester.id})
        tracer.start_span(f"run {run.agent}", self._nowhere, attributes=attributes, links=links, start_time=at).end(at)

    def start(self, name: str, attributes: Attributes, parent: "Span | None" = None, **options: Any) -> "Span":
        under = self._api.set_span_in_context(parent) if parent else None
        return self._tracer.start_span(name, under, attributes=self._with_ids(attributes), **options)

    def end(self, span: "Span", at: int, outcome: str | None) -> None:
        """A rejection or an expiry is an outcome, and no error."""
        if outcome:
            span.set_attribute("signoff.outcome", outcome)
        if outcome in _FAILURES:
            self._fail(span, outcome)
        span.end(at)

    def past(self, name: str, since: float, until: float, attributes: Attributes, outcome: str) -> None:
        self.end(self.start(name, attributes, self.root, start_time=_nanoseconds(since)), _nanoseconds(until), outcome)

    def under(self, span: "Span", *, ends: bool = False) -> AbstractContextManager["Span"]:
        return self._api.use_span(span, end_on_exit=ends, record_exception=False, set_status_on_exception=False)

    @contextlib.contextmanager
    def current(self, name: str, attributes: Attributes, *, client: bool = False) -> Generator["Span"]:
        kind = self._api.SpanKind.CLIENT if client else self._api.SpanKind.INTERNAL
        with self.under(self.start(name, attributes, kind=kind), ends=True) as span:
            try:
                yield span
            except (Bail, ApprovalNeeded):
                raise
            except Exception as error:
                self._fail(span, type(error).__name__)
                raise

    def _fail(self, span: "Span", how: str) -> None:
        span.set_attribute("error.type", how)
        span.set_status(self._api.StatusCode.ERROR)

    def _with_ids(self, attributes: Attributes) -> Attributes:
        ids = {"gen_ai.conversation.id": self._run_id, "signoff.run.id": self._run_id}
        return ids | {name: value for name, value in attributes.items() if value is not None}


class _Drive:
    """The spans of the agents and workflows that one driver works on. Each ends when its last step did."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self.trace = journal, _Trace(journal.run.id)
        self._frames: dict[int, Span] = {}
        self._last_step: dict[int, int] = {}

    @contextlib.contextmanager
    def holding(self) -> Generator[None]:
        if _is_untouched(self._journal.run):
            self.trace.begin(self._journal.run)
        token = _drive.set(self)
        try:
            yield
        finally:
            _drive.reset(token)
            self._end(list(self._frames))

    @contextlib.contextmanager
    def step(self, step: Step) -> Generator[None]:
        run = self._journal.run
        # Finished frames are ended now, since this step may make the head forget them.
        self._end([number for number in self._frames if number not in run.calls or run.calls[number].finished])
        call, span = run.calls[step.call], self.trace.root
        lineage = () if call.role == "cleanup" else run.lineage(call)
        frames = [frame for frame in lineage if frame.kind in _FRAMES and frame.phase == "running"]
        for frame in reversed(frames):
            span = self._frames[frame.id] = self._frames.get(frame.id) or self._invoke(frame, span)
        about = {"gen_ai.agent.name": call.tool, "signoff.call.id": run.call_id(call.id)}
        turn = self.trace.current(f"turn {call.tool}", about) if step.action == "turn" else _OFF
        try:
            with self.trace.under(span), turn:
                yield
        finally:
            self._last_step.update(dict.fromkeys((frame.id for frame in frames), time.time_ns()))

    def _invoke(self, frame: Call, parent: "Span") -> "Span":
        attributes = {
            "gen_ai.operation.name": f"invoke_{frame.kind}",
            f"gen_ai.{frame.kind}.name": frame.tool,
            "signoff.call.id": self._journal.run.call_id(frame.id),
        }
        return self.trace.start(f"invoke_{frame.kind} {frame.tool}", attributes, parent)

    def _end(self, frames: list[int]) -> None:
        run = self._journal.run
        for number in frames:
            outcome = run.calls[number].outcome if number in run.calls else None
            at = self._last_step.pop(number, None) or time.time_ns()
            self.trace.end(self._frames.pop(number), at, outcome or run.ending)


def _is_untouched(run: Run) -> bool:
    """Whether no driver has had the run or fork yet. One that has would have left a wait or an ending."""
    is_fresh_fork = run.baseline == (run.turns, run.tokens, run.started)
    return not (run.waits or run.ending) and (is_fresh_fork or (run.turns, run.next_call, run.next_wait) == (0, 1, 1))


class _TracedModel:
    def __init__(self, model: OpenAIModel) -> None:
        self._model, self.name = model, model.name

    async def reply(self, prompt: Prompt) -> Reply:
        if not (drive := _drive.get()):
            return await self._model.reply(prompt)
        name, address = prompt.model or self._model.name, self._model.address
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "azure.ai.openai" if address.is_azure else "openai",
            "gen_ai.request.model": name,
            "server.address": urlsplit(address.base).hostname,
        }
        with drive.trace.current(f"chat {name}", attributes, client=True) as span:
            reply = await self._model.reply(prompt)
            answered = {
                "gen_ai.response.finish_reasons": [reply.ending] if reply.ending else None,
                "gen_ai.usage.input_tokens": reply.input_tokens,
                "gen_ai.usage.output_tokens": reply.output_tokens,
            }
            span.set_attributes({name: value for name, value in answered.items() if value is not None})
            return reply


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1000) * 1_000_000
