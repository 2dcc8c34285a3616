"""A call that has a window is approved at any time, and starts only inside it."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness import ADA, BEN, MAYA, play
from signoff.agent import Agent, Approval, Budget, Window, tool, workflow
from signoff.agent.core.errors import DefinitionError
from signoff.agent.core.oversight.cron import Cron
from signoff.sandbox import Call

HOUR = timedelta(hours=1)
MONDAYS = Window("0 9 * * 1", 8 * HOUR, timezone="UTC")


@pytest.fixture(autouse=True)
def on_a_friday_night(clock):
    now = datetime.now(UTC)
    friday = (now + timedelta(days=7 + (4 - now.weekday()) % 7)).replace(hour=22, minute=0, second=0)
    clock.advance(seconds=(friday - now).total_seconds())


def policy(window=MONDAYS, **options):
    return Approval(reviewers=["@finance"], window=window, **options)


async def test_a_call_approved_on_friday_runs_on_monday_and_its_vote_lasts(shop, world):
    card = await shop.card(policy())
    assert "when its window opens" in card.shown
    await shop.click(ADA, card)
    await world.showing(card, "at 09:00 on Monday (UTC), for 8 hours")
    await shop.later(hours=58, minutes=55)
    assert await shop.made() == []
    await shop.later(minutes=6)
    assert await shop.made() == [120]


async def test_a_call_that_missed_its_window_is_asked_again_before_the_next(shop, world):
    card = await shop.card(policy())
    await shop.click(MAYA, await world.card("Pause"), "Pause")
    await shop.click(ADA, card)
    await shop.later(hours=70)
    await shop.click(MAYA, await world.card("Resume"), "Resume")
    await shop.click(BEN, await world.card(text="missed its window"))
    assert await shop.made() == []
    await shop.later(days=6, hours=14)
    assert await shop.made() == [120]


@pytest.mark.parametrize("how", ["budget", "edit", "deploy removes", "deploy adds", "second stage"])
async def test_nothing_escapes_the_window(shop, world, how):
    if how == "budget":
        await shop.ask(policy(budget=Budget("calls", 5)))
    elif how == "edit":
        card = await shop.card(policy(when=lambda amount: amount > 100, editable=True))
        await shop.edit(ADA, card, Amount="5")
    elif how == "second stage":
        await shop.click(MAYA, await shop.card([Approval(), Approval(window=MONDAYS)]))
    else:
        card = await shop.card(policy(MONDAYS if how == "deploy removes" else None))
        await shop.deploy(policy(None if how == "deploy removes" else MONDAYS))
        await shop.click(ADA, card)
    await world.saying("only in its window")
    assert await shop.made() == []
    await shop.later(hours=60)
    assert len(await shop.made()) == 1


async def test_a_call_that_the_stage_does_not_match_runs_at_once(shop):
    await shop.ask(policy(when=lambda amount: amount > 500))
    assert await shop.made() == [120]


async def test_a_window_that_a_deploy_moves_clear_of_the_old_one_is_asked_again(shop, world):
    card = await shop.card(policy())
    await shop.deploy(policy(Window("0 9 * * tue", HOUR, timezone="UTC")))
    await shop.click(ADA, card)
    await shop.click(ADA, await world.card(text="window has moved"))
    await shop.later(hours=60)
    assert await shop.made() == []
    await shop.later(hours=23, minutes=10)
    assert await shop.made() == [120]


async def test_the_steps_after_a_workflows_approval_follow_when_its_window_opens(shop, world):
    done = []

    @workflow
    async def release(ctx):
        await ctx.approve("Release?", policy())
        await ctx.step(tool(lambda: done.append(1), name="deploy"))

    await world.serve(release)
    await world.ask("release")
    await shop.click(ADA, await world.card())
    await shop.later(hours=58)
    assert done == []
    await shop.later(hours=2)
    assert done == [1]


async def test_a_plain_call_cannot_wait_for_a_window(shop, world):
    inner = shop.agent(policy()).tools[0]
    outer = tool(lambda: inner("A-1", 5), name="outer", approval=policy(None))
    world.model.script = play(Call("outer"))
    await world.serve(Agent("support", tools=[outer]))
    await world.ask()
    await shop.click(ADA, await world.card())
    await world.saying("cannot wait for its window")
    assert await shop.made() == []


@pytest.mark.parametrize(
    ("text", "start", "times"),
    [
        ("0 9 * * 1", "2027-01-01 00:00", ["01-04 09:00+0100"]),
        ("0 9 * * 7", "2027-01-01 00:00", ["01-03 09:00+0100"]),
        (" “0 9 13 * FRI” ", "2027-01-07 00:00", ["01-08 09:00+0100", "01-13 09:00+0100", "01-15 09:00+0100"]),
        ("@daily", "2027-01-01 12:00", ["01-02 00:00+0100"]),
        ("30 2 * * *", "2027-03-27 12:00", ["03-28 03:00+0200", "03-29 02:30+0200"]),
        ("30 2 * * *", "2027-10-30 12:00", ["10-31 02:30+0200", "11-01 02:30+0100"]),
        ("0 * * * *", "2027-10-31 01:30", ["10-31 02:00+0200", "10-31 02:00+0100", "10-31 03:00+0100"]),
    ],
)
def test_cron_text_means_what_it_does_in_a_crontab(text, start, times):
    cron, zone = Cron.checked(text, "europe/berlin", "Window"), ZoneInfo("Europe/Berlin")
    at = datetime.fromisoformat(start).replace(tzinfo=zone).timestamp()
    assert [f"{datetime.fromtimestamp(at := cron.after(at), zone):%m-%d %H:%M%z}" for _ in times] == times


@pytest.mark.parametrize(
    ("text", "zone", "said"),
    [
        ("0 9 * *", "UTC", "five fields"),
        ("0 0 9 * * 1", "UTC", "five fields"),
        ("0 25 * * *", "UTC", "bad hour"),
        ("0 9 30 2 *", "UTC", "day"),
        ("0 9 * * 1", "Berlin", "no time zone"),
        ("0 9 * * 1", None, "no time zone"),
    ],
)
def test_bad_cron_text_or_a_bad_zone_is_named(text, zone, said):
    with pytest.raises(DefinitionError, match=said):
        Window(text, HOUR, timezone=zone)


def test_a_policy_has_one_window():
    with pytest.raises(DefinitionError, match="only one"):
        tool(lambda: None, name="deploy", approval=[policy(), policy(Window("0 9 * * 2", HOUR, timezone="UTC"))])
