"""Each time of a schedule starts one run, or its owners hear of it."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

import pytest
from harness import ADA, BEN, OPS
from pydantic import AfterValidator
from signoff.agent import Agent, Schedule, workflow
from signoff.agent.core import clock as engine_clock
from signoff.bot.triggers import attending
from signoff.bot.triggers.attending import Attendant
from signoff.store.triggers.news import Drop, News
from signoff.store.triggers.schedules import Cursor

REPORT = Agent("report")


def schedule(cron="0 * * * *", agent=REPORT, timezone="UTC", request="Report.", **options):
    return Schedule(
        "hourly", agent, request, cron=cron, timezone=timezone, channel="#ops", owners="@finance", **options
    )


class Replica:
    """Only what keeps a replica's schedules, so that a test says when each one looks."""

    def __init__(self, store, *triggers):
        self.store, self.triggers = store, {trigger.name: trigger for trigger in triggers}
        self.look = Attendant(self, None).look


@pytest.fixture
def at(monkeypatch):
    """Stops the store's clock at a time in UTC."""

    def at(text):
        now = datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
        monkeypatch.setattr(engine_clock, "now", lambda: now)
        return now

    return at


async def starts(store):
    return sorted([f"{datetime.fromtimestamp(run.started, UTC):%d %H:%M}" async for run in store.all_runs()])


async def untold(store):
    return {each.latest.cause: each.occasions for each in await News(store).take()}


async def go_by(at, replicas, *times):
    for time in times:
        at(time)
        await asyncio.gather(*(replica.look() for replica in replicas))


async def test_three_replicas_start_one_run_that_asks_its_owners(world, triage):
    world.clock.advance(seconds=3600 - world.clock.now() % 3600 + 60)
    for _ in range(3):
        await world.serve(triggers=[schedule(agent=triage, timezone="Europe/Berlin")])
    await world.until(lambda: world.store.connection.command("EXISTS", world.store.connection.key("triggers")))
    assert await world.runs() == []
    world.clock.advance(hours=1)
    card = await world.card(channel=OPS)
    assert world.slack.reached(card) == {ADA, BEN}
    await world.slack.click(BEN, card, "Approve")
    assert world.slack.reached(await world.saying("Results: restarted", OPS)) == set()
    [run] = await world.runs()
    assert (run.requester, run.untrusted, world.restarted) == ("service:hourly", [], ["web-01"])


async def test_replicas_that_race_agree_on_each_time(store, at):
    replicas = [Replica(store, schedule(at_once=2)) for _ in range(5)]
    await go_by(
        at, replicas, "2030-01-01 08:30", "2030-01-01 08:31", *(f"2030-01-01 {hour}:00" for hour in range(10, 15))
    )
    assert await starts(store) == ["01 10:00", "01 11:00"]
    assert await untold(store) == {"missed": 1, "full": 3}


@pytest.mark.parametrize(
    ("back", "started", "missed"),
    [("2030-01-01 09:59", ["01 09:59"], 0), ("2030-01-01 10:01", [], 1), ("2030-01-04 09:30", ["04 09:30"], 3)],
)
async def test_after_downtime_only_the_latest_time_starts_and_only_within_an_hour(store, at, back, started, missed):
    await go_by(at, [Replica(store, schedule("0 9 * * *"))], "2030-01-01 08:00")
    await go_by(at, [Replica(store, schedule("0 9 * * *"))], back, back)
    assert (await starts(store), (await untold(store)).get("missed", 0)) == (started, missed)


async def test_a_year_of_missed_minutes_is_counted_only_so_far_and_stops_nothing(store, at):
    await go_by(at, [Replica(store, schedule("* * * * *"))], "2030-01-01 08:00", "2031-01-01 08:00:30")
    [told] = await News(store).take()
    assert (await starts(store), told.occasions, told.latest.at_least) == (["01 08:00"], 1_000, True)


async def test_a_time_whose_run_started_just_before_a_crash_is_not_called_missed(store, at):
    await go_by(at, [Replica(store, schedule("0 9 * * *"))], "2030-01-01 08:00")
    at("2030-01-01 09:00")
    await (await Cursor.read(store, schedule("0 9 * * *"))).step()
    await go_by(at, [Replica(store, schedule("0 9 * * *"))], "2030-01-01 15:00")
    assert (await starts(store), await untold(store)) == (["01 09:00"], {})


async def test_a_changed_schedule_begins_with_its_next_time_and_takes_over_from_the_old_replicas(store, at):
    old, new = Replica(store, schedule("0 9 * * *", at_once=9)), Replica(store, schedule("30 8 * * *", at_once=9))
    await go_by(at, [old], "2030-01-01 08:00", "2030-01-01 08:58")
    await go_by(at, [old, new], "2030-01-01 08:59", "2030-01-01 08:59:30", "2030-01-01 09:00")
    await go_by(at, [new], "2030-01-02 08:30")
    assert (await starts(store), await untold(store)) == (["02 08:30"], {})


