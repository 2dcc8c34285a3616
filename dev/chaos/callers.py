"""Callers outside the process. They know only the replicas' addresses, and try again until one answers."""

import asyncio
import contextlib
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import aiohttp

from .jobs import Job

PATIENCE = aiohttp.ClientTimeout(total=3)
# The statuses that will change.
OPEN = ("waiting", "allowed", "running")


class Answer(NamedTuple):
    code: int
    body: dict[str, Any]
    sent: float
    received: float


class Revoked(Exception):
    """A leaver's token works no longer."""


class Callers:
    def __init__(self, http: aiohttp.ClientSession, urls: Sequence[str]) -> None:
        self._http, self._urls = http, urls
        # The secrets, by requester.
        self.tokens: dict[str, str] = {}
        # By job: each call id that it was given, and the status with which it was told that its call had ended.
        self.ids = defaultdict[int, set[str]](set)
        self.told: dict[int, str] = {}
        # Each request that the webhook had no room for: its job, and when it was sent.
        self.turned_away: list[tuple[int, float]] = []
        self.counts = Counter[str]()

    async def ask(self, job: Job) -> None:
        await asyncio.gather(*(self.ask_once(job) for _ in range(1 + job.repeated)))

    async def ask_once(self, job: Job) -> Answer:
        [item] = job.items.values()
        body = {"tool": item.tool, "arguments": {"item": item.name, "amount": item.amount}, "reason": job.request}
        answer = await self.send(job, "POST", "calls", body)
        self.ids[job.number].add(answer.body["id"])
        return answer

    async def fire(self, job: Job) -> None:
        """Deliver a webhook's body, again and again until it is taken."""
        path, body = "triggers/webhook", {"alert": job.request}
        while (answer := await self.send(job, "POST", path, body, or_code=429)).code == 429:
            self.turned_away.append((job.number, answer.sent))
            await asyncio.sleep(0.5)
        self.ids[job.number].add(answer.body["run"])

    def path_of(self, job: Job) -> str:
        return f"calls/{min(self.ids[job.number])}"

    async def follow(self, job: Job, at_rest: asyncio.Event) -> None:
        """Wait for the call to end, unless its reviewers leave it open."""
        while not at_rest.is_set():
            status = (await self.send(job, "GET", f"{self.path_of(job)}?wait=2")).body["status"]
            if status not in OPEN:
                self.told[job.number] = status
                at_rest.set()

    async def send(self, job: Job, method: str, path: str, body: object = None, *, or_code: int = 0) -> Answer:
        """The first answer that is a success, or has `or_code`."""
        while not ((answer := await self.send_once(job, method, path, body)) and answer.code in (200, 202, or_code)):
            await self.pause()
        return answer

    async def pause(self) -> None:
        self.counts["outside requests sent again"] += 1
        await asyncio.sleep(0.2)

    async def send_once(self, job: Job, method: str, path: str, body: object = None) -> Answer | None:
        """To any one replica. None if it does not answer."""
        headers = {"Authorization": f"Bearer {self.tokens[job.requester]}", "Idempotency-Key": job.request}
        url, sent = f"{random.choice(self._urls)}/v1/{path}", time.time()
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.request(method, url, json=body, headers=headers, timeout=PATIENCE) as response:
                if response.status == 401 and job.is_leavers:
                    raise Revoked
                return Answer(response.status, await response.json(), sent, time.time())
        return None
