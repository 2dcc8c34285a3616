"""One trial: start everything, keep runs going until every fault has happened, let it settle, and check."""

import asyncio
import contextlib
import gc
import signal
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

import aiohttp
from signoff.agent.core import next_steps
from signoff.bot.setup.manifest import manifest
from signoff.sandbox import Sandbox, ScriptedModel
from signoff.store.audit.seals import Seals
from signoff.store.audit.verify import verify
from signoff.store.callers.tokens import Tokens
from signoff.store.redis.connection import Unavailable
from signoff.store.redis.embedded import server_program
from signoff.store.runs import Store
from signoff.store.slack.outbox import Outbox
from signoff.store.triggers.schedules import cursor_key

from .callers import Callers
from .checks import CHECKS, tally
from .checks.evidence import MARKED, Evidence, Mark
from .crowd import CHANNEL, Crowd
from .faults import LEASE_SECONDS, OPERATORS, Faults
from .fleet import Fleet, Redis, Seat
from .jobs import ALERTER, ALERTS, BYSTANDERS, FINANCE, OLD_SHAPES, OWNER, SCHEDULE_SECONDS, SECURITY, SHAPES, Jobs
from .ledger import Ledger
from .operator import Operator

AGENTS = Path(__file__).with_name("trial_agents.py")
# One more replica takes signed requests over HTTP.
SOCKET_REPLICAS = 2
RUNS_AT_ONCE = 16
# The operator's come on top of these.
FAULTS_AT_ONCE = 2
# A run or a fault that takes longer is given up on. The checks then say what became of it.
STUCK_SECONDS = 120
# How long the old replicas have to post their cards.
UPGRADE_SECONDS = 10


@dataclass(frozen=True)
class Options:
    seed: int
    runs: int
    faults: int | None = None
    only: str = ""
    without: Sequence[str] = ()
    shapes: Sequence[str] = tuple(SHAPES)
    # A checkout of the last release, from which the replicas are upgraded first.
    release: Path | None = None


@dataclass
class Report:
    evidence: Evidence
    counts: dict[str, int]
    faults: Counter[str]
    violations: dict[str, list[str]]


def workspace() -> Sandbox:
    slack = Sandbox(manifest("/signoff", messages=True))
    for person in (*FINANCE, *SECURITY, *BYSTANDERS, OWNER, ALERTER):
        slack.add_person(person, person[1:].capitalize())
    for channel in (CHANNEL, "CAPPROVALS", ALERTS):
        slack.add_channel(channel, channel[1:].lower())
    slack.add_group("SFINANCE", "finance", FINANCE)
    slack.add_group("SSECURITY", "security", SECURITY)
    slack.retry_delays = (0.5, 2, 4)
    return slack


async def run(options: Options, folder: Path) -> Report:
    jobs, ledger = Jobs(options.seed, options.shapes), Ledger(folder)
    async with (
        Redis(await server_program(), folder) as redis,
        workspace() as slack,
        ScriptedModel(jobs.script) as model,
        aiohttp.ClientSession() as http,
        contextlib.AsyncExitStack() as stack,
    ):
        environment = {
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_API_URL": slack.api_url,
            "OPENAI_BASE_URL": model.base_url,
            "REDIS_URL": redis.url,
            "SIGNOFF_LEASE_SECONDS": str(LEASE_SECONDS),
            "SIGNOFF_REQUESTS_PER_MINUTE": "100000",
        }
        fleet, store = Fleet(folder, environment, options.without), Store(redis.url)
        stack.push_async_callback(store.close)
        stack.push_async_callback(fleet.close)
        seats = [Seat.free({"SLACK_APP_TOKEN": slack.app_token}) for _ in range(SOCKET_REPLICAS)]
        seats.append(Seat.free({"SLACK_SIGNING_SECRET": slack.signing_secret}))
        slack.request_urls.append(f"{seats[-1].url}/slack/events")
        crowd = Crowd(slack, jobs, ledger, Callers(http, [seat.url for seat in seats]))
        for person in FINANCE:
            secret = await Tokens(store).create(person.lower(), "chaos", person=person, channel=CHANNEL)
            crowd.callers.tokens[person] = secret
        crowd.callers.tokens[OWNER] = await Tokens(store).create("pager", "chaos", purpose="trigger", trigger="webhook")
        operator = Operator(folder, environment, slack, jobs, crowd, store)
        faults = Faults(slack, fleet, redis, jobs, ledger, operator)
        trial = Trial(options, slack, jobs, ledger, store, fleet, faults, crowd, operator)
        fleet.release = options.release
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(fleet.keep_up(AGENTS, seats)), group.create_task(trial.crowd.watch())]
            await slack.until(lambda: slack.connections == SOCKET_REPLICAS, STUCK_SECONDS)
            if options.release:
                await trial.upgrade()
            report = await trial.play()
            for helper in helpers:
                helper.cancel()
        # Acknowledgements are bound to be missed while replicas die.
        refusals = [problem for problem in (*slack.violations, *model.violations) if "not acknowledged" not in problem]
        report.violations["every request to Slack and the model valid"] = refusals
        report.violations["no replica ends by itself"] = [f"One exited with {code}" for code in fleet.crashes]
        return report


