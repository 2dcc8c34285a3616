"""The made-up workspace that tests act in, and the bots that serve it."""

import asyncio
import contextlib
import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from signoff.agent.models.openai_model import OpenAIModel
from signoff.bot.replica.service import serving
from signoff.bot.setup.manifest import manifest
from signoff.bot.setup.settings import Settings
from signoff.sandbox import Sandbox
from signoff.store.redis.embedded import server_program
from signoff.store.runs import Store

ROOT = Path(__file__).parents[1]
# Maya asks. Ada and Ben are @finance, and Cy is @security. Dan is in no group, Gus is a guest, Eve is external.
MAYA, ADA, BEN, CY, DAN, GUS, EVE = "UMAYA", "UADA", "UBEN", "UCY", "UDAN", "UGUS", "UEVE"
GENERAL, APPROVALS, OPS = "CGENERAL", "CAPPROVALS", "COPS"


def redis_program():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, server_program()).result()


def workspace(command="/signoff"):
    slack = Sandbox(manifest(command))
    for person in (MAYA, ADA, BEN, CY, DAN, GUS, EVE):
        name = person[1:].capitalize()
        slack.add_person(person, name, f"{name.lower()}@example.com", guest=person == GUS, external=person == EVE)
    for channel in (GENERAL, APPROVALS, OPS):
        slack.add_channel(channel, channel[1:].lower())
    slack.add_group("SFINANCE", "finance", [ADA, BEN])
    slack.add_group("SSECURITY", "security", [CY])
    return slack


def play(*turns):
    """A script that gives these replies in order, then answers with every result it has had."""

    def script(turn):
        done = len(turn.results)
        for reply in turns:
            if done <= 0:
                return reply
            done -= sum(not isinstance(part, str) for part in reply) if isinstance(reply, list) else 1
        return "Results: " + " | ".join(result.output for result in turn.results)

    return script


class Clock:
    offset = 0.0

    def now(self):
        return round(time.time() + self.offset, 3)

    def advance(self, **duration):
        self.offset += timedelta(**duration).total_seconds()


class Bot:
    """A replica in this process."""

    def __init__(self, stack, service):
        self._stack, self.service, self.url = stack, service, service.url

    async def stop(self, grace=0):
        """With no grace, whatever it was doing is dropped, as in a crash."""
        self.service.grace = grace
        await self._stack.aclose()


