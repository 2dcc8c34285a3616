"""One run of a random agents file in simulated time, with workers that fail and people who act at any moment.

A seed decides everything, so `Simulation(seed).play()` repeats a fault exactly, and `story()` shows how it came about.
"""

import asyncio
import contextlib
import random
import selectors
from collections import defaultdict
from unittest import mock

from effect_ledger import STANDING_TIMES, Ledger, ledger
from harness import ADA, BEN, CY, DAN, MAYA
from random_workflows import POLICIES, Program
from signoff.agent import Person, Refused
from signoff.agent.core import clock, consequences, decisions, format, holds, next_steps, transaction, voting
from signoff.agent.core import events as ev
from signoff.agent.core.errors import LeaseLost, Transient, Unsafe
from signoff.agent.core.fold import fold
from signoff.agent.core.holds import Hold
from signoff.agent.core.people import TrustingDirectory
from signoff.agent.core.state import Run
from signoff.agent.library.in_process import MemoryJournal
from signoff.agent.runtime import acts
from signoff.agent.runtime.driver import Driver
from signoff.agent.runtime.host import Host
from signoff.agent.runtime.reviewers import Capacity
from signoff.agent.runtime.workflows import replay

EPOCH, DAY = 1_800_000_000, 86_400


class SkippingSelector(selectors.SelectSelector):
    """Moves the time on instead of waiting."""

    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "Every task waits for another."
        self.now += timeout and timeout + 0.001
        return []


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(selector := SkippingSelector())
        self.time = lambda: selector.now

    def _write_to_self(self):
        """There is no other thread to be woken by."""


class Unavailable(Exception):
    pass


class Accounts(TrustingDirectory):
    """Accounts that are closed for a while, in a directory that is away for a while."""

    def __init__(self):
        self.closed, self.away_until = {}, 0

    def was_closed(self, person, for_seconds=0):
        since, until = self.closed.get(person, (0, 0))
        return since + for_seconds <= clock.now() < until

    async def is_closed(self, person, *, fresh=False):
        if clock.now() < self.away_until:
            raise Transient("Slack is away.")
        return self.was_closed(person)


class Worker:
    """A driver's hold on the journal. Its `state` is "well", "unlucky" for one write, "overtaken" or "dead"."""

    failures = (Unavailable, LeaseLost)

    def __init__(self, simulation):
        self._simulation, self.state = simulation, "well"
        self.changed, self.released = asyncio.Event(), False
        self.unseen = set(simulation.run.calls)
        self.driver = Driver(Host({"top": simulation.top}, simulation.program, simulation.accounts), self)
        self.task = asyncio.create_task(self._work())

    async def _work(self):
        with contextlib.suppress(*self.failures):
            await self.driver.drive()

    @property
    def run(self):
        return self._simulation.run

    async def events(self):
        return list(self._simulation.events)

    async def commit(self, decide, **options):
        return await self._write(decide, needs_lease=True)

    async def commit_fact(self, decide):
        return await self._write(decide, needs_lease=False)

    async def _write(self, decide, needs_lease):
        await asyncio.sleep(self._simulation.chance.choice([0, 0.1, 0.3]))
        if self.state in ("unlucky", "dead"):
            self.state = "well" if self.state == "unlucky" else "dead"
            self._simulation.ledger.lose_sight()
            raise Unavailable
        if needs_lease and self.state == "overtaken":
            raise LeaseLost
        return self._simulation.apply(decide)

    async def confirm_start(self, call):
        return await self.try_confirming()

    async def try_confirming(self):
        if clock.now() >= self._simulation.unconfirmed_until:
            return None
        await asyncio.sleep(0.3)
        return Hold("No replica has it.", every=5)

    async def spent(self, budget):
        return await MemoryJournal(self._simulation).spent(budget)

    def touched(self):
        unseen, self.unseen = self.unseen, set()
        return unseen

    async def refresh(self):
        if self.state == "overtaken":
            raise LeaseLost

    async def release(self):
        self.released = True


