"""What people really do around a card, and what each of them then sees."""

from datetime import timedelta
from enum import IntEnum

from harness import ADA, BEN, DAN, GENERAL, MAYA, play
from signoff.agent import Agent, Approval, Context, Standing, tool, workflow
from signoff.sandbox import Call
from signoff.store.oversight import inventory

FINANCE = Approval(reviewers=["@finance"])


async def told(world, text, user=MAYA):
    await world.ask(text, user)
    await world.settled()
    return world.slack.ephemerals(user)[-1].shown


async def home(world, user):
    await world.settled()
    await world.slack.open_home(user)
    await world.settled()
    return world.slack.home(user)


async def batch(world, shop, policy):
    world.model.script = play([Call("refund", order=f"A-{n}", amount=10) for n in range(3)])
    await world.serve(shop.agent(policy, independent=True))
    await world.ask()
    return await world.card("Approve all")


async def test_what_the_requester_writes_meanwhile_is_on_every_copy(world, shop):
    card = await shop.card(FINANCE)
    await world.mention("STOP, wrong order", thread=card.thread_ts)
    await world.showing(card, "@Maya has since written:\nSTOP, wrong order")
    assert "STOP, wrong order" in (await home(world, ADA)).shown


async def test_a_workflows_card_shows_it_too_and_the_workflow_goes_on(world):
    @workflow
    async def pay(ctx: Context) -> str:
        await ctx.approve("Pay it?", FINANCE)
        return "paid"

    await world.serve(pay)
    await world.ask("pay")
    card = await world.card()
    await world.mention("STOP, wrong order", thread=card.thread_ts)
    await world.whisper(MAYA, "shows your words to its reviewers")
    await world.slack.click(ADA, await world.showing(card, "STOP, wrong order"), "Approve")
    await world.saying("paid")


async def test_a_question_about_a_batch_is_open_while_any_of_its_calls_waits(world, shop):
    card = await batch(world, shop, FINANCE)
    await world.fill(ADA, card, "Ask", {"words": "Why three?"})
    question = await world.card("Reply")
    await world.slack.click(ADA, world.slack.latest(card), "Choose")
    await world.until(lambda: world.slack.modal(ADA))
    await world.slack.submit(ADA, {"1:0": ["Approve no. 1"]})
    assert "Waiting for @Maya to reply" in (await world.showing(card, "remaining 2")).shown
    await world.slack.click(MAYA, world.slack.latest(question), "Reply")
    assert "3 calls of refund" in (await world.until(lambda: world.slack.modal(MAYA))).shown
    await world.slack.submit(MAYA, {"words": "Three lamps"})
    await world.saying("Three lamps", world.slack.dm(ADA))
    await world.slack.click(ADA, await world.showing(card, "Three lamps"), "Approve all")
    results = (await world.saying("Results:")).shown
    assert results.count("Three lamps") == 2 and "did not reply" not in results


async def test_a_batch_names_who_edited_one_of_its_calls(world, shop):
    card = await batch(world, shop, Approval(reviewers=["@finance"], editable=["amount"]))
    await world.slack.click(BEN, card, "Choose")
    await world.slack.click(BEN, await world.until(lambda: world.slack.modal(BEN)), "Edit")
    await world.until(lambda: "You are editing" in world.slack.modal(BEN).shown)
    await world.slack.submit(BEN, {"amount": "4"})
    await world.showing(card, "Ran, edited by @Ben")


async def test_a_requester_in_a_dm_can_stop_a_standing_vote(world, shop):
    world.model.script = play(Call("refund", order="A-1", amount=1), Call("refund", order="A-2", amount=2))
    await world.serve(shop.agent(Approval(reviewers=[ADA], standing=Standing(same=["order"]))))
    await world.dm("refund them")
    await world.slack.click(ADA, await world.card(), "Approve and allow more")
    await world.card(text="A-2")
    status = await world.card("Stop allowing", channel=world.slack.dm(MAYA))
    await world.slack.click(MAYA, status, "Stop allowing")
    await world.saying("That was stopped by @Maya")
    await world.settled()
    assert world.slack.latest(status).buttons == ["Pause", "Cancel"]


async def test_someone_who_goes_away_is_told_that_their_delegate_covers_nothing(world, shop):
    await shop.card(Approval(reviewers=[ADA]))
    assert "covers none of the 1 waiting for you" in await told(world, f"away until Monday <@{DAN}>", ADA)


async def test_a_delegates_copy_loses_its_buttons_once_the_reviewer_is_back(world, shop):
    card = await shop.card(Approval(reviewers=[ADA], delegable=True))
    assert "covers 1 of the 1" in await told(world, f"away until Monday <@{DAN}>", ADA)
    copy = await world.card(channel=world.slack.dm(DAN))
    await told(world, "back", ADA)
    assert (await world.showing(copy, "no longer waits for you")).buttons == []
    assert "Approve" in world.slack.latest(card).buttons


