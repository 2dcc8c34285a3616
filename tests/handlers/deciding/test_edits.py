import asyncio
from datetime import date
from typing import Annotated, Literal

import pytest
from harness import ADA, BEN, CY, DAN, MAYA, play
from pydantic import BaseModel, Field
from signoff.agent import Agent, Approval, Context, tool, workflow
from signoff.sandbox import Call

EDITABLE = Approval(reviewers=["@finance"], editable=True)


class Address(BaseModel):
    city: str
    floor: int = 0


@pytest.fixture
async def parcel(world):
    """The open Edit form of a call with every kind of argument, and what has been shipped."""
    shipped = []

    @tool(approval=EDITABLE)
    def ship(
        to: Annotated[str, Field(pattern="@")],
        boxes: Annotated[int, Field(gt=0)],
        address: Address,
        day: date,
        marks: list[Literal["up", "dry", "glass"]],
        speed: Literal["slow", "fast"] = "slow",
        insured: bool = True,
        note: str | None = "ring",
    ) -> str:
        shipped.append((to, boxes, address, day, marks, speed, insured, note))
        return "shipped"

    given = {
        "to": "a@example.com",
        "boxes": 2,
        "address": {"city": "Oslo"},
        "day": "2030-01-02",
        "marks": ["dry", "up"],
    }
    world.model.script = play(Call("ship", **given))
    await world.serve(Agent("post", tools=[ship]))
    await world.ask()
    card = await world.card()
    await world.slack.click(ADA, card, "Edit")
    await world.until(lambda: world.slack.modal(ADA))
    return card, shipped


async def test_an_edit_runs_once_as_edited_and_the_model_is_told(world, parcel):
    card, shipped = parcel
    await world.slack.submit(ADA, {"To": "b@example.com"})
    await world.saying("Results:")
    assert shipped == [
        ("b@example.com", 2, Address(city="Oslo"), date(2030, 1, 2), ["dry", "up"], "slow", True, "ring")
    ]
    told = world.model.requests[-1].results[0].output
    assert "changed the arguments" in told and "b@example.com" in told and told.endswith("shipped")
    settled = await world.showing(card, "It ran")
    assert "a@example.com → b@example.com" in settled.shown and "edited by @Ada" in settled.shown


async def test_every_kind_of_argument_can_be_edited(world, parcel):
    typed = {"boxes": "3", "address": "{“city”: “Bern”}", "day": "2031-05-06", "marks": [], "speed": "fast"}
    await world.slack.submit(ADA, typed | {"insured": "No", "note": ""})
    await world.saying("Results:")
    assert parcel[1] == [("a@example.com", 3, Address(city="Bern"), date(2031, 5, 6), [], "fast", False, None)]


async def test_a_form_sent_as_it_was_is_a_plain_approval(world, parcel):
    await world.slack.submit(ADA)
    await world.saying("Results: shipped")
    assert parcel[1][0][4] == ["dry", "up"]
    assert "edited" not in (await world.showing(parcel[0], "It ran")).shown


async def test_mistakes_stand_beside_their_fields_and_change_nothing(world, parcel):
    async def errors(**typed):
        await world.slack.submit(ADA, typed)
        return world.slack.modal(ADA).errors

    found = await errors(to="nobody", boxes="0", address='{"floor": 1}')
    assert found.keys() == {"To", "Boxes", "Address"}
    assert "more than 0" in found["Boxes"] and "city" in found["Address"]
    for broken in ("{city: Bern}", "[" * 2500, '{"city": "Bern", "floor": NaN}'):
        assert (await errors(address=broken)).keys() == {"Address"}
    await world.settled()
    assert parcel[1] == [] and "Edited" not in world.slack.latest(parcel[0]).shown


async def test_only_the_named_arguments_can_be_edited(world, shop):
    card = await shop.card(Approval(reviewers=[ADA], editable=["amount"]))
    await shop.refused(DAN, card, "not among", "Edit")
    await shop.click(ADA, card, "Edit")
    form = world.slack.modal(ADA)
    assert list(form.inputs) == ["Amount"] and "A-1" in form.shown


async def test_a_card_has_no_edit_button_unless_the_policy_allows_it(shop):
    assert (await shop.card(Approval(reviewers=[ADA]))).buttons == ["Approve", "Reject", "Ask"]


async def test_an_edit_voids_earlier_votes_and_earlier_cards(world, shop):
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2, editable=True))
    await shop.click(ADA, card)
    await shop.edit(BEN, card, Amount="80")
    shown = (await world.showing(card, "120 → 80")).shown
    assert "1 of 2" in shown and "Approved so far by @Ben\n" in f"{shown}\n"
    await world.slack.click(ADA, card, "Approve")
    await world.whisper(ADA, "changed since you saw")
    assert await shop.made() == []
    await shop.click(ADA, card)
    assert await shop.made() == [80]


STAGES = [EDITABLE, Approval(reviewers=["@security"], when=lambda amount: amount > 1000, editable=True)]


@pytest.mark.parametrize(("asked", "edited"), [(120, 5000), (5000, 120), (5000, 1)])
async def test_an_edit_meets_a_stricter_stage_and_never_escapes_one(world, shop, asked, edited):
    card = await shop.card(STAGES, asked)
    await shop.edit(ADA, card, Amount=str(edited))
    await world.showing(card, "Stage 2 of 2")
    assert await shop.made() == []
    await shop.click(CY, card)
    assert await shop.made() == [edited]


