"""The guarantees of a trigger: at most one run for each occasion, and none dropped in silence."""

import re
from bisect import bisect
from collections.abc import Iterator

from signoff.agent.core.decisions import new_id

from ..jobs import ALERTS, OWNER, SCHEDULE_SECONDS
from .evidence import Evidence, grouped

_NOTICE = re.compile(r"the trigger (\w+) started nothing for (?:at least )?([\d,]+) ")


def _run_for(time: int) -> str:
    return new_id(f"trigger:schedule:at:{time}")


def _times(after: float, until: float) -> range:
    return range(int(after // SCHEDULE_SECONDS + 1) * SCHEDULE_SECONDS, int(until) + 1, SCHEDULE_SECONDS)


def no_occasion_starts_two_runs(seen: Evidence) -> Iterator[str]:
    runs = grouped((run for run in seen.runs.values() if run.trigger), seen.job_of)
    if scheduled := runs.pop(None, []):
        began = [run.started for run in scheduled]
        # A run's id is made from its time, so a second run for a time would have an id that fits none.
        times = {_run_for(time): time for time in _times(min(began) - 3_600, max(began) + 1)}
        yield from (f"{run.id} is not the run of any time that had come" for run in scheduled if run.id not in times)
    for job, own in runs.items():
        if job and len(own) > 1:
            yield f"The {job.via} of {job.request} started {len(own)} runs"
        elif job and seen.call_ids.get(job.number, set()) - {own[0].id}:
            yield f"The sender of {job.request} was given {seen.call_ids[job.number]}, and its run is {own[0].id}"


def dropped(seen: Evidence) -> dict[str, list[tuple[float, str]]]:
    """By trigger: the occasions that started nothing, each with a time before which nobody could have known that."""
    started = {seen.job_of(run) for run in seen.runs.values() if run.trigger}
    messages = (job for job in seen.accepted if job.via == "message" and job not in started)
    return {
        "schedule": [(time, f"The time {time}") for time in _times(*seen.scheduled) if _run_for(time) not in seen.runs],
        "webhook": [(sent, f"A request of job {job}") for job, sent in seen.turned_away],
        "message": [(seen.posted[job.number], f"The message of {job.request}") for job in messages],
    }


def no_occasion_dropped_in_silence(seen: Evidence) -> Iterator[str]:
    """A notice counts only for what came before it, so one that was posted twice excuses nothing later."""
    to_owners = (m for m in seen.messages if m.channel == ALERTS and f"<@{OWNER}>" in m.text)
    notices = [(found[1], float(m.ts), found[2]) for m in to_owners if (found := _NOTICE.search(m.shown))]
    for trigger, drops in dropped(seen).items():
        drops.sort()
        told = 0
        for at, count in sorted((at, int(count.replace(",", ""))) for name, at, count in notices if name == trigger):
            told = min(told + count, bisect(drops, at, key=lambda drop: drop[0]))
        yield from (f"{what} started nothing, and its owners were not told" for _, what in drops[told:])