async def test_words_that_are_nearly_a_command_get_a_hint_and_start_no_run(world):
    await world.serve(Agent("ops"))
    for words in ("away", "away till Monday", "I’m away for a week", f"away <@{BEN}>"):
        assert "You are not marked as away" in await told(world, words), words
    assert "Nothing was cancelled" in await told(world, "cancel")
    assert await world.runs() == []


async def test_a_finished_grant_is_ended_by_its_button_which_asks_first_and_its_status_says_so(world):
    revoked = []

    @tool
    def revoke() -> None:
        revoked.append(True)

    @tool(approval=FINANCE)
    async def grant(ctx: Context) -> None:
        await ctx.defer(revoke, after=timedelta(hours=2))

    world.model.script = play(Call("grant"))
    await world.serve(Agent("ops", tools=[grant, revoke]))
    await world.ask()
    await world.slack.click(ADA, card := await world.card(), "Approve")
    status = await world.card("Clean up now", "Done", GENERAL)
    await world.mention("cancel", thread=card.thread_ts)
    assert "Clean up now" in (await world.whisper(MAYA, "Nothing was cancelled")).shown
    await world.slack.click(ADA, await world.card("Clean up now", "Approved by"), "Clean up now")
    await world.settled()
    assert "revoke" in world.slack.modal(ADA).shown and not revoked
    await world.slack.submit(ADA)
    await world.showing(status, "the clean-up revoke ran early")


async def test_lists_count_what_they_have_no_room_for(world, shop):
    world.model.script = play(Call("refund", order="A-1", amount=1))
    await world.serve(shop.agent(FINANCE), requests_per_minute=100)
    await world.ask()
    await world.card()
    before = await home(world, ADA)
    for _ in range(11):
        await world.ask()
    await world.until(lambda: len(world.cards()) == 12)
    assert "2 older runs of yours still going: 11, 12" in await told(world, "status")
    await world.slack.click(ADA, before, "Approve")
    await world.until(lambda: "more cards for you. Refresh" in world.slack.home(ADA).shown)


async def test_a_small_refund_says_that_an_earlier_rejection_is_why_it_is_asked(world, shop):
    world.model.script = play(Call("refund", order="A-1", amount=120), Call("refund", order="A-2", amount=5))
    await world.serve(shop.agent(Approval(reviewers=[ADA], when=lambda amount: amount > 50)))
    await world.ask()
    first = await world.card()
    assert "earlier" not in first.shown
    await world.fill(ADA, first, "Reject")
    assert "An earlier one in this run was rejected" in (await world.card(text="A-2")).shown


async def test_an_enums_number_comes_with_its_name(world):
    class Priority(IntEnum):
        LOW = 1
        HIGH = 2

    @tool(approval=Approval(reviewers=["@finance"], editable=["priority"]))
    def page(priority: Priority) -> str:
        return f"paged at {priority.name}"

    world.model.script = play(Call("page", priority=2))
    await world.serve(Agent("ops", tools=[page]))
    await world.ask()
    assert "priority  2 (HIGH)" in (await world.card()).shown
    await world.saying("approve page (HIGH)")
    await world.fill(ADA, await world.card(), "Edit", {"priority": "LOW"})
    await world.saying("paged at LOW")


async def test_values_typed_after_a_workflows_name_fill_its_form(world):
    @workflow
    async def expense(what: str, amount: int, ctx: Context) -> str:
        return f"Booked {what} for {amount}"

    await world.serve(Agent("ops"), expense)
    await world.ask("expense What=Taxi home amount=12 tip=3")
    assert "tip=…" in (await world.until(lambda: world.slack.modal(MAYA))).shown
    await world.slack.submit(MAYA)
    await world.saying("Booked Taxi home for 12")
    await world.mention("expense what=Bus amount=2")
    await world.fill(MAYA, await world.whisper(MAYA, "starts with a form"), "Fill in")
    await world.saying("Booked Bus for 2")


async def test_an_admin_who_forgets_the_word_admin_is_told_that_nothing_is_frozen(world):
    await world.serve(Agent("ops"), admins=DAN)
    assert "Nothing was frozen. Send /signoff admin freeze NAME" in await told(world, "Freeze web", DAN)
    await world.mention("thaw", DAN)
    await world.whisper(DAN, "Nothing was thawed")
    await world.ask("freeze my card", MAYA)
    assert [run.requester for run in await world.runs()] == [MAYA]


async def test_a_freeze_by_pattern_says_that_clean_ups_still_run(world, shop):
    await shop.card(FINANCE, settings={"admins": DAN})
    await world.until(lambda: inventory.read(world.store.connection))
    assert "Clean-ups still run" in await told(world, "admin freeze re*", DAN)
    assert "Clean-ups still run" not in await told(world, "admin freeze refund", DAN)