class Trial:
    def __init__(
        self,
        options: Options,
        slack: Sandbox,
        jobs: Jobs,
        ledger: Ledger,
        store: Store,
        fleet: Fleet,
        faults: Faults,
        crowd: Crowd,
        operator: Operator,
    ) -> None:
        self._slack, self._jobs, self._ledger, self._store, self._faults = slack, jobs, ledger, store, faults
        self._runs, self._schedule = options.runs, faults.schedule(options.faults, options.only, options.without)
        self.crowd, self._injected = crowd, Counter[str]()
        self._fleet, self._operator = fleet, operator
        self._scheduled_from = inf
        self._counts: dict[str, int] = {}
        self._stuck: list[str] = []
        self._taken = 0

    async def upgrade(self) -> None:
        """Leave runs waiting under an earlier release, stop all of its replicas, and start those of this one."""
        fleet = self._fleet
        shapes, self._jobs.shapes = self._jobs.shapes, OLD_SHAPES
        while len(self.crowd.held_back) < self._runs // 2:
            self.crowd.held_back.add((job := self._jobs.add()).number)
            await self.crowd.ask(job)
        await asyncio.sleep(UPGRADE_SECONDS)
        fleet.release = None
        await asyncio.gather(*(fleet.end(pid, signal.SIGTERM) for pid in fleet.pids))
        held = sum(self.crowd.accepted(self._jobs.all[number]) for number in self.crowd.held_back)
        self._counts = {"runs that waited through the upgrade": held}
        self._jobs.shapes = shapes
        self.crowd.all_may_go.set()

    async def play(self) -> Report:
        operators, others = deque[int](), deque[int]()
        for number, name in enumerate(self._schedule):
            (operators if name.startswith(OPERATORS) else others).append(number)
        await asyncio.gather(
            self._time_schedule(),
            *(self._load(self._wants_more) for _ in range(RUNS_AT_ONCE)),
            *(self._disturb(others) for _ in range(FAULTS_AT_ONCE)),
            self._disturb(operators),
        )
        # After a long trial this process holds gigabytes, and a full collection can outlast a request to Redis.
        gc.disable()
        try:
            seen = await self._settle()
        finally:
            gc.enable()
        found = {check.__name__.replace("_", " "): list(check(seen)) for check in CHECKS}
        counts = tally(seen) | self.crowd.counts | self.crowd.callers.counts | self._counts
        return Report(seen, counts, self._injected, found | {"nothing is stuck": self._stuck})

    async def _time_schedule(self) -> None:
        """Note when the schedule has begun, and end it with the last run and fault."""
        until = time.monotonic() + STUCK_SECONDS
        while self._scheduled_from == inf and time.monotonic() < until:
            with contextlib.suppress(Unavailable):
                if await self._schedule_done():
                    self._scheduled_from = time.time()
            await asyncio.sleep(0.1)
        if self._scheduled_from == inf:
            self._stuck.append(f"The schedule had not begun after {STUCK_SECONDS} s")
            self._scheduled_from = time.time()
        while not self._stuck and self._wants_more():
            await asyncio.sleep(0.1)
        self._ledger.end_schedule()

    async def _schedule_done(self) -> float:
        """Every time up to this one has been dealt with. It is 0 until the schedule has begun."""
        connection = self._store.connection
        return float(await connection.command("HGET", connection.key(cursor_key("schedule")), "done") or 0)

    def _wants_more(self) -> bool:
        return self._taken < self._runs or self._injected.total() < len(self._schedule)

    async def _load(self, wanted: Callable[[], bool]) -> None:
        while not self._stuck and wanted():
            job = self._jobs.add()
            await self.crowd.ask(job)
            if not self.crowd.accepted(job):
                await asyncio.sleep(0.5)
                continue
            self._taken += 1
            try:
                await asyncio.wait_for(self.crowd.rest(job), STUCK_SECONDS)
            except TimeoutError:
                self._stuck.append(f"{job.request} got nowhere in {STUCK_SECONDS} s")

    async def _disturb(self, numbers: deque[int]) -> None:
        """Inject faults one after another, taking their places in the schedule from `numbers`."""
        while not self._stuck and numbers:
            number = numbers.popleft()
            # Spread over the runs.
            while not self._stuck and self._taken <= number * self._runs / len(self._schedule):
                await asyncio.sleep(0.02)
            name = self._schedule[number]
            try:
                await asyncio.wait_for(self._faults.named[name](), STUCK_SECONDS)
                self._injected[name] += 1
            except TimeoutError:
                self._stuck.append(f"The fault {name!r} found no occasion in {STUCK_SECONDS} s")

    async def _settle(self) -> Evidence:
        """The evidence, from a moment when nothing is queued, due or being clicked on."""
        until = time.monotonic() + (0 if self._stuck else STUCK_SECONDS)
        while time.monotonic() < until:
            if before := await self._quiet():
                seen = await self._gather()
                at_work = seen.trail.unsealed or any(map(next_steps.has_work, seen.runs.values()))
                if await self._quiet() == before and not at_work:
                    return seen
            await asyncio.sleep(0.25)
        if not self._stuck:
            self._stuck.append(f"Work was still going on {STUCK_SECONDS} s after the last run and fault")
        return await self._gather()

    async def _quiet(self) -> tuple[object, ...] | None:
        """If nothing is under way, a mark that changes when anything happens."""
        command, key = self._store.connection.command, self._store.connection.key
        # Reminders are hours away. Anything sooner is a retry.
        busy = [await command("ZCOUNT", key("due"), "-inf", time.time() + 600)]
        # Messages that have yet to be dealt with, what owners have yet to hear, and the schedule's last times.
        busy += [await command("ZCARD", key(name)) for name in ("backlog", "triggers:news")]
        busy.append(await self._schedule_done() < self._ledger.last_time // SCHEDULE_SECONDS * SCHEDULE_SECONDS)
        streams = [await command("XINFO STREAM", queue.key) for queue in (self._store.work, self._store.mail)]
        if any(busy) or any(stream["length"] for stream in streams) or not self.crowd.idle:
            return None
        return tuple(stream["last-generated-id"] for stream in streams)

    async def _gather(self) -> Evidence:
        store, slack = self._store, self._slack
        accepted = [job for job in self._jobs.all if self.crowd.accepted(job)]
        journals = [await store.open(run.id) async for run in store.all_runs()]
        statuses = {journal.run.id: await Outbox(store).posted(journal.run.id, "status") for journal in journals}
        return Evidence(
            jobs=self._jobs,
            accepted=accepted,
            runs={journal.run.id: journal.run for journal in journals},
            journals={journal.run.id: await journal.events() for journal in journals},
            answered=self.crowd.answered,
            clicks=self.crowd.clicks,
            ledger=self._ledger.entries(),
            messages=[message for message in slack.messages() if message.user == slack.bot_user_id],
            statuses={run: posted and slack.find(posted.channel, posted.ts) for run, posted in statuses.items()},
            call_ids=self.crowd.callers.ids,
            told=self.crowd.callers.told,
            claims=self.crowd.claimants.claims,
            reported=self.crowd.claimants.reported,
            readings=self.crowd.claimants.readings,
            freezes=self._operator.freezes,
            leavers=self._operator.leavers,
            posted=self.crowd.posted,
            turned_away=self.crowd.callers.turned_away,
            scheduled=(self._scheduled_from, self._ledger.last_time),
            stalls=self._fleet.stalls,
            marks=[Mark(r["event"], r[MARKED[r["event"]]]) async for r in store.audit.read() if r["event"] in MARKED],
            trail=await verify(Seals(store.connection), None),
        )
