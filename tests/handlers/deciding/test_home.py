import re
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, play
from signoff.agent import Agent, Approval, ask_human
from signoff.agent.core import decisions
from signoff.agent.core import events as ev
from signoff.agent.core.people import Person
from signoff.cards.inbox.home import HOME_CARDS
from signoff.sandbox import Call
from signoff.store.journal.journal import StoredJournal
from signoff.store.redis.connection import Unavailable

FINANCE = Approval(reviewers=["@finance"], editable=True)


async def home(world, user):
    await world.slack.open_home(user)
    await world.settled()
    return world.slack.home(user)


async def press(world, user, button, index=0):
    await world.slack.click(user, world.slack.home(user), button, index=index)
    await world.settled()
    return world.slack.home(user)


async def fill_inbox(world, requesters, reviewers=("@finance",), first=0):
    """Open approvals, a second apart, of runs that have no messages in Slack."""
    for number, requester in enumerate(requesters, first):
        world.clock.advance(seconds=1)
        events = [
            decisions.ask("support", f"job {number}", Person(requester)),
            ev.CallChecked(call=ev.ROOT, kind="workflow", gated=True),
            ev.WaitOpened(wait=1, call=ev.ROOT, kind="approval", stages=[ev.Stage(reviewers=list(reviewers))]),
        ]
        await StoredJournal(world.store, decisions.new_id()).begin(events)


def jobs_on(view):
    return [int(number) for number in re.findall(r"job (\d+)", view.shown.partition("Your runs")[0])]


async def test_an_empty_home_says_how_to_begin(world):
    await world.serve(Agent("support"))
    shown = (await home(world, DAN)).shown
    assert "Nothing is waiting for you" in shown and "/signoff" in shown


async def test_an_approval_is_decided_in_place(world, shop):
    card = await shop.card(FINANCE)
    view = await home(world, ADA)
    assert "Waiting for you (1)" in view.shown and "120" in view.shown
    view = await press(world, ADA, "Approve")
    assert "You approved refund (A-1, amount 120).\nIt ran." in view.shown and "Approve" not in view.buttons
    assert await shop.made() == [120]
    await world.showing(card, "Approved by @Ada")


async def test_a_form_that_is_opened_from_home_settles_its_card_there(world, shop):
    await shop.card(FINANCE)
    await world.fill(ADA, await home(world, ADA), "Edit", {"Amount": "80"})
    assert await shop.made() == [80]
    shown = world.slack.home(ADA).shown
    assert "120 → 80" in shown and "You approved refund (A-1, amount 80)" in shown
    assert "Nothing is waiting" in (await press(world, ADA, "Refresh")).shown


async def two_refunds(world, shop, **options):
    await shop.card(FINANCE, **options)
    world.model.script = play(Call("refund", order="A-2", amount=900))
    await world.ask("refund order A-2")
    await world.card(text="900")
    return await home(world, ADA)


def shape(view):
    """Each block's kind and number of lines, which decide where everything is on the screen."""
    return [(block["type"], view.markup.read(block).count("\n")) for block in view.expanded]


async def test_a_second_tap_lands_on_the_receipt_and_no_card_has_moved(world, shop):
    before = await two_refunds(world, shop)
    tapped = next(block_id for text, block_id, _ in before.controls if text == "Approve")
    foot = [block["block_id"] for block in before.blocks].index(tapped) - 1
    after = await press(world, ADA, "Approve")
    assert shape(after)[:foot] == shape(before)[:foot]
    assert after.markup.read(after.expanded[foot]).startswith("✅ You approved refund (A-1")
    assert after.markup.read(after.expanded[foot + 1]) == "\u2800", "a blank line stands for the row of buttons"
    assert shape(after)[foot + 2 :] == shape(before)[foot + 2 :] and after.shown.count("Waiting since") == 1
    assert after.controls == [control for control in before.controls if control[1] != tapped]
    assert "Waiting for you (1)" in after.shown

    # The second tap may also come before Slack has drawn the change.
    await world.slack.click(ADA, before, "Approve")
    assert await shop.made() == [120]
    assert world.slack.home(ADA).shown == after.shown


async def test_a_receipt_leaves_as_much_room_as_many_buttons_took(world):
    choices = [f"Meeting room number {number}" for number in range(12)]
    world.model.script = play(Call("ask_human", question="Which?", choices=choices))
    await world.serve(Agent("support", tools=[ask_human]))
    await world.ask()
    await world.card(choices[0])
    await home(world, MAYA)
    after = await press(world, MAYA, choices[-1])
    receipt = after.shown.partition("You answered")[2].partition("Your runs")[0]
    assert receipt.count("\n") >= 2 * len(choices)