async def test_replicas_that_start_together_with_other_times_settle_on_one_schedule(store, at):
    replicas = [Replica(store, schedule("0 9 * * *")), Replica(store, schedule("0 9 * * 0-6"))]
    for time in ("08:59:57", "08:59:58", "08:59:59", "09:00:00"):
        for replica in replicas:
            await go_by(at, [replica], f"2030-01-01 {time}")
    assert await starts(store) == ["01 09:00"]


async def test_arguments_that_have_become_invalid_start_nothing_and_the_owners_hear_why(store, at):
    def is_ahead(until):
        assert until > engine_clock.now(), "it is over"
        return until

    @workflow
    async def campaign(until: Annotated[float, AfterValidator(is_ahead)]) -> None: ...

    replicas = [Replica(store, schedule(agent=campaign, request={"until": at("2030-01-01 08:00") + 60}))]
    await go_by(at, replicas, "2030-01-01 08:00", "2030-01-01 09:00", "2030-01-01 09:01")
    assert (await starts(store), await untold(store)) == ([], {"refused": 1})


async def test_the_old_times_hold_again_once_a_failed_deploy_is_gone(store, at):
    old, new = Replica(store, schedule("0 9 * * *")), Replica(store, schedule("30 8 * * *"))
    await go_by(at, [old], "2030-01-01 08:00", "2030-01-01 08:58")
    await go_by(at, [new], "2030-01-01 08:59", "2030-01-01 08:59:30")
    await go_by(at, [old], "2030-01-01 09:00", "2030-01-01 09:02", "2030-01-01 09:02:01")
    assert await starts(store) == ["01 09:02"]


async def test_a_schedule_that_was_taken_away_comes_back_as_a_new_one(store, at, monkeypatch):
    monkeypatch.setattr(attending, "GONE_SECONDS", 0)
    await go_by(at, [Replica(store, schedule())], "2030-01-01 08:30", "2030-01-01 08:31")
    await go_by(at, [Replica(store)], "2030-01-02 08:30")
    await go_by(at, [Replica(store, schedule())], "2030-02-01 08:30", "2030-02-01 08:31")
    assert (await starts(store), await untold(store)) == ([], {})


async def test_a_clock_that_jumps_repeats_no_time_and_silences_none(store, at):
    replicas = [Replica(store, schedule("0 9 * * *", at_once=9))]
    await go_by(at, replicas, "2030-01-01 08:00", "2030-01-01 09:00", "2030-01-01 08:50", "2030-01-01 09:01")
    await go_by(at, replicas, "2035-06-01 12:00", "2030-01-01 08:00", "2030-01-01 09:02", "2030-01-02 09:00")
    assert await starts(store) == ["01 09:00", "02 09:00"]


@pytest.mark.parametrize(
    ("cron", "timezone", "day", "expected"),
    [
        ("30 2 * * *", "America/New_York", "2030-03-10", ["07:00"]),
        ("30 1 * * *", "America/New_York", "2030-11-03", ["05:30"]),
        ("0 3 * * *", "America/New_York", "2030-11-03", ["08:00"]),
        ("0 0 * * *", "America/Santiago", "2030-09-08", ["04:00"]),
        ("30 * * * *", "Europe/London", "2030-10-27", [f"0{hour}:30" for hour in range(9)]),
    ],
)
async def test_a_change_of_summer_time_skips_and_doubles_nothing(store, at, cron, timezone, day, expected):
    replicas = [Replica(store, schedule(cron, timezone=timezone, at_once=20))]
    await go_by(at, replicas, *(f"{day} 0{hour}:{minute}" for hour in range(9) for minute in ("00", "30")))
    assert ([start[3:] for start in await starts(store)], await untold(store)) == (expected, {})


async def test_owners_hear_of_missed_times_once_slack_is_back(world, news):
    @workflow
    async def sweep(days: int) -> str:
        return f"swept {days}"

    world.clock.advance(seconds=3600 - world.clock.now() % 3600 + 60)
    trigger = schedule(agent=sweep, request={"days": 7})
    await Replica(world.store, trigger).look()
    world.clock.advance(hours=3)
    await Replica(world.store, trigger).look()
    world.slack.fail("chat.postMessage", 503, 1000)
    await world.serve(triggers=[trigger])
    await world.until(lambda: any("hourly` started nothing" in str(call.arguments) for call in world.slack.calls))
    assert await news() == []
    await world.stop()
    world.slack.fail("chat.postMessage", 503, 0)
    world.clock.advance(minutes=1)
    await world.serve(triggers=[trigger])
    [told] = await world.until(news)
    assert "started nothing for 2 times" in told.shown and world.slack.reached(told) == {ADA, BEN}
    await world.saying("swept 7", OPS)


async def test_a_stalled_replica_that_wakes_hides_no_later_occasion(store, at):
    news, drop = News(store), Drop.of(schedule(), "missed", 0)
    at("2027-01-04 09:00")
    await news.add(drop)
    [stalled] = await news.take()
    at("2027-01-04 09:01")
    [again] = await news.take()
    await news.told(again)
    at("2027-01-04 09:05")
    assert await news.take() == []

    await news.add(drop)
    await news.told(stalled)
    at("2027-01-04 09:10")
    assert [each.occasions for each in await news.take()] == [1]
