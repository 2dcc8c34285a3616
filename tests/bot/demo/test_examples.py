"""Each request that the demo offers, to its end and its effect."""

import asyncio
import re
from email import message_from_bytes
from pathlib import Path

import pytest
from signoff.bot.demo import outage
from signoff.bot.demo.tour import AWAY, FREEZE_AND_THAW, REQUESTS

MAYA, ADA, BEN, CY, DAN, EVE, GENERAL = "UMAYA", "UADA", "UBEN", "UCY", "UDAN", "UEVE", "CGENERAL"


async def refund(world, rows):
    card = await world.card(text="Floor lamp")
    assert rows("orders.db", "SELECT * FROM refunds") == []
    await world.slack.click(ADA, card, "Approve")
    await world.saying("I refunded $120.00 on order A-1001")
    assert rows("orders.db", "SELECT order_id, cents, approved_by FROM refunds") == [("A-1001", 12000, "Ada Example")]


async def rollback(world, rows):
    card = await world.card(text="Roll back checkout v42")
    assert "Switch to the new tax service" in card.shown
    await world.slack.click(EVE, card, "Approve")
    await world.saying("I rolled checkout back from v42 to v41. I filed a report with errors.png.")
    assert rows("releases.db", "SELECT version FROM releases WHERE withdrawn") == [("v42",)]
    assert [path.read_bytes() for path in Path("reports").rglob("*.png")] == [outage.chart()]
    first = world.model.requests[0]
    assert "You help Maya Example" in first.instructions
    assert [image.content for image in first.images] == [outage.chart()]
    await world.settled()
    assert 1_000 < int(re.search(r"([\d,]+) tokens", world.said("tokens")[0].shown)[1].replace(",", "")) < 10_000


async def alert(world, rows):
    card = await world.card(text="203.0.113.9")
    assert "strangers may have written" in card.shown and "read_logs" in card.shown
    [run] = await world.runs()
    assert "Reading web-01" in str(await (await world.store.open(run.id)).events())
    assert EVE in world.slack.reached(card) and not Path("blocked.txt").exists()
    await world.slack.click(EVE, card, "Approve")
    await world.saying("I blocked 203.0.113.9.")
    assert Path("blocked.txt").read_text() == "203.0.113.9\n"


async def burst(world, rows):
    await world.settled()
    [card] = world.cards("Approve all")
    assert world.cards() == []
    await world.slack.click(EVE, card, "Approve all")
    await world.saying("I restarted web-01, web-02")
    assert rows("fleet.db", "SELECT pool, count(*) FROM servers WHERE restarts = 1") == [("web", 12)]


async def rolling(world, rows):
    await world.slack.click(EVE, await world.card(text="Restart web-01"), "Approve and allow more")
    await world.saying("I restarted web-01, web-02, web-03, web-04.")
    assert rows("fleet.db", "SELECT count(*) FROM servers WHERE restarts = 1") == [(4,)]


async def stack(world, rows):
    await world.settled()
    assert rows("orders.db", "SELECT count(*), sum(cents), max(approved_by) FROM refunds") == [(3, 4500, "")]
    await world.slack.click(ADA, await world.card("Approve all"), "Approve all")
    await world.saying("I refunded A-1001, A-1002, A-1003, A-1004, A-1005, A-1006.")
    assert rows("orders.db", "SELECT count(*) FROM refunds WHERE approved_by = 'Ada Example'") == [(3,)]


async def payment(world, rows):
    for person, stage in ((DAN, "Stage 1 of 2"), (ADA, "0 of 2"), (BEN, "1 of 2")):
        card = await world.card(text=stage)
        assert not Path("payments.db").exists()
        await world.slack.click(person, card, "Approve")
    await world.saying("I paid $4,800.00 to Sample Supplies")
    paid = rows("payments.db", "SELECT amount, approved_by FROM payments")
    assert paid == [("4800.00", "Dan Example, Ada Example, Ben Example")]


async def onboarding(world, rows):
    card = await world.card(text="authorize_account")
    assert "hr › accounts" in card.shown
    assert rows("accounts.db", "SELECT email, role FROM accounts") == [("sam.sample@example.com", None)]
    await world.slack.click(CY, card, "Approve")
    await world.saying("I put an e-mail")
    assert rows("accounts.db", "SELECT role FROM accounts") == [("developer",)]
    [mail] = Path("outbox").iterdir()
    assert message_from_bytes(mail.read_bytes())["To"] == "sam.sample@example.com"


async def room(world, rows):
    await world.slack.click(MAYA, await world.card("Library"), "Library")
    await world.saying("I booked the Library for Friday")
    assert rows("rooms.db", "SELECT * FROM bookings") == [("Library", "Friday", "Maya Example")]