async def test_a_card_that_someone_else_has_decided_does_not_move_the_one_below_it(world, shop):
    before = await two_refunds(world, shop)
    await shop.click(BEN, await world.card(text="120"))
    await world.slack.click(ADA, before, "Approve", index=1)
    assert await shop.made() == [120, 900]
    above, _, below = world.slack.home(ADA).shown.partition("✅ Approved by @Ada")
    assert above.partition("\n")[2] in before.shown and "You approved refund (A-2" in below


async def test_home_says_when_the_preview_has_changed_and_offers_no_button_under_the_finger(world, shop):
    balance = ["Paid 120"]
    await shop.card(FINANCE, preview=lambda: balance[0])
    await home(world, ADA)
    balance[0] = "Paid 20"
    view = await press(world, ADA, "Approve")
    assert "The details changed" in view.shown and "waits for a new approval" in view.shown
    assert "Nothing is waiting" not in view.shown and "You approved" not in view.shown
    assert (view.buttons, await shop.made()) == (["Refresh"], [])
    assert "Paid 20" in (await press(world, ADA, "Refresh")).shown


@pytest.mark.parametrize(
    ("policy", "timeouts", "said"),
    [
        (Approval(reviewers=["@finance"], quorum=2), 0, "It waits for @finance"),
        ([FINANCE, Approval(reviewers=[CY])], 0, "It waits for @Cy"),
        (FINANCE, 1, "its outcome is unknown"),
    ],
    ids=["quorum", "next stage", "doubt"],
)
async def test_a_receipt_says_what_came_of_the_click(world, shop, policy, timeouts, said):
    shop.timeouts = timeouts
    await shop.card(policy)
    await home(world, ADA)
    assert said in (await press(world, ADA, "Approve")).shown


async def test_a_click_that_the_store_did_not_take_keeps_its_buttons(world, shop, monkeypatch):
    async def away(*_):
        raise Unavailable(ConnectionError())

    await shop.card(FINANCE)
    before = await home(world, ADA)
    with monkeypatch.context() as patch:
        patch.setattr(world.bots[0].service.backend.store, "open", away)
        view = await press(world, ADA, "Approve")
    assert "did not count" in view.shown and view.buttons == before.buttons
    assert "did not count" not in (await press(world, ADA, "Approve")).shown
    assert await shop.made() == [120]


async def test_a_click_on_a_home_that_is_out_of_date_says_who_decided(world, shop):
    card = await shop.card(FINANCE)
    await home(world, ADA)
    await shop.click(BEN, card)
    assert "already approved by @Ben" in (await press(world, ADA, "Approve")).shown
    assert await shop.made() == [120]


async def refunds_at_once(world, shop, policy, count=12, **options):
    world.model.script = play([Call("refund", order=f"A-{number}", amount=5) for number in range(1, count + 1)])
    await world.serve(shop.agent(policy))
    await world.ask("refund them all", **options)
    await world.card("Choose")
    return await home(world, ADA)


async def test_a_batch_is_one_card_whose_receipt_names_the_call_that_went_wrong(world, shop):
    shop.timeouts = 1
    before = await refunds_at_once(world, shop, FINANCE)
    assert before.buttons == ["Refresh", "Approve all", "Choose", "Reject all", "Ask"] and "A-12" in before.shown
    after = await press(world, ADA, "Approve all")
    assert "You approved all 12 calls of refund" in after.shown and "11 ran" in after.shown
    assert f"⚠️ refund ({shop.refunds[0][0]}, amount 5) in doubt" in after.shown and after.buttons == ["Refresh"]
    await world.slack.click(ADA, before, "Approve all")
    assert await shop.made() == [5] * 12


async def test_a_batch_takes_one_place_on_a_page_and_paging_misses_nothing_after_it(world, shop):
    await refunds_at_once(world, shop, FINANCE, 30)
    await fill_inbox(world, [MAYA] * (HOME_CARDS + 1))
    assert jobs_on(await home(world, ADA)) == list(range(HOME_CARDS - 1))
    await world.fill(ADA, world.slack.home(ADA), "Reject all")
    await world.settled()
    assert "You rejected all 30 calls of refund" in world.slack.home(ADA).shown
    assert jobs_on(await press(world, ADA, "Next page")) == [HOME_CARDS - 1, HOME_CARDS]


async def test_a_batch_is_one_line_in_a_reminder_and_in_both_peoples_lists(world, shop):
    policy = Approval(reviewers=["@finance"], quorum=2, remind_every=timedelta(hours=1))
    await refunds_at_once(world, shop, policy, channel=world.slack.dm(MAYA))
    assert "Now: 12 waiting for others" in (await press(world, ADA, "Approve all")).shown
    await shop.later(hours=1)
    await shop.later(minutes=1)
    [reminder] = world.said("Reminder")
    assert reminder.notified == {BEN} and "1 request is waiting" in reminder.text and "12 calls of" in reminder.text
    assert "refund (A-1, amount 5), refund (A-2, amount 5) and 10 more" in reminder.shown
    assert (await home(world, MAYA)).shown.count("Waiting for @finance to approve 12 calls of refund") == 1
    [status] = world.said("Approved so far by @Ada", world.slack.dm(MAYA))
    assert "A-12" in status.shown


