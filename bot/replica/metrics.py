"""Prometheus metrics. Counters are this replica's; gauges are read from the store, and the same on all."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from ...agent.core import clock
from ...agent.core import events as ev
from ...agent.core.state import Run
from ...store.runs import Store

_DECISION_BUCKETS = (10, 60, 300, 900, 3_600, 14_400, 86_400, 604_800)


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        ours = self._registry = CollectorRegistry()
        ProcessCollector(registry=ours)
        self._open = Gauge("signoff_open_approvals", "Approvals and doubts that are open.", registry=ours)
        self._age = Gauge("signoff_oldest_approval_seconds", "Age of the oldest of them.", registry=ours)
        self._length = Gauge("signoff_queue_length", "Runs queued or held.", ["queue"], registry=ours)
        self._lag = Gauge("signoff_queue_lag_seconds", "Age of the oldest untaken entry.", ["queue"], registry=ours)
        self._decision = Histogram(
            "signoff_decision_seconds", "Time to a decision.", ["outcome"], buckets=_DECISION_BUCKETS, registry=ours
        )
        self._runs = Counter("signoff_runs", "Runs that ended.", ["agent", "status"], registry=ours)
        self._tokens = Counter("signoff_tokens", "Model tokens used.", ["agent"], registry=ours)
        self._failures = Counter("signoff_delivery_failures", "Failed requests to Slack.", ["error"], registry=ours)

    def observe(self, run: Run, events: list[ev.Event]) -> None:
        for event in events:
            if isinstance(event, ev.ModelReplied):
                self._tokens.labels(run.agent).inc(max(event.tokens, 0))
            elif isinstance(event, ev.TurnLost):
                self._tokens.labels(run.agent).inc(max(event.use.input_tokens + event.use.output_tokens, 0))
            elif isinstance(event, ev.Ended):
                self._runs.labels(run.agent, event.status).inc()
            elif isinstance(event, ev.WaitClosed) and (wait := run.waits.get(event.wait)) and wait.kind in ev.APPROVALS:
                self._decision.labels(event.outcome).observe(event.at - wait.opened)

    def delivery_failed(self, error: str) -> None:
        self._failures.labels(error).inc()

    async def render(self) -> bytes:
        count, oldest = await self._store.open_approvals()
        self._open.set(count)
        self._age.set(0 if oldest is None else max(clock.now() - oldest, 0))
        for queue in (self._store.work, self._store.mail):
            length, queued = await queue.oldest()
            self._length.labels(queue.name).set(length)
            self._lag.labels(queue.name).set(0 if queued is None else max(clock.now() - queued, 0))
        return generate_latest(self._registry)