class World:
    def __init__(self, slack, model, clock, redis_url):
        self.slack, self.model, self.clock, self.redis_url = slack, model, clock, redis_url
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.store = Store(redis_url, self.namespace)
        self.bots = []
        self._last = None

    def environment(self, http=False, **settings):
        """The settings of a bot, as variables. `settings` are SIGNOFF_ names in lower case."""
        given = {"namespace": self.namespace, "lease_seconds": 2, "slack_pacing": False, **settings}
        secret = {"SLACK_SIGNING_SECRET": self.slack.signing_secret}
        return {
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_API_URL": self.slack.api_url,
            "REDIS_URL": self.redis_url,
            **(secret if http else {"SLACK_APP_TOKEN": self.slack.app_token}),
            **{f"SIGNOFF_{name.upper()}": str(value) for name, value in given.items()},
        }

    async def serve(self, *agents, http=False, **options):
        """Start one more replica. `options` are settings, or an agents file's `exposed`, `lifespan` and `triggers`."""
        self._last = (agents, {"http": http, **options})
        from_file = {name: options.pop(name) for name in ("exposed", "lifespan", "triggers") if name in options}
        environment = self.environment(http, **options)
        settings = Settings(**{k.lower(): v for k, v in environment.items() if k.lower() in Settings.model_fields})
        stack, connected = contextlib.AsyncExitStack(), self.slack.connections
        lease, replicas = settings.signoff_lease_seconds, settings.signoff_redis_replicas
        store = Store(settings.redis_url, settings.signoff_namespace, lease, replicas)
        stack.push_async_callback(store.close)
        model = OpenAIModel(os.environ | environment)
        service = await stack.enter_async_context(serving(settings, store, agents, model, **from_file))
        if http:
            self.slack.request_urls.append(f"{service.url}/slack/events")
            stack.callback(self.slack.request_urls.remove, f"{service.url}/slack/events")
        else:
            await self.until(lambda: self.slack.connections > connected)
        self.bots.append(Bot(stack, service))
        return self.bots[-1]

    async def stop(self, grace=0):
        while self.bots:
            await self.bots.pop().stop(grace)

    async def restart(self, *agents):
        """Drop every replica and start one, with other agents if given, as a deploy would."""
        await self.stop()
        await self.until(lambda: self.slack.connections == 0)
        return await self.serve(*(agents or self._last[0]), **self._last[1])

    async def redeploy(self, *agents):
        """Restart at a quiet moment, so that no lease has to run out and no post is cut short."""
        await self.settled()
        return await self.restart(*agents)

    async def close(self):
        await self.stop()
        await self.store.close()

    def until(self, predicate, timeout=20):
        return self.slack.until(predicate, timeout)

    async def ask(self, text="do it", user=MAYA, channel=GENERAL):
        return await self.slack.command(user, channel, f"/signoff {text}")

    async def mention(self, text, user=MAYA, thread=None, files=(), **extra):
        return await self.slack.say(user, GENERAL, f"<@{self.slack.bot_user_id}> {text}", thread, files, **extra)

    async def dm(self, text, user=MAYA, thread=None, files=(), **extra):
        return await self.slack.say(user, self.slack.dm(user), text, thread, files, **extra)

    def cards(self, button="Approve", text="", channel=None):
        return [m for m in self.slack.messages(channel) if button in m.buttons and text in m.shown]

    async def card(self, button="Approve", text="", channel=None):
        """The newest message with this button and text, once there is one."""
        return (await self.until(lambda: self.cards(button, text, channel)))[-1]

    def said(self, text, channel=None):
        return [m for m in self.slack.messages(channel) if m.user == self.slack.bot_user_id and text in m.shown]

    async def saying(self, text, channel=None):
        """The bot's newest message that shows this text, once there is one."""
        return (await self.until(lambda: self.said(text, channel)))[-1]

    async def whisper(self, user, text=""):
        return (await self.until(lambda: [m for m in self.slack.ephemerals(user) if text in m.shown]))[-1]

    async def showing(self, message, text):
        """The message, once it has been edited to show this text."""
        return await self.until(lambda: text in (latest := self.slack.latest(message)).shown and latest)

    async def fill(self, user, on, button, values=None):
        """Click a button that opens a modal, and submit it."""
        await self.slack.close_modal(user)
        await self.slack.click(user, on, button)
        await self.until(lambda: self.slack.modal(user))
        return await self.slack.submit(user, values)

    async def later(self, **duration):
        """Move the clock, and do at once what the scheduler would within a second."""
        self.clock.advance(**duration)
        await self.store.wake_due()

    async def runs(self):
        return [run async for run in self.store.all_runs()]

    async def audit(self):
        return [record async for record in self.store.audit.read()]

    async def settled(self):
        """Wait until nothing is queued or due, so that a test can assert that something did not happen."""

        async def idle():
            await self.store.wake_due()
            command = self.store.connection.command
            lengths = [await command("XLEN", queue.key) for queue in (self.store.work, self.store.mail)]
            nudges = await command("ZCOUNT", self.store.connection.key("nudges"), "-inf", self.clock.now())
            return not any([*lengths, nudges, *(bot.service.backend.background for bot in self.bots)])

        await self.until(idle)


@contextlib.asynccontextmanager
async def world_in(slack, model, clock, redis_url):
    """A world in this workspace. At the end, no bot may have broken one of Slack's rules."""
    async with slack:
        made = World(slack, model, clock, redis_url)
        try:
            yield made
        finally:
            await made.close()
    assert slack.violations == []
