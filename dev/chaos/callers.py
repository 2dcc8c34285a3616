"""Callers outside the process. They know only the replicas' addresses, and try again until one answers."""

import asyncio
import contextlib
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import aiohttp
from signoff.store.callers.tokens import Tokens
from signoff.store.runs import Store

from .jobs import FINANCE, Job

PATIENCE = aiohttp.ClientTimeout(total=3)


class Callers:
    def __init__(self, http: aiohttp.ClientSession, urls: Sequence[str]) -> None:
        self._http, self._urls = http, urls
        self._tokens: dict[str, str] = {}
        # By job: each call id that it was given, and the status with which it was told that its call had ended.
        self.ids = defaultdict[int, set[str]](set)
        self.told: dict[int, str] = {}
        self.counts = Counter[str]()

    async def get_tokens(self, store: Store, channel: str) -> None:
        for person in FINANCE:
            self._tokens[person] = await Tokens(store).create(person.lower(), "chaos", person=person, channel=channel)

    async def ask(self, job: Job) -> None:
        [item] = job.items.values()
        body = {"tool": item.tool, "arguments": {"item": item.name, "amount": item.amount}, "reason": job.request}
        for call in await asyncio.gather(*(self._send(job, "POST", "calls", body) for _ in range(1 + job.repeated))):
            self.ids[job.number].add(call["id"])

    async def follow(self, job: Job, at_rest: asyncio.Event) -> None:
        """Wait for the call to end, unless its reviewers leave it open."""
        while not at_rest.is_set():
            call = await self._send(job, "GET", f"calls/{min(self.ids[job.number])}?wait=2")
            if call["status"] not in ("waiting", "running"):
                self.told[job.number] = call["status"]
                at_rest.set()

    async def _send(self, job: Job, method: str, path: str, body: object = None) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self._tokens[job.requester]}", "Idempotency-Key": job.request}
        while True:
            url = f"{random.choice(self._urls)}/v1/{path}"
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with self._http.request(method, url, json=body, headers=headers, timeout=PATIENCE) as response:
                    if response.ok:
                        return await response.json()
            self.counts["outside requests sent again"] += 1
            await asyncio.sleep(0.2)
