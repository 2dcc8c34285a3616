"""Runs that must be left alone for now: those that cannot be read, and those whose holders keep dying."""

from ...agent.core import clock
from ..redis.connection import Command
from .notices import Note
from .queues import Lease
from .writer import ANY_VERSION, Writer


async def strike(store: Writer, lease: Lease) -> None:
    """Count the death of the run's last holder on this queue.

    A worker's next write to the journal clears the count, and so does a sender's next finished visit.
    """
    lease.strikes += 1
    count = ["HSET", store.connection.key("run", lease.run_id), lease.queue.strikes_field, lease.strikes]
    await store.write(lease.run_id, ANY_VERSION, [count], lease=lease, patient=True)


async def set_aside(store: Writer, lease: Lease, why: str, *, again: float) -> bool:
    """Let go, changing nothing of the run, and offer it again in `again` seconds. True if people are told now.

    They are told once for each version of the run.
    """
    connection = store.connection
    key = connection.key("run", lease.run_id)
    version, told_at = await store.patiently(lambda: connection.command("HMGET", key, "version", "aside:version"))
    telling = (version := version or b"") != told_at
    commands: list[Command] = [
        ["HSET", key, "aside:version", version],
        ["ZADD", connection.key("due"), clock.now() + again, f"work:{lease.run_id}"],
    ]
    if telling:
        commands.append(
            ["HSET", key, "note:aside", Note(kind="aside", text=why).model_dump_json(exclude_defaults=True)]
        )
    await store.write(lease.run_id, ANY_VERSION, commands, lease=lease, letting_go=True, mail=telling, patient=True)
    return telling
