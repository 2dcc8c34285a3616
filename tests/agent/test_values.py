"""What a step returns comes back equal, or using it is an error that names the step and the type."""

import asyncio
import collections
import enum
import itertools
import math
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy
import pandas
import pytest
from harness import play
from in_memory import approved, only, rejected, restored, results
from pydantic import BaseModel, SecretStr
from signoff.agent import Agent, OutcomeUnknown, Rejected, tool, workflow
from signoff.sandbox import Call


class Colour(enum.StrEnum):
    RED = "red"


class Order(BaseModel):
    total: Decimal
    extra: Any = None


@dataclass(frozen=True)
class Line:
    sku: str
    at: date


class Point(NamedTuple):
    x: int
    y: int


class Brief(TypedDict):
    id: int


class Handle:
    def __str__(self):
        return "a handle"


BERLIN = ZoneInfo("Europe/Berlin")
KEYS = [
    *(None, True, 0, -7, 2**80, 1.5, math.inf, "", "1", "é\ud83d", b"", b"\xff\x00", Decimal("1.10"), Fraction(1, 3)),
    *(
        datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN, fold=1),
        datetime(2026, 1, 1, tzinfo=UTC),
        datetime.fromisoformat("2026-01-01"),
    ),
    *(date(2026, 1, 5), time(9, 30), timedelta(days=1, microseconds=1), UUID(int=7), Path("a/b"), Colour.RED),
    *(numpy.False_, numpy.int64(3), numpy.float32(0.1), numpy.str_("x"), Line("a", date(2026, 1, 5)), Point(1, 2)),
]
KEPT = [
    *KEYS,
    *(Order(total=Decimal("2.50")), SecretStr("hunter22"), bytearray(b"\xfe"), collections.Counter("aab")),
    *(pandas.Timestamp("2026-01-05 10:00", tz="UTC"), ["dict", "list"], {"instance": ["unkept", "x"]}),
]
NOT_KEPT = [
    *(Handle(), pandas.DataFrame({"n": range(100)}), numpy.arange(3), pandas.NaT, pandas.NA, itertools.count()),
    *(range(10**12), lambda: 1, numpy.datetime64("2026-01-05T00:00:00.000000001"), Order(total=1, extra=Handle())),
    Order(total=1, extra=(1, 2)),
]


async def through_a_step(value, use, annotation=Any):
    """What `use` makes of the value, in a workflow that has been saved and loaded since."""
    seen = []

    def fetch():
        return value

    fetch.__annotations__["return"] = annotation

    @workflow
    async def job(ctx):
        got = await ctx.step(fetch)
        await ctx.approve("Go on?", True)
        try:
            seen.append(use(got))
        except OutcomeUnknown as error:
            seen.append(error)

    assert (await approved(job, await job.run())).status == "done"
    return seen[0]


def composed(rng, depth=3):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(KEPT)
    parts, keys = [composed(rng, depth - 1) for _ in range(rng.randrange(4))], rng.sample(KEYS[:18], 3)
    return rng.choice([parts, tuple(parts), dict(zip(keys, parts, strict=False)), set(keys), frozenset(keys)])


@pytest.mark.parametrize("seed", range(4))
async def test_common_values_come_back_equal_with_no_annotation(seed):
    rng = random.Random(seed)
    for value in [*KEPT[seed::4], *(composed(rng) for _ in range(40))]:
        got = await through_a_step(value, lambda got: got)
        assert got == value, value


async def test_what_equality_does_not_show_is_kept_too():
    given = (KEYS[14], Decimal("1.10"), math.nan, numpy.False_, Colour.RED, Point(1, 2))
    moment, amount, missing, small, colour, point = await through_a_step(given, lambda got: got)
    assert (moment.tzinfo, moment.fold, str(amount), point.y) == (BERLIN, 1, "1.10", 2)
    assert math.isnan(missing) and small is False and colour is Colour.RED


@pytest.mark.parametrize("value", NOT_KEPT, ids=lambda value: type(value).__name__)
async def test_any_other_value_may_be_ignored_and_is_an_error_to_use(value):
    assert await through_a_step({"id": 7, "rest": value}, lambda got: got["id"]) == 7
    for use in (bool, str, len, list, lambda got: got == 1, lambda got: got.total, lambda got: 1 + got):
        error = await through_a_step(value, use)
        assert str(error).startswith(f"fetch ran, but its result holds a {type(value).__name__},")


