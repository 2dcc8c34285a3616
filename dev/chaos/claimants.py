"""The callers of a permit. Several race for each one, and any of them may die and be started again."""

import asyncio
import random
import secrets
import time
from collections import defaultdict
from typing import Any, NamedTuple

from .callers import OPEN, Answer, Callers
from .jobs import Job
from .ledger import Entry, Ledger

RIVALS = 3
# What a claimant reports, by the status that must follow.
REPORTS: dict[str, dict[str, Any]] = {
    "ok": {"result": "done"},
    "unknown": {"error": "It broke half way.", "acted": True},
    "failed": {"error": "It could not begin.", "acted": False},
}
# What becomes of one that has the permit: whether it has its effect, and which report it lives to make.
_FATES = {(True, "ok"): 12, (True, "unknown"): 2, (False, "failed"): 2, (True, None): 2, (False, None): 2}


class Claim(NamedTuple):
    job: int
    claimant: str
    sent: float
    # None if no answer came.
    received: float | None
    # What it was given to run. None unless the answer was 200.
    arguments: dict[str, Any] | None


class Report(NamedTuple):
    """One that was taken: the status that it should lead to, and the one that it did."""

    claimant: str
    meant: str
    status: str


class Reading(NamedTuple):
    """The bounds of all the answers that gave a permit one status."""

    first_received: float
    last_sent: float


class Claimants:
    def __init__(self, callers: Callers, ledger: Ledger, seed: int) -> None:
        self._callers, self._ledger, self._seed = callers, ledger, seed
        self.claims: list[Claim] = []
        self.reported = defaultdict[int, list[Report]](list)
        self.readings = defaultdict[int, dict[str, Reading]](dict)

    async def race(self, job: Job, at_rest: asyncio.Event) -> None:
        """Returns when the permit has ended, unless its reviewers leave it open."""
        rivals = (
            self._keep_trying(job, at_rest, random.Random(f"{self._seed}/{job.number}/{n}")) for n in range(RIVALS)
        )
        for ended in await asyncio.gather(*rivals, return_exceptions=True):
            if ended:
                raise ended

    async def _keep_trying(self, job: Job, at_rest: asyncio.Event, chance: random.Random) -> None:
        """Each turn of the loop is a new process, which remembers only the idempotency key."""
        callers = self._callers
        while not at_rest.is_set():
            self._read(job, await callers.ask_once(job))
            # Some do not wait to hear that it is allowed.
            if chance.random() < 0.7:
                await self._wait(job, at_rest, "waiting")
            await self._attempt(job, chance)
            if (status := await self._wait(job, at_rest, "running")) not in OPEN:
                callers.told[job.number] = status
                at_rest.set()

    async def _wait(self, job: Job, at_rest: asyncio.Event, past: str) -> str:
        """The first status that is not `past`, or the latest once the job is at rest."""
        path, wait = self._callers.path_of(job), 0
        while (status := self._read(job, await self._callers.send(job, "GET", f"{path}?wait={wait}"))) == past:
            if at_rest.is_set():
                break
            wait = 2
        return status

    async def _attempt(self, job: Job, chance: random.Random) -> None:
        claimant, may_hold_it = secrets.token_hex(8), False
        while not (answer := await self._claim(job, claimant)):
            # It either asks again under the same name, or dies without knowing whether it has the permit.
            if chance.random() < 0.3:
                return
            may_hold_it = True
        if answer.code == 409:
            if chance.random() < 0.2 and not may_hold_it:
                # It reports although it never had the permit, which must be refused.
                await self._report(job, claimant, "ok")
            return
        [(acts, meant)] = chance.choices(list(_FATES), list(_FATES.values()))
        if acts:
            run_id, arguments = answer.body["id"], answer.body["arguments"]
            self._ledger.add(Entry(kind="effect", run=run_id, call=f"{run_id}-c0", **arguments))
        if meant:
            await self._report(job, claimant, meant)

    async def _claim(self, job: Job, claimant: str) -> Answer | None:
        """A yes or a no, or None if neither came."""
        callers, sent = self._callers, time.time()
        answer = await callers.send_once(job, "POST", f"{callers.path_of(job)}/claim", {"claimant": claimant})
        if not (answer and answer.code in (200, 409)):
            self.claims.append(Claim(job.number, claimant, sent, None, None))
            await callers.pause()
            return None
        arguments = answer.body["arguments"] if answer.code == 200 else None
        self.claims.append(Claim(job.number, claimant, sent, answer.received, arguments))
        self._read(job, answer)
        return answer

    async def _report(self, job: Job, claimant: str, meant: str) -> None:
        path, body = f"{self._callers.path_of(job)}/result", {"claimant": claimant, **REPORTS[meant]}
        answer = await self._callers.send(job, "POST", path, body, or_code=409)
        status = self._read(job, answer)
        if answer.code == 200:
            self.reported[job.number].append(Report(claimant, meant, status))

    def _read(self, job: Job, answer: Answer) -> str:
        """Note the status in an answer, and give it."""
        status, readings = answer.body.get("call", answer.body)["status"], self.readings[job.number]
        before = readings.get(status, Reading(answer.received, answer.sent))
        readings[status] = Reading(before.first_received, max(before.last_sent, answer.sent))
        return status