async def laptop(world, rows):
    await world.saying("ticket filed with the supplier")
    await world.ask("ship")
    await world.saying("Tickets closed: 1")
    await world.saying("Shipped a laptop to Sam Sample")
    assert list(Path("tickets").iterdir()) == []


async def shipping(world, rows):
    await world.saying("Order a laptop first")


async def stock_check(world, rows):
    assert "Shelf 9: 4 stools" in (await world.saying("Running low")).shown
    assert rows("stock.db", "SELECT count(checked) FROM shelves") == [(12,)]


async def announcement(world, rows):
    await world.slack.click(DAN, await world.card(text="Hello everyone"), "Send back")
    await submit(world, DAN, "Shorter, and mention that we reopen Monday")
    await world.slack.click(DAN, await world.card(text="We reopen Monday."), "Approve")
    answer = await world.saying("The office is closed on Friday. We reopen Monday.", GENERAL)
    assert "Hello" not in answer.shown


async def submit(world, user, *values):
    form = await world.until(lambda: world.slack.modal(user))
    await world.slack.submit(user, dict(zip(form.inputs, values, strict=False)))


async def expense(world, rows):
    await submit(world, MAYA, "Train", "80.50")
    await world.slack.click(DAN, await world.card(text="needed?"), "Approve")
    await world.slack.click(ADA, await world.card(text="be paid?"), "Approve")
    await world.slack.click(BEN, await world.card("Answer"), "Answer")
    await submit(world, BEN, "Sales", "2031-01-31")
    await world.saying("$80.50 is booked to Sales")
    assert rows("expenses.db", "SELECT * FROM expenses") == [
        ("Maya Example", "Train", "80.50", "Sales", "2031-01-31", 0)
    ]


async def access(world, rows):
    await submit(world, MAYA, "orders", "A late parcel")
    await world.slack.click(CY, await world.card(), "Approve")
    await world.saying("Cy Example gave you access to orders")
    world.clock.advance(minutes=119)
    await world.settled()
    assert rows("access.db", "SELECT person, database FROM grants") == [(MAYA, "orders")]
    world.clock.advance(minutes=1)
    await world.settled()
    assert rows("access.db", "SELECT * FROM grants") == []


async def window(world, rows):
    card = await world.card(text="compact_database")
    await world.settled()
    world.clock.advance(seconds=160 - world.clock.now() % 120)
    await world.slack.click(EVE, card, "Approve")
    await world.saying("only in its window")
    await world.settled()
    assert not Path("maintenance.db").exists()
    await world.later(seconds=125 - world.clock.now() % 120)
    await world.saying("The database is compacted.")
    assert rows("maintenance.db", "SELECT count(*) FROM compactions") == [(1,)]


STORIES = [
    refund,
    rollback,
    alert,
    burst,
    rolling,
    stack,
    payment,
    onboarding,
    room,
    laptop,
    shipping,
    stock_check,
    announcement,
    expense,
    access,
    window,
]


@pytest.mark.parametrize(
    ("offer", "story"), list(zip(REQUESTS, STORIES, strict=True)), ids=[s.__name__ for s in STORIES]
)
async def test_an_offered_request_runs_to_its_end(examples, rows, offer, story):
    slack = examples.slack
    if offer.thread_in:
        await slack.say(
            MAYA, offer.thread_in, slack.markup.from_typing(offer.text), slack.messages(offer.thread_in)[0].ts
        )
    elif offer.channel:
        await slack.say(MAYA, offer.channel, offer.text)
    else:
        await slack.command(MAYA, GENERAL, offer.text)
    await story(examples, rows)
    assert {run.ending for run in await examples.runs()} == {"done"}


async def test_the_admin_freezes_an_approved_refund_and_it_is_paid_once_after_the_thaw(examples, rows):
    slack, (freeze, thaw) = examples.slack, FREEZE_AND_THAW
    await slack.command(MAYA, GENERAL, REQUESTS[0].text)
    card = await examples.card()
    await slack.command(freeze.sender, GENERAL, freeze.text)
    await slack.click(ADA, card, "Approve")
    await examples.saying("Zoe Example froze refund: the bank is down")
    assert rows("orders.db", "SELECT * FROM refunds") == []
    await slack.command(thaw.sender, GENERAL, thaw.text)
    await examples.until(lambda: (form := slack.modal(thaw.sender)) and "1 held call would start" in form.shown)
    await slack.submit(thaw.sender)
    await examples.saying("I refunded $120.00")
    assert rows("orders.db", "SELECT cents FROM refunds") == [(12000,)]


async def test_an_edited_refund_is_paid_and_reported_as_edited(examples, rows):
    await examples.ask("Please refund a1003.")
    await examples.slack.click(BEN, await examples.card(), "Edit")
    await submit(examples, BEN, "99.95")
    await examples.saying("A reviewer changed it first. I refunded $99.95 on order A-1003")
    assert rows("orders.db", "SELECT order_id, cents FROM refunds") == [("A-1003", 9995)]