class Simulation:
    def __init__(self, seed):
        self.chance, self.program, self.ledger = random.Random(seed), Program(seed), Ledger()
        self.ledger.program = self.program
        self.top = self.program.build(self.chance)
        self.events = [decisions.ask("top", "Go", Person(MAYA))]
        self.run, self.worker, self.workers = fold("r", self.events), None, []
        self.unconfirmed_until, self.accounts = 0, Accounts()
        # By call: when each person last voted for it.
        self.voted = defaultdict(dict)
        # The store decides on a copy of the head, and a continuation changes its head in place.
        self._copies = self.chance.random() < 0.5
        # Nobody comes back to this run if it fails.
        self.left_to_fail = self.chance.random() < 0.3
        # Each run leaves out some kinds of move, so that a common one does not always cut short a rare story.
        self._moves = {move: weight for move, weight in MOVES.items() if move is decide or self.chance.random() < 0.6}

    def play(self):
        with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
            loop = runner.get_loop()
            with (
                mock.patch.object(clock, "now", lambda: round(EPOCH + loop.time(), 3)),
                # In half of the runs, workflows are left standing at their steps, as long ones are.
                mock.patch.object(replay, "LONG", self.chance.choice([1, replay.LONG])),
            ):
                runner.run(self._play())
        return self

    async def _play(self):
        ledger.set(self.ledger)
        for _ in range(3000):
            due = consequences.due(self.run)
            wanted = next_steps.pending(self.run) or holds.watched(self.run)
            if not self.busy and (wanted or (due and due <= clock.now())):
                self.worker = Worker(self)
                self.workers.append(self.worker)
            pauses = [0.05, 0.2, 0.5, 1, 2, 5] if self.busy else [*[0.5, 3, 30, 600, 4000] * 4, DAY]
            await asyncio.sleep(self.chance.choice(pauses))
            for worker in self.workers:
                if worker.task.done():
                    worker.task.result()
            self.workers = [worker for worker in self.workers if not worker.task.done()]
            if not (self.run.open_waits or next_steps.pending(self.run)):
                assert self.run.ending, "The run has stalled."
                if (self.run.over or self.left_to_fail) and len(asyncio.all_tasks()) == 1:
                    return
            [move] = self.chance.choices(list(self._moves), list(self._moves.values()))
            with contextlib.suppress(Refused):
                move(self)
        raise AssertionError("The run never ended.")

    @property
    def busy(self):
        return self.worker is not None and not self.worker.task.done()

    def apply(self, decide):
        run, written = Run.model_validate_json(self.run.model_dump_json()) if self._copies else self.run, []
        steps_before = set(next_steps.pending(run))
        try:
            touched = transaction.transact(run, decide, clock.now(), written.append, settled=len(self.events) > 1)
        except Unsafe as refusal:
            self.ledger.faults.append(f"{refusal} After event {len(self.events)} and {written}")
            self.run = fold(run.id, self.events)
            raise
        except Refused:
            self.run = fold(run.id, self.events)
            raise
        self.run = run
        self.events += written
        for event in written:
            self._judge(event)
        missed = {step.call for step in steps_before ^ set(next_steps.pending(run))} - touched
        self.ledger.require(not missed, f"{written} reached further than was thought, to {missed}")
        left = consequences.of_state(run, clock.now(), set(run.calls))
        self.ledger.require(not left, f"{left} should have followed from {written}")
        self.ledger.hurried |= run.ending in ("failed", "cancelled")
        for wait in run.open_waits:
            call = run.calls[wait.call]
            consent = self.ledger.consent[run.call_id(call.id)]
            if wait.opened == clock.now() and self.program.policies.get(call.tool) == "delegable":
                self.ledger.delegable.add(call.tool)
            if wait.kind == "approval" and call.kind == "tool" and consent.bar is None:
                consent.bar = frozenset(POLICIES[self.program.policies[call.tool]][1](call.values.arguments["amount"]))
        if written and self.worker:
            self.worker.unseen |= touched
            self.worker.changed.set()
        return written

    def _judge(self, event):
        """A start may follow its conditions by the time that a write takes, and by no more."""
        if isinstance(event, ev.Voted):
            self.voted[self.run.waits[event.wait].call][event.by] = event.at
        elif isinstance(event, ev.WaitOpened) and event.kind in ("approval", "doubt", "hold"):
            self.ledger.reached.update(
                word for word in ("lapsed", "closed", "find out") if word in event.asked_because + event.prompt
            )
            self.voted[event.call] = self.voted[event.call] if event.kind == "hold" else {}
        elif isinstance(event, ev.WaitRevised):
            self.voted[self.run.waits[event.wait].call] = {}
        elif isinstance(event, ev.CallStarted) and (call := self.run.calls.get(event.call)) and call.approved:
            votes = self.voted[call.id]
            self.ledger.require(event.at - max(votes.values()) <= DAY + 2, f"{event} came after its approval lapsed")
            closed = [person for person in (MAYA, *votes) if self.accounts.was_closed(person, 2)]
            self.ledger.require(not closed, f"{event} rests on the closed account of {closed}")

    def act(self, decide):
        """A person's decision, which does not need the time."""
        return self.apply(lambda run, now: decide(run))

    def story(self):
        lines = (f"{n} {format.encode(event).decode()}" for n, event in enumerate(self.events))
        return "\n".join([*lines, *map(str, self.ledger.attempts)])