async def test_a_question_is_answered_in_place(world):
    world.model.script = play(Call("ask_human", question="Which?", choices=["Red", "Blue"]))
    await world.serve(Agent("support", tools=[ask_human]))
    await world.ask()
    await world.card("Blue")
    assert "thread" not in (await home(world, MAYA)).shown
    await press(world, MAYA, "Blue")
    await world.saying("Results: Blue")


async def test_home_and_status_show_only_what_one_asked_for_or_may_review_now(world, shop):
    async def seeing():
        found = []
        for user in (MAYA, ADA, BEN, CY, DAN):
            view = await home(world, user)
            await world.ask("status", user)
            status = await world.whisper(user, "Your runs")
            assert ("refund" in status.shown) == ("refund" in view.shown)
            found += [(user, "Approve" in view.buttons)] * ("refund" in view.shown)
        return found

    card = await shop.card([Approval(reviewers=["@finance", MAYA], quorum=2), Approval(reviewers=["cy@example.com"])])
    await shop.click(ADA, card)
    assert await seeing() == [(MAYA, False), (BEN, True)]
    await shop.click(BEN, card)
    assert await seeing() == [(MAYA, False), (CY, True)]


async def test_someone_who_is_no_longer_on_call_no_longer_sees_it(world, shop):
    on_call = [ADA]
    await shop.card(Approval(reviewers=lambda: on_call))
    assert "Approve" in (await home(world, ADA)).buttons
    on_call[:] = [DAN]
    assert "refund" not in (await home(world, ADA)).shown


async def test_a_thousand_approvals_come_a_page_at_a_time_oldest_first(world, monkeypatch):
    bot = await world.serve(Agent("support"))
    await fill_inbox(world, [MAYA] * 3, [ADA, "@finance"])
    await fill_inbox(world, [MAYA] * 2, ["ada@example.com"], first=3)
    await fill_inbox(world, [MAYA] * 995, first=5)
    store, opened = bot.service.backend.store, []
    opening = store.open
    monkeypatch.setattr(store, "open", lambda run_id: opened.append(run_id) or opening(run_id))
    view = await home(world, ADA)
    assert "Waiting for you (1,000)" in view.shown and jobs_on(view) == list(range(HOME_CARDS))
    assert len(opened) <= HOME_CARDS
    assert jobs_on(await press(world, ADA, "Next page")) == list(range(HOME_CARDS, 2 * HOME_CARDS))
    assert jobs_on(await press(world, ADA, "Approve")) == list(range(HOME_CARDS, 2 * HOME_CARDS))
    assert jobs_on(await press(world, ADA, "Next page")) == list(range(2 * HOME_CARDS, 3 * HOME_CARDS))
    assert jobs_on(await press(world, ADA, "Back to the oldest")) == list(range(HOME_CARDS))


async def test_paging_passes_over_ones_own_requests_and_misses_no_other(world):
    await world.serve(Agent("support"))
    await fill_inbox(world, [ADA, ADA, MAYA] * 10)
    view = await home(world, ADA)
    assert jobs_on(view) + jobs_on(await press(world, ADA, "Next page")) == list(range(2, 30, 3))
    assert "Next page" not in world.slack.home(ADA).buttons


@pytest.mark.parametrize("failing", ["usergroups.list", "users.info"])
async def test_home_and_status_show_what_they_can_when_slack_cannot_list_groups(world, shop, failing):
    await shop.card(Approval(reviewers=[ADA, "@finance"]))
    await shop.later(minutes=2)
    world.slack.fail(failing, "unknown_method", times=50)
    view = await home(world, ADA)
    assert "may be missing" in view.shown and "Approve" in view.buttons
    assert "Approve" not in (await home(world, BEN)).buttons
    await world.slack.say(MAYA, world.slack.dm(MAYA), "status")
    assert "refund order A-1" in (await world.saying("may be missing")).shown


async def test_home_offers_another_try_when_the_store_is_away(world, shop, monkeypatch):
    async def away(*_):
        raise Unavailable(ConnectionError())

    await shop.card(FINANCE)
    with monkeypatch.context() as patch:
        patch.setattr(world.bots[0].service.backend.store, "inbox", away)
        assert "cannot load your inbox" in (await home(world, ADA)).shown
    assert "Approve" in (await press(world, ADA, "Try again")).buttons