async def test_one_restart_of_a_batch_is_edited_and_reported_as_it_ran(examples, rows):
    slack = examples.slack
    await examples.ask("servers restart web-01 to web-03")
    await slack.click(EVE, await examples.card("Choose"), "Choose")
    await slack.click(EVE, await examples.until(lambda: slack.modal(EVE)), "Edit")
    await examples.until(lambda: "Server" in slack.modal(EVE).inputs)
    await slack.submit(EVE, {"Server": "web-09"})
    await examples.settled()
    await slack.click(EVE, await examples.card("Choose"), "Approve all")
    answer = await examples.saying("I restarted web-02, web-03.")
    assert "web-01: A reviewer changed it first. I restarted web-09." in answer.shown
    assert rows("fleet.db", "SELECT name FROM servers WHERE restarts") == [("web-02",), ("web-03",), ("web-09",)]


async def test_the_offered_delegate_approves_a_restart(examples):
    await examples.ask(examples.slack.markup.from_typing(AWAY.text.removeprefix("/signoff ")), AWAY.sender)
    await examples.ask("servers restart web-01")
    await examples.slack.click(DAN, await examples.card(), "Approve")
    await examples.saying("I restarted web-01.")


async def test_the_second_card_for_one_rollback_ends_in_a_sentence(examples, rows):
    for _ in range(2):
        await examples.ask("incident roll back checkout")
    await examples.until(lambda: len(examples.cards(channel=GENERAL)) == 2)
    for card in examples.cards(channel=GENERAL):
        await examples.slack.click(EVE, card, "Approve")
        await examples.settled()
    assert "checkout v42 is not live." in (await examples.saying("That did not go through")).shown
    assert "Error" not in "".join(message.shown for message in examples.slack.messages(GENERAL))
    assert rows("releases.db", "SELECT version FROM releases WHERE withdrawn") == [("v42",)]


async def test_an_edit_above_what_was_paid_is_refused_in_the_form(examples):
    await examples.ask("refund order A-1005")
    await examples.slack.click(BEN, await examples.card(), "Edit")
    await submit(examples, BEN, "890")
    assert "has only $89.00 left" in "".join(examples.slack.modal(BEN).errors.values())


async def test_a_rejected_refund_is_reported_with_its_reason(examples, rows):
    await examples.ask("refund order A-1004")
    await examples.slack.click(ADA, await examples.card(), "Reject")
    await submit(examples, ADA, "It was used")
    assert "It was used" in (await examples.saying("That did not go through")).shown
    assert rows("orders.db", "SELECT * FROM refunds") == []


async def test_small_refunds_are_free_until_they_add_up(examples):
    await examples.ask("refund $30 of order A-1001")
    await examples.saying("I refunded $30.00")
    assert examples.cards() == []
    await examples.ask("refund $30 of order A-1001")
    await examples.card(text="Refunded so far: $30.00")


async def test_the_stock_check_follows_instructions_given_on_resuming(examples, rows):
    script, paused = examples.model.script, asyncio.Event()

    async def slowly(turn):
        await paused.wait()
        return script(turn)

    examples.model.script = slowly
    await examples.ask("stock check everything")
    await examples.slack.click(MAYA, await examples.card("Pause"), "Pause")
    paused.set()
    await examples.slack.click(MAYA, await examples.card("Resume with instructions"), "Resume with instructions")
    await submit(examples, MAYA, "Skip shelves 2 to 10")
    await examples.saying("Shelves checked: 1, 11, 12. Nothing is running low.")
    assert rows("stock.db", "SELECT shelf FROM shelves WHERE checked") == [(1,), (11,), (12,)]


async def test_shipping_passes_over_the_ticket_of_a_cancelled_run(examples):
    await examples.ask("laptops order one for Kim")
    await examples.slack.click(MAYA, await examples.card("Cancel", "ticket filed"), "Cancel")
    await examples.ask("ship")
    await examples.saying("Tickets closed: 1")
    assert list(Path("tickets").iterdir()) == []


async def test_a_ticket_is_closed_after_the_bot_has_moved_to_another_port(examples):
    await examples.ask("laptops order one for Kim")
    await examples.saying("ticket filed with")
    await examples.restart()
    await examples.ask("ship")
    await examples.saying("Shipped a laptop to Kim")


async def test_a_dm_is_told_how_earlier_requests_are_doing(examples):
    await examples.ask("refund order A-1001")
    await examples.card()
    await examples.slack.say(MAYA, examples.slack.dm(MAYA), "How is my refund doing?")
    await examples.saying("refund order A-1001: waiting")