def decide(world):
    """Somebody answers one of the open waits, or deals with a run that has failed."""
    world.apply(transaction.nothing)
    if world.run.retryable and not world.left_to_fail and world.chance.random() < 0.5:
        return mend(world)
    if waits := world.run.open_waits:
        wait = world.chance.choice(waits)
        ANSWERS[wait.kind](world, wait)
    return None


def mend(world):
    for call in list(world.run.calls.values()):
        if world.run.awaits_lost_result(call) and world.chance.random() < 0.7:
            world.ledger.reached["a lost result was given"] += 1
            world.act(lambda run, call=call: decisions.complete(run, call.id, f"{call.values.arguments['tag']} done"))
    end = decisions.retry if world.chance.random() < 0.75 else decisions.cancel
    world.act(lambda run: end(run, MAYA))


def vote(world, wait):
    by = Person(world.chance.choice([*world.run.reviewers(wait) * 6, MAYA, ADA, BEN, CY, DAN]))
    call, book, listed = world.run.calls[wait.call], world.ledger, voting.listed_in_library(world.run, wait, by)
    if world.chance.random() < (0.3 if wait.kind == "doubt" else 0.15):
        world.act(lambda run: decisions.reject(run, decisions.current(run, wait.id), by, listed))
        if wait.kind == "approval" and call.kind == "tool":
            book.rejecters[call.tool].add(by.id)
        return
    pools, call_id = voting.pools_in_library(world.run, wait), world.run.call_id(call.id)
    # People try both of these on any card, whether or not it offers them.
    more, for_ada = (
        world.chance.random() < (0.7 if offered else 0.05) for offered in (wait.stage.standing, wait.stage.delegable)
    )

    def approve(run, wait, listed):
        return decisions.approve(run, wait, Person(DAN) if for_ada else by, listed, pools, standing=more)

    capacity = Capacity(ADA in world.run.reviewers(wait), ADA) if for_ada else Capacity(listed)
    person = DAN if for_ada else by
    world.act(lambda run: acts._in_capacity(run, decisions.current(run, wait.id), person, capacity, approve))
    if for_ada:
        by = Person(ADA)
        book.require(wait.kind == "doubt" or call.tool in book.delegable, f"Dan stood in on {call_id}")
        book.reached["a delegate"] += 1
    if more:
        book.allowed[call.tool, call.values.arguments["amount"], by.id] += STANDING_TIMES
    book.consent[wait.prompt if call.kind == "approve" else call_id].voters.add(by.id)
    if wait.kind == "doubt" and (closed := world.run.waits[wait.id]).outcome == "approved":
        book.consent[call_id].again.append(set(closed.counted))
        book.reached["Run again"] += 1


def settle_doubt(world, wait):
    """People say "It ran" only of what they can see did run."""
    acted = [attempt for attempt in world.ledger.of_call(world.run.call_id(wait.call)) if attempt.acted]
    if not acted or world.chance.random() < 0.6:
        return vote(world, wait)
    by, result = world.run.reviewers(wait)[0], world.chance.choice([None, f"{acted[0].tag} done"])
    world.act(lambda run: decisions.it_ran(run, decisions.current(run, wait.id), by, True, result))
    return None


