"""`signoff doctor`. It posts nothing to Slack and starts no run. It does ask each agent's model for one reply."""

import asyncio
import contextlib
import difflib
import os
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from ....agent.core.errors import DefinitionError, Refused, Stuck, Transient
from ....agent.core.redaction import describe, redact
from ....agent.define.agents import BaseAgent
from ....agent.define.tools import Callee, members
from ....agent.models.openai_model import OpenAIModel
from ....agent.runtime.host import Host
from ....slack_api.web_client import Slack
from ....store.ownership import OtherApp, Ownership
from ....store.redis.connection import Unavailable
from ....store.runs import Store
from ...setup.agents_file import AgentsFile, read_agents_file
from ...setup.errors import SetupError
from ...setup.find_store import embedded_folder, exists, open_store
from ...setup.settings import Settings, load_settings, overlooked_env_file
from ...setup.sign_in import OWN_STORE, sign_in
from ...setup.terminal import say, timestamp
from ..oversight.freeze import thaw_command
from ..trial_host import trial_host
from .findings import Finding, failure, ok, warning
from .slack import check_slack
from .stored_runs import check_waiting_runs
from .triggers import check_tokens, describe_triggers

MODEL_SECONDS = 60
_CHECKED_LATER = "Correct it. What depends on it is checked once you have."
_KNOWN = [*map(str.upper, Settings.model_fields), "SIGNOFF_MODEL", "SIGNOFF_MODEL_API", "SIGNOFF_URL", "SIGNOFF_TOKEN"]


class Doctor:
    def __init__(self, file: Path) -> None:
        """Loads the file, which has to be done before the event loop starts."""
        self._counts = Counter[str]()
        self._settings: Settings | None = None
        self._file: AgentsFile | None = None
        try:
            self._settings = load_settings()
        except SetupError as error:
            self._note(
                "Settings", failure(str(error), "Correct it. Slack, Redis and the model are checked once you have.")
            )
        if overlooked := overlooked_env_file(file):
            self._note("Settings", warning(overlooked, f"Run signoff in {file.parent}."))
        for finding in _misspelt_settings():
            self._note("Settings", finding)
        try:
            self._file = read_agents_file(file)
        except SetupError as error:
            self._note("Agents", failure(str(error), _CHECKED_LATER))
            return
        self._note("Agents", ok(f"{file} serves {', '.join(self._file.offered)}."))
        for text in self._file.warnings:
            self._note("Agents", warning(text))
        for finding in describe_triggers(self._file.triggers):
            self._note("Triggers", finding)

    async def examine(self) -> None:
        if self._settings is None:
            return
        async for topic, finding in check_slack(self._settings, self._file or AgentsFile([])):
            self._note(topic, finding)
        async with contextlib.AsyncExitStack() as stack:
            store = await self._store(self._settings, stack)
            if store and (finding := await _check_owner(store, self._settings)):
                self._note("Redis", finding)
            for finding in await _check_freezes(store) if store else ():
                self._note("Freezes", finding)
            if self._file is None:
                return
            for finding in await check_tokens(store, self._file.triggers) if store else ():
                self._note("Triggers", finding)
            model = OpenAIModel()
            try:
                host = await stack.enter_async_context(trial_host(self._file, model))
            except SetupError as error:
                self._note("Agents", failure(str(error), _CHECKED_LATER))
                return
            async for topic, finding in _check_agents(host, model, self._file.callees):
                self._note(topic, finding)
            if store:
                async for finding in check_waiting_runs(store, host):
                    self._note("Runs", finding)

    async def _store(self, settings: Settings, stack: contextlib.AsyncExitStack) -> Store | None:
        """The store that `serve` would use, if it exists and works."""
        folder = None if settings.redis_url else embedded_folder(settings)
        try:
            if folder:
                where = "so serve with --embedded, which keeps runs on this machine's disk"
                self._note("Redis", ok(f"REDIS_URL is not set, {where}."))
                return await stack.enter_async_context(open_store(settings, folder)) if exists(folder) else None
            store = await stack.enter_async_context(open_store(settings))
            # Every write is a script, and this one deletes a key that never exists. A replica refuses it.
            await store.connection.command("EVAL", "return redis.call('DEL', KEYS[1])", 1, store.connection.prefix)
            self._note("Redis", await _check_scripts(store))
            for text in await store.connection.warnings():
                self._note("Redis", warning(text))
            return store
        except SetupError as error:
            self._note("Redis", failure(str(error), "" if folder else "Start Redis, or correct REDIS_URL."))
        except Unavailable as error:
            fix = "Use the primary, as a user who may write and run EVAL and INFO."
            self._note("Redis", failure(f"It refuses a command: {error}", fix))
        return None

    def conclude(self) -> int:
        """The exit status: 1 after any failure. A warning does not stop the bot from working."""
        failures, warnings = self._counts["FAIL"], self._counts["warn"]
        noted = f", with {warnings} warning{'s' * (warnings > 1)}" if warnings else ""
        say()
        say(f"{failures} to fix{noted}." if failures else f"Ready to serve{noted}.")
        return int(bool(failures))

    def _note(self, topic: str, finding: Finding) -> None:
        self._counts[finding.level] += 1
        say(f"{finding.level:<6}{topic:<11}{redact(finding.text)}")
        if finding.fix:
            say(f"{'':<17}Fix: {finding.fix}")


