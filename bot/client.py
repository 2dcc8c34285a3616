"""Starting and following runs from code, such as a cron job or a webhook. A running bot does the work."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import JsonValue

from ..agent.core import decisions, next_steps
from ..agent.core import events as ev
from ..agent.core.errors import Refused
from ..agent.core.people import Person, is_service
from ..agent.core.state import Run, split_call_id
from ..agent.core.values import as_text, plain
from ..agent.core.views import MaskedRun, OpenWait
from ..agent.define.parameters import values_of
from ..agent.runtime import acts
from ..store.redis.connection import Unavailable
from ..store.runs import Store
from .setup.errors import SetupError
from .setup.find_person import identify
from .setup.find_store import NO_STORE, embedded_folder, exists, open_store
from .setup.settings import channel_name, load_settings

__all__ = ["Client", "RunState", "SetupError", "Unavailable"]


@dataclass(frozen=True)
class RunState:
    """A run as it is now. Secrets are masked, except in `output`.

    Attributes:
        id: The run's id.
        agent: The agent or workflow that was asked.
        requester: The requester's id.
        status: `running`, `waiting`, `done`, `failed` or `cancelled`.
        output: The answer, once it is done.
        error: Why it failed.
        waits: Its open waits, as in `Continuation`.
        stopped_by: Set if a rejection, an expiry or `ctx.bail` ended the run, which is then `done` too. An agent that
            went on after a rejection leaves no such sign.
    """

    id: str
    agent: str
    requester: str
    status: next_steps.Status
    output: JsonValue
    error: str | None
    waits: list[OpenWait]
    stopped_by: ev.Stop | None = None

    @classmethod
    def of(cls, run: Run) -> Self:
        shown = MaskedRun(run)
        waits = [wait.listed() for wait in shown.open_waits]
        # The output is for the program that asked, which needs it whole.
        error = shown.error or None
        return cls(run.id, run.agent, run.requester.id, shown.status, run.output, error, waits, run.stopped_by)


class Client:
    """Starts and follows runs through the bot's store. Use it with `async with`.

    It raises `signoff.agent.Refused` for a bad request, `SetupError` for a wrong setting, and `Unavailable` while Redis
    is away. After that, call `start` again with the same key.

    Args:
        redis_url: In place of REDIS_URL. With neither, the store is that of `serve --embedded`.
        namespace: In place of SIGNOFF_NAMESPACE.
    """

    def __init__(self, redis_url: str | None = None, *, namespace: str | None = None) -> None:
        given = {"redis_url": redis_url, "signoff_namespace": namespace}
        self._settings = load_settings(**{name: value for name, value in given.items() if value})
        self._stack = contextlib.AsyncExitStack()
        self._opened: Store | None = None

    async def __aenter__(self) -> Self:
        folder = None if self._settings.redis_url else embedded_folder(self._settings)
        if folder and not exists(folder):
            raise SetupError(f"There is no store yet. {NO_STORE}")
        self._opened = await self._stack.enter_async_context(open_store(self._settings, folder))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened = None
        await self._stack.aclose()

    @property
    def _store(self) -> Store:
        if self._opened is None:
            raise RuntimeError("Use the client with `async with Client() as client`")
        return self._opened

    async def start(
        self,
        agent: str,
        request: str = "",
        *,
        requester: str,
        arguments: Mapping[str, Any] | None = None,
        channel: str | None = None,
        key: str | None = None,
        history: Sequence[ev.Message] = (),
    ) -> str:
        """Start a run and give its id.

        The client does not know what the bot serves. A wrong name or wrong arguments make the run fail, and it says
        why.

        Args:
            agent: The name of an agent or workflow.
            request: What an agent is to do.
            requester: A user id, `service:NAME`, or with SLACK_BOT_TOKEN an e-mail address. It is trusted, and policies
                treat them as if they had asked in Slack.
            arguments: A workflow's arguments.
            channel: Where the run is shown. By default that is the requester's DM, which a service lacks.
            key: Starts one run however often it is given, for as long as that run is kept. A repeat gives the first
                run's id, whatever else it says.
            history: Earlier messages, each with `role` and `content`.
        """
        if key is not None and not key.strip():
            raise Refused("The key is empty. Leave it out, or give one that names this request.")
        # Policies may read the requester's name and address, so Slack is asked for them if it can be.
        person = requester if isinstance(requester, Person) else await identify(self._settings, requester)
        if is_service(person) and not channel:
            raise Refused("A service has no DM, so give the `channel` in which its run is to be shown.")
        origin = ev.Origin(channel=channel_name(channel) if channel else person.id, direct=not channel)
        text, values = (request, None) if arguments is None else (request or agent, values_of(arguments))
        asked = decisions.ask(agent, as_text(plain(text)), person, values=values, history=history, origin=origin)
        return await self._store.start(asked, None if key is None else f"client:{key}")

    async def state(self, run_id: str) -> RunState:
        """The run as it is now.

        Args:
            run_id: What `start` gave.
        """
        return RunState.of((await self._store.open(run_id)).run)

    async def complete(self, call_id: str, result: object = None, *, error: str | None = None) -> bool:
        """Give an outside result, or say that the work failed. False if the call had its result already.

        Args:
            call_id: The `ctx.call_id` of a call that returned `Pending`.
            result: Its result.
            error: Why it failed, in place of a result.
        """
        run_id, call = split_call_id(call_id)
        value = plain(result if error is None else error, strict=True)
        return await acts.complete(await self._store.open(run_id), "client", call, value, failed=error is not None)

    async def progress(self, call_id: str, status: str) -> None:
        """Report on a call that goes on waiting for its outside result.

        Args:
            call_id: The `ctx.call_id` of a call that returned `Pending`.
            status: What people see.
        """
        run_id, call = split_call_id(call_id)
        await acts.progress(await self._store.open(run_id), "client", call, status)

    async def cancel(self, run_id: str) -> None:
        """End a run. Of one that is done, run the clean-ups that are still to come.

        Args:
            run_id: What `start` gave.
        """
        await acts.cancel(await self._store.open(run_id), "client")

    async def fork(self, run_id: str, at: int) -> str:
        """Start a new run with this one's first steps and none of its approvals, and give its id.

        Args:
            run_id: What `start` gave.
            at: The last step to keep, as `signoff show` numbers them.
        """
        return await self._store.fork(run_id, at, "client")