def give_result(world, wait):
    """The outside system does the work now, or says that it will not."""
    attempt, failed = world.ledger.of_call(world.run.call_id(wait.call))[-1], world.chance.random() < 0.3
    world.act(lambda run: decisions.complete(run, wait.call, "No" if failed else f"{attempt.tag} done", failed))
    if not failed:
        attempt.acted, attempt.out_of_sight = attempt.acted or world.ledger.tick(), True


def ask_or_reply(world):
    if waits := [wait for wait in world.run.open_waits if wait.kind in ("approval", "doubt")]:
        wait = world.chance.choice(waits)
        if wait.queries and wait.queries[-1].reply is None:
            world.act(
                lambda run: decisions.reply(run, decisions.current(run, wait.id), MAYA, len(wait.queries) - 1, "So")
            )
        else:
            world.act(
                lambda run: decisions.query(run, decisions.current(run, wait.id), run.reviewers(wait)[0], True, "Why?")
            )


def stop_allowing(world):
    for given in world.run.standing:
        world.apply(lambda run, now, given=given: decisions.stop_allowing(run, run.waits[given.wait], MAYA, False, now))


def cancel(world):
    world.act(lambda run: decisions.cancel(run, MAYA))
    world.ledger.hurried = True


def clean_up_early(world):
    world.act(lambda run: decisions.clean_up(run, MAYA))
    world.ledger.hurried = True
    world.ledger.reached["early clean-up"] += 1


def fail(world):
    """As a step elsewhere in the run may at any moment."""
    world.act(lambda run: decisions.fail(run, "The model's key was refused."))


def pause(world):
    world.act(decisions.pause)


def steer(world):
    world.act(lambda run: decisions.steer(run, MAYA, "Carry on"))


def deploy(world):
    if not world.busy:
        in_use = {call.tool for call in world.run.calls.values() if not call.finished}
        for _ in range(world.chance.randint(1, 3)):
            world.program.change(world.chance, in_use)
        world.top = world.program.build(world.chance)
        world.ledger.reached["deploy"] += 1


def drain(world):
    if world.busy:
        world.worker.driver.drain()


def crash(world):
    if world.busy:
        world.worker.state = "dead"
        world.worker.task.cancel()
        world.workers.remove(world.worker)
        world.worker = None
        world.ledger.lose_sight()


def lose_lease(world):
    if world.busy:
        world.worker.state = "overtaken"
        world.worker.changed.set()
        world.worker = None
        world.ledger.lose_sight()


def fail_one_write(world):
    if world.busy and world.worker.state == "well":
        world.worker.state = "unlucky"


def cut_off_replicas(world):
    world.unconfirmed_until = clock.now() + world.chance.choice([1, 10, 100])


def close_an_account(world):
    person = world.chance.choice([MAYA, *[ADA, BEN, CY] * 3])
    world.accounts.closed[person] = clock.now(), clock.now() + world.chance.choice([100, 10_000])


def lose_the_directory(world):
    world.accounts.away_until = clock.now() + world.chance.choice([5, 100, 2 * DAY])


def look_away(world):
    """Timers get their turn before anyone answers."""


def leave(world, wait):
    """Time alone ends this wait."""


# A new way to vote goes in ANSWERS, and a new thing that can happen at any moment goes in MOVES, with its weight.
ANSWERS = {
    "approval": vote,
    "doubt": settle_doubt,
    "result": give_result,
    "question": lambda world, wait: world.act(lambda run: decisions.answer(run, run.waits[wait.id], MAYA, True, "Yes")),
    "pause": lambda world, wait: world.act(lambda run: decisions.resume(run, MAYA)),
    "timer": leave,
    "retry": leave,
    "hold": leave,
}
MOVES = {
    decide: 60,
    look_away: 90,
    deploy: 15,
    crash: 4,
    lose_lease: 3,
    fail_one_write: 4,
    cut_off_replicas: 4,
    close_an_account: 3,
    lose_the_directory: 2,
    drain: 3,
    clean_up_early: 3,
    pause: 1.5,
    fail: 3,
    steer: 1.5,
    ask_or_reply: 6,
    stop_allowing: 2,
    cancel: 1,
}
