"""The main job: ask, decide on a card, and get the answer."""

import asyncio
from decimal import Decimal
from typing import Annotated

import pytest
from harness import ADA, BEN, DAN, GENERAL, MAYA, play
from pydantic import AfterValidator, BaseModel, Field, SecretStr
from signoff.agent import Agent, Approval, ToolError, tool
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"])


@pytest.mark.parametrize("http", [False, True], ids=["socket", "http"])
async def test_a_refund_waits_through_a_restart_and_runs_once(world, shop, http):
    world.model.script = play(Call("find_order", order="A-1001"), Call("refund", order="A-1001", amount=120))
    await world.serve(shop.agent, http=http)
    await world.ask("refund order A-1001")
    card, status = await world.card(), await world.card("Cancel")
    await world.showing(status, "Waiting for @finance to approve refund")
    await world.settled()
    assert (card.thread_ts, card.notified, shop.refunds) == (status.ts, {"SFINANCE", MAYA}, [])

    await world.restart()
    await world.slack.click(ADA, card, "Approve")
    answer = await world.saying("Results: A-1001 is paid | refunded A-1001")
    await world.settled()
    assert (shop.lookups, shop.refunds) == (["A-1001"], [("A-1001", Decimal(120))])
    assert (answer.thread_ts, answer.notified) == (status.ts, {MAYA})
    assert len(world.model.requests) == 3
    status, card, _ = world.slack.messages()
    assert "Done" in status.shown and "Approved by @Ada" in card.shown
    assert status.buttons == card.buttons == []


async def test_three_gated_calls_of_one_turn_are_decided_one_by_one(world, shop):
    world.model.script = play([Call("refund", order=order) for order in ("A-1", "A-2", "A-3")])
    await world.serve(shop.agent)
    await world.ask()
    card = await world.card("Choose")
    await world.slack.click(ADA, card, "Choose")
    await world.slack.submit(ADA, {"3:0": "Approve no. 3"})
    await world.until(lambda: shop.refunds)
    await world.slack.click(BEN, card, "Choose")
    await world.slack.click(BEN, world.slack.modal(BEN), "Reject", index=0)
    await world.slack.submit(BEN)
    await world.later(hours=1)
    await world.settled()
    assert len(world.model.requests) == 1
    await world.slack.click(ADA, world.slack.latest(card), "Approve all")
    await world.saying("Results:")

    assert [order for order, _ in shop.refunds] == ["A-3", "A-2"]
    [_, last] = world.model.requests
    outputs = {result.arguments["order"]: result.output for result in last.results}
    assert list(outputs) == ["A-1", "A-2", "A-3"]
    assert "rejected" in outputs["A-1"] and (outputs["A-2"], outputs["A-3"]) == ("refunded A-2", "refunded A-3")


@pytest.mark.parametrize("rival", ["Approve", "Reject"])
async def test_of_two_decisions_at_once_on_two_replicas_one_counts(world, shop, rival):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.serve(shop.agent)
    await world.ask()
    card, slack = await world.card(), world.slack
    if rival == "Reject":
        await slack.click(BEN, card, "Reject")
    bens = slack.submit(BEN, replica=1) if rival == "Reject" else slack.click(BEN, card, "Approve", replica=1)
    await asyncio.gather(slack.click(ADA, card, "Approve", replica=0), bens)
    await world.saying("Results:")
    await world.settled()

    [wait] = (await world.runs())[0].waits.values()
    winner, loser = ("Ada", BEN) if wait.closed_by == ADA else ("Ben", ADA)
    told = slack.modal(loser) or await world.whisper(loser)
    assert f"already {wait.outcome} by @{winner}" in told.shown
    assert (len(shop.refunds), len(world.model.requests)) == (int(wait.outcome == "approved"), 2)


async def test_a_bystander_is_refused_in_private_and_the_card_stays_open(world, shop):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.ask()
    card = await world.card()
    for person, why in ((DAN, "not among"), (MAYA, "someone else")):
        for button in ("Approve", "Reject"):
            await world.slack.click(person, card, button)
        await world.whisper(person, why)
        assert world.slack.modal(person) is None
    await world.settled()
    assert (world.slack.latest(card).buttons, shop.refunds, len(world.slack.messages())) == (card.buttons, [], 2)
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: refunded")
    assert len(shop.refunds) == 1


