"""`signoff usage`."""

from collections import Counter, defaultdict

from ....agent.core import clock
from ....agent.core.errors import Refused
from ....store.oversight import usage as stored
from ...setup.terminal import say, say_json, say_table, timestamp
from ..common import period, session

COLUMNS = {"input_tokens": "INPUT", "output_tokens": "OUTPUT", "estimated_tokens": "ESTIMATED"}
KEPT = f"Sums are kept for {stored.KEPT_DAYS} days, and have no turns from before release 0.3."
ESTIMATED = (
    "ESTIMATED is the part of the input and output that is from turns where a server reported no usage. "
    "What was missing is guessed from the length of the text."
)


async def usage(since: str | None, by: str, as_json: bool, demo: bool) -> None:
    """Print the tokens of each agent, requester or model, as `by` says, the largest first."""
    if (start := period(since, None)[0]) > clock.now():
        raise Refused(f"--since {since} is in the future, so nothing could match.")
    groups, total = defaultdict[str, Counter[str]](Counter), Counter[str]()
    async with session(demo) as (_, store):
        async for each in stored.sums(store.connection, start):
            groups[getattr(each, by)][each.kind] += each.tokens
            total[each.kind] += each.tokens
    ranked = sorted(groups.items(), key=lambda group: (-group[1]["input_tokens"] - group[1]["output_tokens"], group[0]))
    counted_from = None if since is None else timestamp(stored.hour_of(start))
    if as_json:
        rows = [{by: name, **{kind: counts[kind] for kind in COLUMNS}} for name, counts in ranked]
        say_json({"since": counted_from, **{kind: total[kind] for kind in COLUMNS}, "rows": rows}, indent=2)
        return
    if ranked:
        _say_table(by, [*ranked, ("(total)", total)], total)
    else:
        say("No use of a model is recorded.")
    if counted_from:
        say(f"Tokens are summed by the hour, so this counts from {counted_from}.")
    if total["estimated_tokens"]:
        say(ESTIMATED)
    say(KEPT)


def _say_table(by: str, rows: list[tuple[str, Counter[str]]], total: Counter[str]) -> None:
    widths = {kind: max(len(title), len(f"{total[kind]:,}")) for kind, title in COLUMNS.items()}
    titles = [by.upper(), *(COLUMNS[kind].rjust(width) for kind, width in widths.items())]
    cells = [
        [name or "(unknown)", *(f"{counts[kind]:,}".rjust(width) for kind, width in widths.items())]
        for name, counts in rows
    ]
    say_table([titles, *cells])
    say()