@pytest.mark.parametrize(("annotation", "value"), [(bool, "no"), (Brief, {"id": 1, "more": 2}), (dict, {1: (2,)})])
async def test_an_annotation_never_changes_a_result(annotation, value):
    assert await through_a_step(value, lambda got: got, annotation) == value


async def test_a_class_that_cannot_be_found_by_name_comes_back_through_its_annotation():
    @dataclass
    class Local:
        total: Decimal

    assert await through_a_step([Local(Decimal(1))], lambda got: got, list[Local]) == [Local(Decimal(1))]
    assert "Local" in str(await through_a_step(Local(Decimal(1)), str))


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (pandas.DataFrame({"n": range(100)}), "it holds a DataFrame. Return text"),
        ([{"id": 1, "at": pandas.NaT}], '[{"id": 1, "at": null}]'),
        ({"small": numpy.False_, "all": numpy.arange(3)}, '{"small": false, "all": [0, 1, 2]}'),
        ({"ids": itertools.count()}, "a count of over 100,000 items"),
        (Handle(), "it holds a Handle"),
        (b"\xff", "bytes that are not text"),
    ],
    ids=lambda given: type(given).__name__,
)
async def test_a_model_reads_all_of_a_result_or_what_to_return(model, value, read):
    model.script = play(Call("look"))
    await Agent("shop", tools=[tool(lambda: value, name="look")]).run("go")
    assert read in results(model)[0]


async def test_an_answer_that_has_no_json_form_is_refused():
    @workflow
    async def job(ctx):
        return await ctx.ask("Which?")

    run = restored(await job.run())
    with pytest.raises(ValueError, match="it holds a Handle"):
        run.answer(only(run).id, Handle())


async def gathered(steps):
    return await asyncio.gather(*steps)


async def grouped(steps):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(step) for step in steps]
    return [task.result() for task in tasks]


async def gathered_leniently(steps):
    return await asyncio.gather(*steps, return_exceptions=True)


@pytest.mark.parametrize("count", [3, 20])
@pytest.mark.parametrize("together", [gathered, gathered_leniently, grouped])
async def test_steps_that_are_awaited_together_run_once_each_in_order(together, count):
    ran = []

    @tool(approval=True)
    def deploy(n: int):
        return note(n)

    def note(n: int):
        ran.append(n)
        return n

    @workflow
    async def job(ctx):
        return await together([ctx.step(deploy if n == 1 else note, n=n) for n in range(count)])

    done = await approved(job, await job.run())
    assert done.output == ran == list(range(count))


async def first_done(steps):
    await asyncio.wait([asyncio.create_task(step) for step in steps], return_when=asyncio.FIRST_COMPLETED)


async def as_they_come(steps):
    return [await each for each in asyncio.as_completed(steps)]


async def first_done_of_groups(steps):
    await first_done([gathered([grouped([step])]) for step in steps])


@pytest.mark.parametrize("race", [first_done, as_they_come, first_done_of_groups])
async def test_a_race_is_refused_before_any_effect(race):
    ran = []

    def deploy():
        ran.append("deploy")

    @workflow
    async def job(ctx):
        await race([ctx.step(deploy), ctx.sleep(timedelta(minutes=5))])
        return "not deployed"

    run = await job.run()
    assert (run.status, ran) == ("failed", []) and "so it was not started" in run.error


@pytest.mark.parametrize(("together", "ran_after"), [(gathered, []), (grouped, []), (gathered_leniently, ["ship"])])
async def test_a_rejection_that_ends_a_group_starts_none_of_its_later_steps(together, ran_after):
    ran = []

    @tool(approval=True)
    def pay(): ...

    def do(what: str):
        ran.append(what)

    @workflow
    async def job(ctx):
        try:
            await together([ctx.step(pay), ctx.step(do, what="ship")])
        except* Rejected:
            pass
        await asyncio.sleep(0.01)
        await ctx.step(do, what="tell")

    assert ((await rejected(job, await job.run())).status, ran) == ("done", [*ran_after, "tell"])


async def test_the_common_kinds_of_dict_keep_their_ways():
    given = [collections.Counter("aab"), collections.defaultdict(list, a=[1])]
    counts, groups = await through_a_step(given, lambda got: got)
    assert (counts.most_common(1), groups["a"], groups["b"]) == ([("a", 2)], [1], [])