@pytest.mark.parametrize("reason", [None, "Not our fault: <see> the *terms* & more"])
async def test_a_rejection_reaches_the_model_and_the_requester_with_its_reason(world, shop, reason):
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent)
    await world.ask()
    await world.fill(ADA, await world.card(), "Reject", {"Reason": reason})
    notice = await world.saying("was rejected by @Ada")
    await world.saying("Results:")
    heard = world.model.requests[-1].results[0].output
    assert MAYA in notice.notified and "rejected" in heard and shop.refunds == []
    assert (reason in heard and reason in notice.shown) if reason else "Reason" not in heard


async def test_policy_card_journal_and_tool_see_the_same_values(world):
    seen = []

    def risky(amount, currency):
        seen.append((amount, currency))
        return True

    @tool(approval=Approval(reviewers=["@finance"], when=risky))
    def pay(amount: int, currency: str = "EUR") -> str:
        seen.append((amount, currency))
        return "paid"

    world.model.script = play(Call("pay", amount="100"))
    await world.serve(Agent("billing", tools=[pay]))
    await world.ask()
    card = await world.card()
    [run] = await world.runs()
    assert "amount 100 · currency EUR" in " ".join(card.shown.split())
    assert run.calls[1].values.arguments == {"amount": 100, "currency": "EUR"}
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: paid")
    assert len(seen) >= 2 and set(seen) == {(100, "EUR")}


class Aliased(BaseModel):
    value: str = Field(alias="accountNumber")


class Secret(BaseModel):
    value: SecretStr


class Excluded(BaseModel):
    value: str = Field("nobody", exclude=True)


class InCents(BaseModel):
    value: Annotated[int, AfterValidator(lambda euros: euros * 100)]


@pytest.mark.parametrize(
    ("shape", "sent", "approved", "may_fail"),
    [
        (Aliased, {"accountNumber": "DE-1"}, "DE-1", False),
        (Secret, {"value": "hunter2-hunter2"}, SecretStr("hunter2-hunter2"), False),
        (Excluded, {"value": "boss"}, "boss", True),
        (InCents, {"value": 12}, 1200, True),
    ],
)
async def test_after_a_restart_a_tool_gets_what_was_approved_or_no_card_is_shown(
    world, shape, sent, approved, may_fail
):
    got = []

    @tool(approval=FINANCE)
    def pay(details: shape) -> str:
        got.append(details.value)
        return "paid"

    world.model.script = play(Call("pay", details=sent))
    await world.serve(Agent("billing", tools=[pay]))
    await world.ask()
    await world.until(lambda: world.cards() or world.said("Results:"))
    await world.settled()
    if may_fail and not world.cards():
        assert got == [] and world.model.requests[-1].results[0].output.startswith("Error")
        return
    [card] = world.cards()
    assert "hunter2" not in card.shown if shape is Secret else str(approved) in card.shown
    await world.restart()
    await world.slack.click(ADA, card, "Approve")
    await world.saying("Results: paid")
    assert got == [approved]


@pytest.mark.parametrize(("button", "payments"), [("It ran", 1), ("Give up", 1), ("Run again", 2)])
async def test_a_payment_that_raises_after_its_effect_goes_to_a_person(world, button, payments):
    paid = []

    @tool(approval=FINANCE)
    def pay() -> str:
        paid.append(1)
        if len(paid) == 1:
            raise TimeoutError("read timed out")
        return "paid"

    world.model.script = play(Call("pay"))
    await world.serve(Agent("billing", tools=[pay]))
    await world.ask()
    await world.slack.click(ADA, await world.card(), "Approve")
    doubt = await world.card("It ran", "read timed out")
    await world.slack.click(MAYA, doubt, button)
    await world.whisper(MAYA, "someone else")
    await world.settled()
    assert (len(paid), len(world.model.requests)) == (1, 1)
    await world.slack.click(BEN, doubt, button)
    await world.saying("Results:")
    assert len(paid) == payments


async def test_a_rejected_refund_cannot_be_split_into_small_ones(world, shop):
    small = [Call("refund", order=f"B-{part}", amount=40) for part in range(3)]
    world.model.script = play(Call("refund", order="A-1", amount=120), small)
    await world.serve(shop.agent)
    await world.ask()
    await world.fill(ADA, await world.card(), "Reject")
    await world.card("Approve all", "3 calls of refund")
    await world.settled()
    assert shop.refunds == []


