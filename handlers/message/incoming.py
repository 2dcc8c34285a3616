"""One message to us, and all that an agent is given with it."""

import asyncio
from dataclasses import dataclass, field
from typing import TypedDict

from ...agent.core import decisions
from ...agent.core.errors import Refused
from ...agent.core.events import Attachment, Thread
from ...agent.core.state import Run
from ...agent.define.agents import BaseAgent
from ...agent.define.tools import Callee
from ...slack_api.backend import Backend
from ...slack_api.web_client import Json, SlackFailure
from ...store.redis.pacing import Pace, turn
from ..shared import start_run
from . import attachments, thread_history
from .rich_text import Content, content_of

# A sender is told at most once in 30 days that we cannot read a thread.
ONCE = Pace(30 * 86_400, 1)


class Setting(TypedDict):
    """What goes with the words of a request or follow-up."""

    files: list[Attachment]
    thread: Thread | None
    timezone: str | None


def key_of(channel: str, ts: str) -> str:
    """Names a message, and is the same for each delivery and each edit of it."""
    return f"message:{channel}:{ts}"


def thread_of(event: Json) -> str | None:
    """The thread that a message is a reply in. A message that has replies names itself as its thread."""
    return thread if (thread := event.get("thread_ts")) != event["ts"] else None


@dataclass
class Incoming:
    backend: Backend
    event: Json
    content: Content
    # What the sender typed, without markup.
    text: str
    # Sentences on what the agent was not given, to be said once the message is taken.
    gaps: list[str] = field(default_factory=list[str])
    # Why the thread was not read, if the sender should hear of that.
    _thread_closed: str = ""

    @classmethod
    async def of(cls, backend: Backend, event: Json) -> "Incoming":
        content = content_of(event)
        return cls(backend, event, content, await start_run.text_of(backend, content.typed))

    @property
    def key(self) -> str:
        return key_of(self.event["channel"], self.event["ts"])

    @property
    def thread(self) -> str | None:
        return thread_of(self.event)

    @property
    def has_more(self) -> bool:
        """Whether there is more to it than typed words."""
        return bool(self.content.files or self.content.more)

    async def whole(self, text: str, *, only_text: bool = False) -> tuple[str, list[Attachment]]:
        """These typed words with all else that the message shows, and its files."""
        more, files = await asyncio.gather(
            start_run.text_of(self.backend, self.content.more), attachments.read(self.backend.slack, self.content.files)
        )
        if only_text:
            files = [attachments.as_text_only(file) for file in files]
        self.gaps += [f"I could not read {what}." for what in self.content.unread]
        self.gaps += [f"I could not read {file.name}: {file.problem}." for file in files if not file.attachment]
        attached = [file.attachment for file in files if file.attachment]
        if self.gaps and not (text or more or attached):
            raise Refused(f"{self.gaps[0]} So I did not take your message.")
        return attachments.after("\n\n".join(filter(None, (text, more))), files), attached

    async def for_agent(self, text: str, sender: str, callee: Callee, run: Run | None) -> tuple[str, Setting]:
        """The words and setting of a request or, with `run`, of a follow-up."""
        (text, files), thread = await asyncio.gather(self.whole(text), self._read_thread(callee, run))
        return text, Setting(files=files, thread=thread, timezone=await self.backend.directory.timezone(sender))

    async def _read_thread(self, callee: Callee, run: Run | None) -> Thread | None:
        channel = self.event["channel"]
        if not self.thread or not isinstance(callee, BaseAgent):
            return None
        if not callee.thread_history:
            # A follow-up's agent has the conversation so far, and a DM holds nobody else's words.
            if run is None and not channel.startswith("D"):
                self._thread_closed = f"{callee.name} is not set up to read threads"
            return None

        def taken(ts: str) -> bool:
            return run is not None and was_taken_by(run, key_of(channel, ts))

        try:
            return await thread_history.read(
                self.backend, self.event, callee.thread_history, run.thread_until if run else "", taken
            )
        except SlackFailure as failure:
            if not failure.lasting:
                self.gaps.append(f"I could not read this thread just now ({failure.code}). Mention me to try again.")
            elif failure.among("missing_scope"):
                self._thread_closed = "this Slack app lacks the history scope for this kind of conversation"
            else:
                self._thread_closed = f"I cannot get it from Slack ({failure.code})"
            return None

    async def news(self, sender: str) -> list[str]:
        """What to tell the sender once the message is taken. Of two deliveries, only one has anything to tell."""
        connection, told = self.backend.store.connection, list[str]()
        if self.gaps and not await turn(connection, f"gaps:{self.key}", Pace(3_600, 1)):
            told += [*self.gaps, "I took the rest of your message."]
        if self._thread_closed and not await turn(
            connection, f"closed:{self.event['channel']}:{self.thread}:{sender}", ONCE
        ):
            told.append(f"I read your message but not the rest of this thread, because {self._thread_closed}.")
            told.append("Paste or forward anything in it that matters.")
        return told


def was_taken_by(run: Run, key: str) -> bool:
    return run.id == decisions.new_id(key) or key in run.seen
