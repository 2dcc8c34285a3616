"""Random trees, random votes, and stops at every step. SIGNOFF_TEST_SEEDS=5000 makes a longer search."""

import asyncio
import contextlib
import math
import os
import random
from collections import Counter
from typing import get_args

import pytest
from harness import ADA, BEN, CY, DAN, MAYA
from in_memory import restored
from random_trees import Tree, ledger
from signoff.agent import Continuation, Person, Refused
from signoff.agent.core import consequences, decisions, next_steps, transaction
from signoff.agent.core.events import WaitKind
from signoff.agent.core.state import Run
from signoff.agent.library.in_process import MemoryJournal
from signoff.agent.runtime.driver import Driver
from signoff.agent.runtime.host import Host

SEEDS = int(os.environ.get("SIGNOFF_TEST_SEEDS", 30))


class Killed(Exception):
    pass


class Interrupted(MemoryJournal):
    """After so many writes its driver is drained, as in a deploy, or nothing more is stored, as in a crash."""

    failures = (Killed,)

    def __init__(self, run, tree, writes, crash):
        super().__init__(run)
        self.writes, self.crash, self.driver = writes, crash, Driver(Host({tree.root.name: tree.root}, tree), self)

    async def commit(self, decide, **options):
        if self.crash and self.writes <= 0:
            raise Killed
        events = await super().commit(decide)
        assert not consequences.of_state(self.run, 0, set(self.run.calls))
        self.writes -= bool(events)
        if self.writes <= 0 and not self.crash:
            self.driver.drain()
        return events

    commit_fact = commit

    async def release(self):
        self.released = True


class Game:
    """One run of a tree, and the people around it."""

    def __init__(self, seed, clock, wild=False):
        self.seed, self.clock, self.tree = seed, clock, Tree(seed, wild)
        self.run = Continuation.begin(decisions.ask(self.tree.root.name, "Go", Person(MAYA)))
        self.seen, self.ledger = Counter(), self.tree.ledger
        ledger.set(self.ledger)

    async def drive(self, writes=math.inf, crash=False):
        before = asyncio.all_tasks()
        with contextlib.suppress(Killed):
            await Interrupted(self.run, self.tree, writes, crash).driver.drive()
        await asyncio.gather(*(asyncio.all_tasks() - before), return_exceptions=True)
        assert self.ledger.faults == []

    def restore(self):
        """From JSON, both as a file is and as the store's head is."""
        head, self.run = self.run.head, restored(self.run)
        assert self.run.head == head == Run.model_validate_json(head.model_dump_json(exclude_defaults=True))

    @property
    def finished(self):
        return self.run.head.over and not self.run.waits and not next_steps.pending(self.run.head)

    def decide(self):
        """Act on one wait. What is done depends on the seed and on what the wait is about, never on its id."""
        run = self.run
        retries = {run.head.wait_id(wait.id) for wait in run.head.open_waits if wait.kind == "retry"}
        if hold_ups := [wait for wait in run.waits if wait.kind == "pause" or wait.id in retries]:
            return run.answer(hold_ups[0].id)
        about = {f"{w.kind} {w.path} {w.tool} {w.arguments} {w.prompt}": w for w in run.waits}
        chance = random.Random(f"{self.seed} {self.seen.total()}")
        wait = about[chance.choice(sorted(about))]
        self.seen[wait.kind] += 1
        roll, by = chance.random(), chance.choice([*wait.reviewers * 4, MAYA, ADA, BEN, CY, DAN])
        with contextlib.suppress(Refused):
            if roll < 0.05:
                self.clock.advance(days=2)
                run.apply(transaction.nothing)
            elif wait.kind not in ("approval", "doubt") or (wait.kind == "doubt" and roll < 0.3):
                run.answer(wait.id, f"answer to {wait.prompt}")
            elif roll > 0.85:
                run.reject(wait.id, by, chance.choice([None, "No"]))
                if wait.kind == "approval":
                    self.ledger.rejected[run.id, wait.tool].add(by)
            else:
                self._approve(wait, by)
        return None

    def _approve(self, wait, by):
        self.run.approve(wait.id, by)
        if wait.kind == "approval":
            self.ledger.votes[(self.run.id, wait.prompt) if wait.tool == "approve" else wait.call_id].add(by)
        elif all(other.id != wait.id for other in self.run.waits):
            self.ledger.again[wait.call_id] += 1

    def meddle(self, chance):
        """What a requester or an operator may do at any moment."""
        roll = chance.random()
        with contextlib.suppress(Refused):
            if self.run.head.retryable and roll > 0.1:
                self.run.apply(lambda run, now: decisions.retry(run, MAYA))
            elif roll < 0.02:
                self.run.cancel()
            elif roll < 0.06:
                self.run.pause()
            elif roll < 0.10:
                self.run.steer("Carry on")
            elif roll < 0.12:
                self.run = self.run.fork(chance.randint(1, len(self.run.events)))

    def outcome(self):
        run = self.run
        assert all(call.finished for call in run.head.calls.values())
        assert "Signoff met an error" not in run.model_dump_json()
        turns = Counter(event.text for event in run.events if event.type == "model_replied")
        assert set(turns.values()) <= {1}
        effects = {key[1:]: count for key, count in self.ledger.effects.items() if key[0] == run.id}
        if all(event.type != "call_lost" for event in run.events):
            assert all(("revoke", f"{tag} back") in effects for name, tag in effects if name == "grant")
        return run.status, run.output, run.stopped_by, sorted(run.told), effects, turns


async def played(game, writes):
    for _ in range(2000):
        await game.drive(writes)
        if writes == 1:
            game.restore()
        if game.finished:
            return game.outcome()
        if not next_steps.pending(game.run.head):
            game.decide()
    raise AssertionError("The run never ended.")


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_a_run_restored_at_every_step_ends_like_one_that_never_stopped(seed, clock):
    assert await played(Game(seed, clock), writes=1) == await played(Game(seed, clock), writes=math.inf)


@pytest.mark.parametrize("seed", range(1000, 1000 + 2 * SEEDS))
async def test_the_rules_hold_through_crashes_forks_pauses_and_cancels(seed, clock):
    game, chance = Game(seed, clock, wild=True), random.Random(seed)
    for _ in range(2000):
        await game.drive(chance.randint(1, 8), crash=chance.random() < 0.4)
        game.restore()
        assert game.run.status != "waiting" or game.run.waits, "The run has stalled."
        game.meddle(chance)
        if game.finished:
            break
        if game.run.waits and chance.random() < 0.7:
            game.decide()
    assert game.finished
    game.outcome()


@pytest.mark.parametrize("seed", range(2000, 2000 + SEEDS))
async def test_a_fork_from_any_step_needs_approvals_of_its_own(seed, clock):
    game = Game(seed, clock)
    await played(game, writes=math.inf)
    source = game.run
    for at in random.Random(seed).choices(range(1, len(source.events)), k=3):
        with contextlib.suppress(Refused):
            game.run = source.fork(at)
            await played(game, writes=math.inf)


async def test_the_trees_reach_every_kind_of_wait_and_go_deep(clock):
    kinds, depth = set(), 0
    for seed in range(20):
        game = Game(seed, clock)
        await played(game, writes=math.inf)
        head = game.run.head
        kinds |= {event.kind for event in game.run.events if event.type == "wait_opened"}
        depth = max([depth, *(len(head.path(head.calls[wait.call])) for wait in head.waits.values())])
    # Nothing holds a call in memory. The simulation of workflows has holds.
    assert (kinds, depth >= 3) == (set(get_args(WaitKind)) - {"hold", "claim", "report"}, True)
