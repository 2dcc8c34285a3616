"""What someone who is away, and their delegate, get in reminders and lists."""

from datetime import timedelta

from harness import ADA, BEN, CY, DAN, MAYA
from signoff.agent import Approval
from signoff.store.absences import Absence, Absences
from signoff.store.slack.reminders import LONGEST_GATHER

HOUR = timedelta(hours=1)
DELEGABLE = Approval(reviewers=["@finance"], quorum=2, remind_every=HOUR, delegable=True)


async def away(world, person, delegate=None, hours=24):
    await Absences(world.store).set(person, Absence(until=world.clock.now() + hours * 3600, delegate=delegate))


async def reminded(world, shop):
    """Who is reminded in the next hour, and in what words."""
    earlier = len(world.said("Reminder"))
    await shop.later(hours=1)
    await shop.later(seconds=LONGEST_GATHER)
    return {person: message.shown for message in world.said("Reminder")[earlier:] for person in message.notified}


async def home(world, person):
    await world.slack.open_home(person)
    await world.settled()
    return world.slack.home(person)


async def test_someone_who_is_away_gets_no_reminder_until_they_are_back(world, shop):
    await shop.card(Approval(reviewers=["@finance"], remind_every=HOUR))
    await away(world, ADA, hours=1.5)
    view = await home(world, ADA)
    assert "You are away" in view.shown and "/signoff back" in view.shown and "Approve" in view.buttons
    assert set(await reminded(world, shop)) == {BEN}
    assert set(await reminded(world, shop)) == {ADA, BEN}
    assert "You are away" not in (await home(world, ADA)).shown


async def test_a_delegate_gets_nothing_of_a_policy_that_is_not_delegable(world, shop):
    await shop.card(Approval(reviewers=["@finance"], remind_every=HOUR))
    await away(world, ADA, DAN)
    assert set(await reminded(world, shop)) == {BEN}
    view = await home(world, DAN)
    assert "refund" not in view.shown and "Nothing is waiting" in view.shown
    assert world.cards(channel=world.slack.dm(DAN)) == []


async def leave(world, person, delegate=None):
    await world.ask("away until Monday" + (f" <@{delegate}>" if delegate else ""), person)
    await world.whisper(person, "You are away")
    await world.settled()


async def test_a_delegate_is_told_and_reminded_of_what_already_waits_and_decides_it_in_home(world, shop):
    await shop.card(DELEGABLE)
    await away(world, BEN, DAN)
    await leave(world, ADA, CY)
    [copy] = world.cards(channel=world.slack.dm(CY))
    assert "refund (A-1, amount 120)" in copy.text
    told = await reminded(world, shop)
    assert set(told) == {CY, DAN} and "You stand in for @Ada" in told[CY]
    await world.ask("status", CY)
    assert "You stand in for @Ada" in (await world.whisper(CY, "Review refund (A-1")).shown

    view = await home(world, CY)
    assert "You stand in for @Ada" in view.shown
    await world.slack.click(CY, view, "Approve")
    await world.saying("Approved so far by @Cy for @Ada")
    await world.settled()
    assert "You approved refund (A-1, amount 120) for @Ada" in world.slack.home(CY).shown
    assert [person for person in (ADA, BEN, CY, DAN) if "Approve" in (await home(world, person)).buttons] == [BEN, DAN]


async def test_a_delegate_sees_nothing_once_the_reviewer_is_back_or_the_policy_forbids_it(world, shop):
    await shop.card(DELEGABLE)
    await away(world, ADA, DAN, hours=0.1)
    assert "Approve" in (await home(world, DAN)).buttons
    await shop.later(minutes=10)
    assert "refund" not in (await home(world, DAN)).shown
    await shop.deploy(Approval(reviewers=["@finance"], quorum=2, remind_every=HOUR))
    await leave(world, ADA, DAN)
    assert "refund" not in (await home(world, DAN)).shown and set(await reminded(world, shop)) == {BEN}
    assert world.cards(channel=world.slack.dm(DAN)) == []


async def test_a_requester_does_not_stand_in_on_their_own_request(world, shop):
    await shop.card(DELEGABLE)
    await leave(world, ADA, MAYA)
    assert "Approve" not in (await home(world, MAYA)).buttons and world.cards(channel=world.slack.dm(MAYA)) == []


async def test_a_stage_escalates_when_the_last_of_its_reviewers_goes_away(world, shop):
    await shop.card(Approval(reviewers=["@finance"], escalate_after=4 * HOUR, escalate_to=[CY]))
    await leave(world, ADA)
    assert world.cards(channel=world.slack.dm(CY)) == []
    await leave(world, BEN)
    await shop.click(CY, await world.card(channel=world.slack.dm(CY)))
    assert await shop.made() == [120]
