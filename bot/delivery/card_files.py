"""The file that is part of an approval. It goes into the thread of each copy of the card, and then votes count."""

from ...agent.core import events as ev
from ...agent.core.state import Run, Wait
from ...agent.core.views import MaskedWait
from ...store.slack.outbox import Card, Posted
from .visit import Visit


async def post(visit: Visit, run: Run) -> None:
    for wait in run.open_waits:
        if wait.file and (copies := visit.mail.copies(str(Card((wait.id,)))).values()):
            name = MaskedWait(run, wait).file_name
            sent = [await visit.attempt(_upload(visit, run, wait, wait.file, copy), name) for copy in list(copies)]
            if all(sent) and wait.file_posted != wait.file.id:
                await _record(visit, ev.FilePosted(wait=wait.id, file=wait.file.id))


async def _upload(visit: Visit, run: Run, wait: Wait, file: ev.Attachment, copy: Posted) -> None:
    """Upload the file unless it is the thread's latest. After an edit, an earlier file may have to be posted again."""
    memo, store = f"file:{wait.id}:{copy.channel}/{copy.ts}", visit.backend.store
    if visit.mail.memos.get(memo) == file.id:
        return
    journal = await store.patiently(lambda: store.open(run.id))
    shown, (channel, thread) = MaskedWait(run, wait), copy.place
    content = shown.mask_file(await journal.read_file(file.id))
    await visit.backend.slack.call(
        "files.upload_v2", filename=shown.file_name, content=content, channel=channel, thread_ts=thread
    )
    await visit.mail.memo(memo, file.id)


async def _record(visit: Visit, posted: ev.FilePosted) -> None:
    def decide(run: Run, now: float) -> list[ev.Event]:
        wait = run.waits.get(posted.wait)
        return [posted] if wait and wait.open and wait.file and wait.file.id == posted.file else []

    async def write() -> None:
        await (await visit.backend.store.open(visit.mail.run_id)).commit(decide)

    await visit.backend.store.patiently(write)
