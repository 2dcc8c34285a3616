"""Getting one usable reply from a model: after each refusal that has a remedy, the model is asked again."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any, Protocol

from ..core import events as ev
from ..core import limits
from ..core.errors import Stuck
from .failures import judge
from .model import Reply
from .remedies import FilesRefused, Final, FormRefused, Malformed, TooLong, TooManyFiles
from .shapes import files_in, is_readable, shaped
from .shortening import shorter
from .transcript import Conversation, Said

# Asks the model, and offers it the agent's tools or not.
Think = Callable[[Conversation, bool], Awaitable[Reply]]
_NUDGE = Said(note="Your last reply was empty or malformed. Answer in words, or make a valid tool call.")
_COUNTS = ("rebuilt", "retold", "trimmed", "clipped", "summarized")


class Files(Protocol):
    async def read_file(self, id: str) -> bytes: ...


class Asking:
    """One turn's requests. `tools` are the names of those on offer, and `shape` is the one that is stored."""

    def __init__(
        self,
        conversation: Conversation,
        shape: ev.Shape | None,
        tools: Collection[str],
        think: Think,
        files: Files,
    ) -> None:
        self._conversation, self._tools, self._think, self._files = conversation, tools, think, files
        self._stored = self._shape = shape
        self._cause, self._malformed, self._entries = "", 0, len(conversation)
        self._contents: dict[str, bytes] = {}
        self.cut_off: str | None = None

    async def reply(self) -> Reply:
        while True:
            given = await self._given()
            try:
                reply = await self._think(given, True)
                self.cut_off = judge(reply, self._tools)
                return reply
            except Malformed as error:
                self._malformed += 1
                if self._malformed == limits.MALFORMED_REPLIES:
                    raise Stuck(f"{error} It was asked {self._malformed} times.") from None
                # The first repeat is the same request. A model that does not sample needs a different one.
                if self._malformed > 1:
                    self._conversation = [*self._conversation, _NUDGE]
            except TooLong as error:
                self._shape, self._cause = await self._shorter(error), str(error)
            except FilesRefused as error:
                self._shape, self._cause = self._with_fewer_files(error), str(error)
            except FormRefused as error:
                self._shape, self._cause = self._plainer(error), str(error)

    def changes(self, frame: int) -> list[ev.Event]:
        """The events that keep the new shape for later turns, and tell the requester of files that it leaves out."""
        if self._shape is None or self._shape is self._stored:
            return []
        left_out = set(self._shape.withheld).difference(self._stored.withheld if self._stored else ())
        names = ", ".join(dict.fromkeys(file.name for file in files_in(self._conversation) if file.id in left_out))
        told = ev.Told(text=f"The model could not take {names}, and goes on without. {self._cause}")
        # Each count is a number of stored entries. `_NUDGE` is not stored, so it is left out of them. Otherwise they
        # would cover the entry that later takes its place, which is the model's reply.
        counts = {name: min(getattr(self._shape, name), self._entries) for name in _COUNTS}
        return [ev.Reshaped(call=frame, shape=self._changed(**counts), cause=self._cause), *([told] if names else [])]

    async def _given(self) -> Conversation:
        if self._shape is None:
            return self._conversation
        given = shaped(self._conversation, self._shape)
        for file in files_in(given):
            if file.id not in self._contents:
                self._contents[file.id] = await self._files.read_file(file.id)
            file.content = self._contents[file.id]
        return given

    def _changed(self, **fields: Any) -> ev.Shape:
        return (self._shape or ev.Shape()).model_copy(update=fields)

    async def _shorter(self, error: TooLong) -> ev.Shape:
        shape = self._changed()
        if found := await shorter(self._conversation, shape, error.limit, self._answer):
            return found
        if files := files_in(shaped(self._conversation, shape)):
            # Shortening the text has not helped. So the largest file is left out, and the text is restored.
            withheld = [*shape.withheld, max(files, key=lambda file: file.size).id]
            return (self._stored or ev.Shape()).model_copy(update={"withheld": withheld})
        raise Final(
            "This does not fit the model, even with all but the request shortened. Ask for less in a new "
            f"conversation, or give the agent fewer tools or a larger model. {error}"
        )

    async def _answer(self, text: str) -> str:
        reply = await self._think([Said(text)], False)
        judge(reply)
        return "" if reply.calls else reply.text

    def _with_fewer_files(self, error: FilesRefused) -> ev.Shape:
        """No error says reliably which file was at fault, so all of the kind that it names are left out."""
        shape = self._changed()
        given = {file.id: file for file in files_in(shaped(self._conversation, shape))}
        kept = [id for id, file in given.items() if not file.media_type.startswith(error.media)]
        if isinstance(error, TooManyFiles):
            kept = list(given)[(len(given) + 1) // 2 :]
        if len(kept) == len(given):
            raise error
        # Older files that the limits had left out are withheld too. Otherwise they would now be sent instead.
        others = (file.id for file in files_in(self._conversation) if is_readable(file) and file.id not in kept)
        return self._changed(withheld=list(dict.fromkeys([*shape.withheld, *others])))

    def _plainer(self, error: Stuck) -> ev.Shape:
        count, refused = len(self._conversation), shaped(self._conversation, self._changed())
        for shape in (self._changed(rebuilt=count), self._changed(rebuilt=count, retold=count)):
            if shaped(self._conversation, shape) != refused:
                return shape
        raise error
