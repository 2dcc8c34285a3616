"""A whole installation to measure: Redis, the sandbox, a model, and `signoff serve` as a process of its own."""

import asyncio
import contextlib
import itertools
import subprocess
import sys
import tempfile
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any

from signoff.agent.core import decisions
from signoff.agent.core.events import Origin
from signoff.agent.core.people import Person
from signoff.bot.setup.manifest import manifest
from signoff.sandbox import Delivery, Message, Sandbox
from signoff.store.runs import Store

from .processes import ROOT, child, model_server, redis_server, until

REQUESTERS = [f"UASKS{number:02}" for number in range(20)]
REVIEWER = "UREVIEWER"
CHANNELS = [f"CROOM{number}" for number in range(10)]


class Installation:
    def __init__(self, slack: Sandbox, redis_url: str, redis: Any, store: Store, model_url: str, paced: bool) -> None:
        self.slack, self.redis, self.store = slack, redis, store
        self.environment = {
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "SLACK_API_URL": slack.api_url,
            "REDIS_URL": redis_url,
            "OPENAI_BASE_URL": model_url,
            "SIGNOFF_SLACK_PACING": str(paced),
        }
        self._orders = itertools.count(10_000)
        self._people = itertools.cycle(REQUESTERS)

    @contextlib.asynccontextmanager
    async def replica(self, agents: Path = ROOT / "dev/benchmarks/rig/agents.py", port: int = 0) -> AsyncGenerator[int]:
        """Serve, with every setting but pacing at its default, and give the process id."""
        command = [Path(sys.executable).with_name("signoff"), "serve", agents, "--port", str(port)]
        # In an empty folder, where it finds no .env.
        with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
            async with child(*command, environment=self.environment, folder=folder, stderr=log.fileno()) as process:
                try:
                    await until("the replica to connect", lambda: self.slack.connections, 60)
                    yield process.pid
                except Exception as error:
                    lines = [line for line in Path(log.name).read_text().splitlines() if '"info"' not in line]
                    error.add_note("\n".join(["The replica's last complaints:", *lines[-10:]]))
                    raise
        await until("the replica to be gone", lambda: not self.slack.connections)

    async def ask(self, channel: str = CHANNELS[0], person: str | None = None) -> Delivery:
        """Type a request for a refund, by default as the next of the requesters."""
        typed = f"/signoff Refund order A-{next(self._orders)}"
        return acknowledged(await self.slack.command(person or next(self._people), channel, typed))

    async def start(self, history: Sequence[dict[str, str]], channel: str = CHANNELS[0]) -> str:
        """Start a run with a history, as a program does."""
        request, person = f"Refund order A-{next(self._orders)}", Person(next(self._people), "Requester")
        return await self.store.start(
            decisions.ask("support", request, person, history=history, origin=Origin(channel=channel))
        )

    def cards(self, channel: str | None = None) -> list[Message]:
        """Those that are open, oldest first."""
        return [message for message in self.slack.messages(channel) if "Approve" in message.buttons]

    async def open_cards(self, count: int, history: Sequence[dict[str, str]] = ()) -> list[Message]:
        """Bring this many more runs to their cards."""
        before = len(self.cards())
        for number in range(count):
            await self.start(history, CHANNELS[number % len(CHANNELS)])
            if number % 25 == 24:
                await self.settled()
        await self.settled()
        cards = self.cards()[before:]
        assert len(cards) == count, self.slack.dump()
        return cards

    async def approve(self, card: Message) -> Delivery:
        return acknowledged(await self.slack.click(REVIEWER, card, "Approve"))

    async def warm_up(self) -> None:
        for card in await self.open_cards(10):
            await self.approve(card)
        await self.settled()

    async def waiting(self) -> int:
        return (await self.store.open_approvals())[0]

    async def settled(self) -> None:
        async def idle() -> bool:
            return not await self.redis.xlen(self.store.work.key) and not await self.redis.xlen(self.store.mail.key)

        await until("the queues to empty", idle)


def acknowledged(delivery: Delivery) -> Delivery:
    assert delivery.acked, f"Slack got no acknowledgement: {delivery.failure}"
    return delivery


async def resident_megabytes(pid: int) -> float:
    """0 for a process that has ended."""
    listing = await asyncio.to_thread(subprocess.run, ["ps", "-o", "rss=", "-p", str(pid)], capture_output=True)
    return int(listing.stdout or 0) * 1024 / 1e6


@contextlib.asynccontextmanager
async def installation(
    *, durable: bool = True, paced: bool = False, model_delay: float = 0
) -> AsyncGenerator[Installation]:
    """With `paced`, the bot keeps to Slack's rate limits and the sandbox enforces them."""
    slack = Sandbox(manifest("/signoff"))
    slack.rate_limits = paced
    for person in (*REQUESTERS, REVIEWER):
        slack.add_person(person, person[1:].capitalize(), f"{person.lower()}@example.com")
    for channel in CHANNELS:
        slack.add_channel(channel, channel[1:].lower())
    slack.add_group("SFINANCE", "finance", [REVIEWER])
    async with slack, redis_server(durable=durable) as (url, redis), model_server(model_delay) as model:
        store = Store(url)
        try:
            yield Installation(slack, url, redis, store, model, paced)
        finally:
            await store.close()
    assert not slack.violations, slack.violations[:5]
