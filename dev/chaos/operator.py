"""The operator, who freezes, thaws and offboards with the real commands, and runs one again when it fails."""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path

from signoff.agent.core.errors import Refused
from signoff.sandbox import Sandbox
from signoff.store.callers.tokens import Tokens
from signoff.store.redis.connection import Unavailable
from signoff.store.runs import Store

from . import command
from .callers import Revoked
from .crowd import CHANNEL, Crowd
from .fleet import forks
from .jobs import LEAVER, Job, Jobs

EVERYTHING = "*"
# What a leaver has under way, besides a grant from a run that has ended.
UNDER_WAY = ("standing", "nested", "workflow", "clean-up", "outside", "permit")


@dataclass
class Freeze:
    name: str
    # When the command had succeeded, and the ids of the calls that it listed as already running.
    answered: float
    running: set[str]
    # When the first attempt at its thaw began.
    thawing: float = inf


@dataclass
class Leaver:
    # When the command had succeeded.
    answered: float = inf
    token_still_works: bool = False


class Operator:
    def __init__(
        self, folder: Path, environment: Mapping[str, str], slack: Sandbox, jobs: Jobs, crowd: Crowd, store: Store
    ) -> None:
        self._folder, self._environment, self._store = folder, environment, store
        self._slack, self._jobs, self._crowd = slack, jobs, crowd
        self._numbers = itertools.count()
        self.freezes: list[Freeze] = []
        self.leavers: dict[str, Leaver] = {}
        (folder / "commands").mkdir()

    @contextlib.asynccontextmanager
    async def frozen(self, name: str) -> AsyncGenerator[None]:
        named = [] if name == EVERYTHING else [name]
        said = await self._command("freeze", *named)
        self.freezes.append(freeze := Freeze(name, time.time(), set(re.findall(r"\b[0-9a-f]{16}-c\d+", said))))
        yield
        freeze.thawing = time.time()
        await self._command("thaw", *named, done_before="there is no freeze of")

    async def offboard(self) -> None:
        """A new person gets a grant, sets several runs going, and is offboarded in the midst of them.

        Their account stays open, so that only the command can stop those runs.
        """
        person, crowd = f"{LEAVER}{len(self.leavers)}", self._crowd
        leaver = self.leavers[person] = Leaver()
        self._slack.add_person(person, person[1:].capitalize())
        crowd.callers.tokens[person] = await self._token_for(person)
        await crowd.insist(grant := self._jobs.add("clean-up", person))
        jobs = [self._jobs.add(shape, person) for shape in UNDER_WAY]
        async with asyncio.TaskGroup() as group:
            asking = [group.create_task(crowd.insist(job)) for job in jobs]
            for job, asked in zip(jobs, asking, strict=True):
                group.create_task(self._follow(job, asked))
            await asyncio.gather(crowd.rest(grant), *asking)
            await self._command("offboard", person, "--yes")
            leaver.answered = time.time()
            for job in jobs:
                crowd.at_rest[job.number].set()
            with contextlib.suppress(Revoked):
                await crowd.callers.send(grant, "GET", "tools")
                leaver.token_still_works = True

    async def _follow(self, job: Job, asked: asyncio.Task[None]) -> None:
        await asked
        with contextlib.suppress(Revoked):
            await self._crowd.rest(job)

    async def _token_for(self, person: str) -> str:
        """Each attempt has a new name, since one whose answer was lost may have made its token."""
        while True:
            with contextlib.suppress(Unavailable, Refused):
                name = f"leaver-{next(self._numbers)}"
                return await Tokens(self._store).create(name, "chaos", person=person, channel=CHANNEL)
            await asyncio.sleep(0.2)

    async def _command(self, *words: str, done_before: str | None = None) -> str:
        """Run it until it succeeds, and give what it printed.

        `done_before` is what it prints if an earlier attempt did its work after all, which then counts as success.
        """
        failed = False
        while True:
            output = f"commands/{next(self._numbers)} {words[0]}.log"
            process = forks.Process(target=command.run, args=(self._folder, self._environment, words, output))
            process.start()
            try:
                while process.is_alive():
                    await asyncio.sleep(0.005)
            finally:
                process.kill()
            said = (self._folder / output).read_text()
            if process.exitcode == 0 or (failed and done_before and done_before in said):
                return said
            failed = True
            self._crowd.counts["commands run again"] += 1
            await asyncio.sleep(0.3)