@pytest.mark.parametrize(
    ("reviewers", "cause"),
    [(list, "empty list"), (["@solo"], "@solo"), ([MAYA], "requester"), (["@nobody"], "@nobody")],
)
async def test_a_policy_that_only_the_requester_or_nobody_could_satisfy_names_the_cause(world, reviewers, cause):
    ran = []

    @tool(approval=Approval(reviewers=reviewers))
    def wipe() -> None:
        ran.append(1)

    world.slack.add_group("SSOLO", "solo", [MAYA])
    world.model.script = lambda turn: "All done." if turn.results else Call("wipe")
    await world.serve(Agent("admin", tools=[wipe]))
    await world.ask()
    await world.saying("All done.")
    [notice] = world.said(cause)
    assert (ran, world.cards(), notice.notified) == ([], [], {MAYA})


async def test_the_model_gets_the_result_of_an_approved_call_and_nothing_else(world):
    @tool(approval=True)
    def add(a: int, b: int) -> int:
        return a + b

    world.model.script = play(Call("add", a=15, b=25))
    await world.serve(Agent("maths", tools=[add]))
    await world.ask()
    await world.slack.click(MAYA, await world.card(), "Approve")
    await world.saying("Results:")
    assert [result.output for result in world.model.requests[-1].results] == ["40"]


@pytest.mark.parametrize("fate", ["rejected", "fails", "succeeds"])
async def test_a_free_call_after_a_gated_one_runs_only_if_that_succeeded(world, fate):
    done = []

    @tool(approval=FINANCE)
    def create_account() -> None:
        if fate == "fails":
            raise ToolError("The name is taken.")
        done.append("account")

    @tool
    def send_welcome() -> None:
        done.append("welcome")

    world.model.script = play([Call("create_account"), Call("send_welcome")])
    await world.serve(Agent("hr", tools=[create_account, send_welcome]))
    await world.ask()
    card = await world.card()
    await (world.fill(ADA, card, "Reject") if fate == "rejected" else world.slack.click(ADA, card, "Approve"))
    await world.saying("Results:")
    account, welcome = (result.output for result in world.model.requests[-1].results)
    if fate == "succeeds":
        assert done == ["account", "welcome"]
    else:
        assert done == [] and "Not run" in welcome
        assert ("rejected" if fate == "rejected" else "name is taken") in account


async def test_a_click_the_moment_the_card_appears_counts_with_a_megabyte_of_history(world, shop):
    @tool
    def read_page() -> str:
        return "lorem ipsum " * 21_000

    def script(turn):
        steps = {0: [Call("read_page")] * 4, 4: Call("refund", order="A-1")}
        return steps.get(len(turn.results), "Refunded.")

    world.model.script = script
    await world.serve(Agent("support", tools=[read_page, shop.refund]))
    await world.ask()
    await world.slack.click(ADA, await world.card(), "Approve")
    await world.saying("Refunded.")
    assert sum(len(result.output) for result in world.model.requests[-1].results) > 1_000_000
    assert (len(shop.refunds), world.slack.ephemerals(ADA)) == (1, [])


async def test_a_waiting_run_holds_up_no_other_and_shares_nothing_with_it(world, shop):
    world.model.script = lambda turn: Call("refund", order="A-1") if "refund" in turn.request else "We open at 9."
    await world.serve(shop.agent)
    await world.ask("refund A-1")
    card = await world.card()
    await world.ask("when do you open?", DAN)
    answer = await world.saying("We open at 9.")
    assert world.model.requests[-1].messages == [("user", "when do you open?")]
    assert answer.thread_ts != card.thread_ts and answer.notified == {DAN}
    assert "Approve" in world.slack.latest(card).buttons


@pytest.mark.parametrize("private", [False, True])
async def test_a_card_for_a_channel_without_the_bot_arrives_once_it_is_invited(world, shop, private):
    world.slack.add_channel("CMONEY", "money", private=private, bot_is_member=False)
    world.model.script = play(Call("refund", order="A-1"))
    await world.serve(shop.agent, approvals_channel="#money")
    await world.ask()
    notice = await world.saying("#money", GENERAL)
    await world.settled()
    await world.later(minutes=1)
    await world.settled()
    assert (world.said("#money"), notice.notified) == ([notice], {MAYA})

    world.slack.invite_bot("CMONEY")
    await world.later(minutes=1)
    await world.slack.click(ADA, await world.card(channel="CMONEY"), "Approve")
    await world.saying("Results: refunded", GENERAL)