async def test_an_edit_at_a_later_stage_starts_again_from_the_first(world, shop):
    card = await shop.card(STAGES, 5000)
    await shop.click(ADA, card)
    await shop.edit(CY, card, Amount="6000")
    assert "not approved yet" in world.slack.modal(CY).shown
    await world.showing(card, "Stage 1 of 2")
    for voter in (ADA, CY):
        assert await shop.made() == []
        await shop.click(voter, card)
    assert await shop.made() == [6000]


async def test_an_edit_that_changes_whom_a_callback_names_needs_both(world, shop):
    card = await shop.card(Approval(reviewers=lambda order: [ADA if order == "A-1" else DAN], editable=True))
    await shop.edit(ADA, card, Order="B-2")
    assert await shop.made() == []
    await shop.click(DAN, card)
    await world.settled()
    assert shop.refunds == [("B-2", 120)]


async def test_an_editor_sees_the_new_preview_before_their_vote_counts(world, shop):
    card = await shop.card(EDITABLE, preview=lambda amount: f"Leaves {500 - amount}")
    await shop.edit(ADA, card, Amount="100")
    assert "not approved yet" in world.slack.modal(ADA).shown
    await world.showing(card, "Leaves 400")
    assert await shop.made() == []
    await shop.click(ADA, card)
    assert await shop.made() == [100]


@pytest.mark.parametrize(
    ("policy", "enabled", "why"),
    [
        ([EDITABLE, Approval(reviewers=[MAYA], when=lambda amount: amount > 200)], None, "Nobody can approve"),
        (EDITABLE, lambda amount: amount < 200, "may not use refund"),
    ],
)
async def test_an_edit_that_could_never_run_is_refused(world, shop, policy, enabled, why):
    card = await shop.card(policy, enabled=enabled)
    await shop.edit(ADA, card, Amount="300")
    assert why in world.slack.modal(ADA).shown
    await shop.click(ADA, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize("button", ["Edit", "Reject"])
async def test_a_form_sent_after_the_run_was_cancelled_changes_nothing(world, shop, button):
    await shop.click(ADA, await shop.card(EDITABLE), button)
    await world.slack.click(MAYA, await world.card("Cancel"), "Cancel")
    await world.slack.submit(ADA, {"Amount": "80"} if button == "Edit" else {})
    assert "withdrawn" in world.slack.modal(ADA).shown
    assert await shop.made() == []
    assert [run.ending for run in await world.runs()] == ["cancelled"]


async def test_of_two_open_forms_only_the_first_to_be_sent_counts(world, shop):
    card = await shop.card(Approval(reviewers=["@finance"], quorum=2, editable=True))
    await shop.click(BEN, card, "Edit")
    await shop.edit(ADA, card, Amount="80")
    await world.slack.submit(BEN, {"Amount": "90"})
    assert "changed since you saw" in world.slack.modal(BEN).shown
    assert await shop.made() == []


@pytest.fixture
def stall(world, monkeypatch):
    """Holds up the handlers' reads of the store, until the event that it gives is set."""

    def begin():
        store, over = world.bots[0].service.backend.store, asyncio.Event()
        opening = store.open

        async def slow(run_id):
            await over.wait()
            return await opening(run_id)

        monkeypatch.setattr(store, "open", slow)
        monkeypatch.setattr("signoff.slack_api.backend.ACK_SECONDS", 0.05)
        return over

    return begin


async def test_a_store_too_slow_for_the_form_to_open_leaves_the_wait_open(world, shop, stall):
    card = await shop.card(EDITABLE)
    await world.settled()
    over, world.slack.trigger_seconds = stall(), 0.01
    await world.slack.click(ADA, card, "Edit")
    await world.whisper(ADA, "click again")
    over.set()
    await world.whisper(ADA, "took too long")
    await shop.click(ADA, card)
    assert await shop.made() == [120]


async def test_a_form_stays_open_until_a_slow_store_has_taken_it(world, shop, stall):
    await shop.click(ADA, await shop.card(EDITABLE), "Edit")
    await world.until(lambda: world.slack.modal(ADA))
    over = stall()
    await world.slack.submit(ADA, {"Amount": "80"})
    assert "not counted yet" in world.slack.modal(ADA).errors["Order"]
    over.set()
    await world.until(lambda: "gone through" in world.slack.modal(ADA).shown)
    assert await shop.made() == [80]


async def test_the_model_is_told_of_an_edit_to_a_step_of_its_workflow(world):
    @tool(approval=Approval(editable=True))
    def mail(to: str): ...

    @workflow
    async def notify(ctx: Context, to: str):
        await ctx.step(mail, to=to)
        return f"Notified {to}"

    world.model.script = play(Call("notify", to="a@example.com"))
    await world.serve(Agent("shop", tools=[notify]))
    await world.ask()
    await world.fill(MAYA, await world.card(), "Edit", {"to": "b@example.com"})
    await world.saying("Results:")
    assert 'the step mail, which ran with {"to": "b@example.com"}' in world.model.requests[-1].results[0].output