def _misspelt_settings() -> Iterator[Finding]:
    for name in os.environ:
        if name not in _KNOWN and (meant := difflib.get_close_matches(name, _KNOWN, 1, 0.88)):
            yield warning(f"{name} is no setting of Signoff's.", f"If you meant {meant[0]}, rename it.")


async def _check_scripts(store: Store) -> Finding:
    """A write names a run's keys in its arguments, and some servers let a script touch only those in KEYS."""
    prefix = store.connection.prefix
    try:
        await store.connection.command("EVAL", "return redis.call('DEL', ARGV[1])", 1, prefix, f"{prefix}undeclared")
    except Unavailable as error:
        fix = "Use Redis or Valkey, or let scripts touch undeclared keys (in Dragonfly: allow-undeclared-keys)."
        return failure(f"It refuses a script that touches a key which it has not declared: {error}", fix)
    return ok("It answers, and takes scripts and writes.")


async def _check_owner(store: Store, settings: Settings) -> Finding | None:
    """A failure if `serve` would refuse the store."""
    ownership = Ownership(store)
    try:
        if await ownership.owner() and settings.slack_bot_token:
            async with contextlib.aclosing(Slack(settings.slack_bot_token, settings.slack_api_url)) as slack:
                await ownership.check(await sign_in(slack, settings))
    except Refused as error:
        return failure(str(error), OWN_STORE if isinstance(error, OtherApp) else "")
    except SetupError:
        # The checks of Slack have said why there is no signing in.
        pass
    return None


async def _check_freezes(store: Store) -> list[Finding]:
    freezes = (await store.freezes.read()).freezes
    return [warning(f"{timestamp(each.at)}: {each.words}", f"`{thaw_command(each)}` lifts it.") for each in freezes]


async def _check_agents(host: Host, model: OpenAIModel, served: Sequence[Callee]) -> AsyncIterator[tuple[str, Finding]]:
    agents = [member for member in members(served) if isinstance(member, BaseAgent)]
    fix = "Check that server's entry in the agents file."
    if model.problem and any(agent.uses_model for agent in agents):
        yield "Model", failure(model.problem)
    for agent in agents:
        host.hold(agent)
        try:
            tools = list((await agent.toolbox()).values())
        except (DefinitionError, Transient) as error:
            yield "Tools", failure(f"{agent.name}: {error}", fix)
            continue
        if not (model.problem and agent.uses_model):
            yield "Model", await _check_model(model, agent, tools)


async def _check_model(model: OpenAIModel, agent: BaseAgent, tools: Sequence[Callee]) -> Finding:
    """With the agent's own tools and settings, since a provider may refuse those. Nothing that it calls is run."""
    name = (agent.model or model.name) if agent.uses_model else "its own model"
    fix = "Check OPENAI_API_KEY, OPENAI_BASE_URL, SIGNOFF_MODEL and SIGNOFF_MODEL_API, and the agent's model_settings."
    fix = fix if agent.uses_model else "Check the settings of that model's provider."
    try:
        async with asyncio.timeout(MODEL_SECONDS):
            await agent.think(model, [{"role": "user", "content": "This is a connection test. Say OK."}], tools)
    except TimeoutError:
        return failure(f"{agent.name}: {name} gave no answer in {MODEL_SECONDS} seconds.", fix)
    except Exception as error:
        return failure(f"{agent.name}: {error if isinstance(error, Stuck | Transient) else describe(error)}", fix)
    return ok(f"{agent.name}: {name} answers.")
