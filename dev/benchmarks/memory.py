"""Redis memory per waiting run."""

from collections.abc import AsyncIterator

from pydantic_core import to_json

from . import prose
from .results import Row
from .rig.installation import installation
from .rig.processes import until

# A run with no history may take so many bytes, and one with a history this share of its JSON.
BARE_BYTES, SHARE = 4000, 0.6


async def per_run(quick: bool) -> AsyncIterator[Row]:
    """Redis memory per waiting run, with its cards, indexes and audit records."""
    runs = 30 if quick else 200
    for earlier in (0, 50, 500):
        history = prose.real_history(earlier)
        async with installation(durable=False) as site:
            async with site.replica():
                await site.open_cards(runs, history)
            await site.store.close()

            # The buffers of other clients would count as memory too.
            async def alone() -> bool:
                return len(await site.redis.client_list()) == 1

            await until("Redis's clients to leave", alone)
            full = (await site.redis.info("memory"))["used_memory"]
            await site.redis.flushall()
            used = (full - (await site.redis.info("memory"))["used_memory"]) / runs
        size = len(to_json(history))
        limit = SHARE * size if earlier else BARE_BYTES
        yield Row(
            f"Redis memory per waiting run, {earlier} earlier messages",
            f"{used / 1000:.2f} kB" + (f", {used / size:.2f} of their {size / 1000:.1f} kB of JSON" if earlier else ""),
            f"at most {limit / 1000:.2f} kB",
            used <= limit,
            {"bytes": used, "history_bytes": size},
        )
