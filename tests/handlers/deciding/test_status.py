"""Status messages and lists say what happened, from the journal, and name the call that waits."""

import contextlib
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, GENERAL, MAYA, OPS, play
from signoff.agent import Agent, Approval, Context, Rejected, ToolError, tool, workflow
from signoff.sandbox import Call

FINANCE = Approval(reviewers=["@finance"], expire_after=timedelta(hours=1))


async def status_of(world):
    await world.settled()
    return world.said("run ", GENERAL)[0]


async def lists_of(world, user=MAYA):
    """The text of their status list and of their Home tab."""
    await world.settled()
    await world.ask("status", user)
    await world.slack.open_home(user)
    await world.settled()
    return [world.slack.ephemerals(user)[-1].shown, world.slack.home(user).shown]


async def everywhere(world):
    return [(await status_of(world)).shown, *await lists_of(world)]


async def test_both_peoples_lists_name_the_call_that_waits_and_not_the_first_request(world, shop):
    world.model.script = lambda turn: Call("refund", order="A-1006", amount=5) if "1006" in turn.request else "Found."
    await world.serve(shop.agent(FINANCE))
    thread = (await world.mention("look up A-1002")).message.ts
    await world.saying("Found.")
    await world.mention("refund A-1006", thread=thread)
    await world.card()
    for shown in await lists_of(world, MAYA):
        assert "to approve refund (A-1006, amount 5)" in shown and "A-1002" not in shown
    listed, home = await lists_of(world, ADA)
    assert "Review refund (A-1006, amount 5)" in listed and "A-1002" not in listed and "A-1006" in home


async def test_a_notice_of_the_second_stage_says_which_call(world, shop):
    await shop.click(ADA, await shop.card([FINANCE, Approval(reviewers=[CY])]))
    notice = await world.saying("has reached stage 2 of 2")
    assert "refund (A-1, amount 120)" in notice.text and CY in notice.notified


async def test_who_asks_in_a_dm_sees_what_was_put_up_and_who_has_voted(world, shop):
    await shop.ask(Approval(reviewers=["@finance"], quorum=2), channel=world.slack.dm(MAYA))
    await shop.click(ADA, await world.card(channel=world.slack.dm(ADA)))
    status = await world.saying("Approved so far by @Ada", world.slack.dm(MAYA))
    assert "A-1" in status.shown and "120" in status.shown
    await shop.click(BEN, await world.card(channel=world.slack.dm(BEN)))
    assert "Approvals came from @Ada, @Ben" in (await world.showing(status, "Done")).shown


async def test_an_answer_that_is_approved_during_a_pause_is_held_as_the_status_says(world):
    await world.serve(Agent("writer", review=Approval(reviewers=[ADA])))
    await world.ask()
    card = await world.card()
    await world.slack.click(MAYA, await status_of(world), "Pause")
    await world.slack.click(ADA, card, "Approve")
    status = await status_of(world)
    assert "Whatever is approved meanwhile waits" in status.shown and world.said("writer answered") == []
    await world.slack.click(MAYA, status, "Resume")
    await world.saying("writer answered")
    status = await status_of(world)
    assert status.shown.startswith("✅ Done") and status.buttons == []


async def approve(world, card):
    await world.slack.click(ADA, card, "Approve")


async def reject(world, card):
    await world.fill(ADA, card, "Reject")


async def expire(world, card):
    await world.later(hours=1)


async def give_up(world, card):
    await approve(world, card)
    await world.slack.click(ADA, await world.card("Give up"), "Give up")


@pytest.mark.parametrize(
    ("decide", "fault", "said"),
    [
        (approve, None, "✅ Done · refund ran"),
        (reject, None, "🚫 Done · refund rejected by @Ada"),
        (expire, None, "⌛ Done · refund expired without a decision"),
        (approve, ToolError("no funds"), "⚠️ Done · refund failed"),
        (give_up, TimeoutError(), "⚠️ Done · refund may or may not have taken effect"),
    ],
    ids=["ran", "rejected", "expired", "failed", "unknown"],
)
async def test_the_outcome_and_its_time_are_shown_whatever_the_model_says(world, decide, fault, said):
    @tool(approval=FINANCE)
    def refund() -> None:
        if fault:
            raise fault

    world.model.script = lambda turn: "I have refunded it." if turn.results else Call("refund")
    await world.serve(Agent("support", tools=[refund]))
    await world.ask()
    await decide(world, await world.card())
    await world.saying("I have refunded it.")
    for shown in await everywhere(world):
        assert f"{said}\n" in shown and ("✅" in shown) == ("✅" in said) and " UTC" in shown.partition(said)[2]
    assert (await status_of(world)).text.replace("`", "").startswith(said.removesuffix(" by @Ada"))


async def test_the_gravest_outcome_leads_and_earlier_ones_stay_while_the_run_goes_on(world, shop):
    world.model.script = play(*(Call("refund", order=order, amount=5) for order in ("A-1", "A-2", "A-3")))
    await world.serve(shop.agent(FINANCE, title=lambda order: f"Refund {order}"))
    await world.ask()
    await reject(world, await world.card(text="A-1"))
    card = await world.card(text="A-2")
    for shown in await everywhere(world):
        assert "to approve Refund A-2" in shown and "So far: Refund A-1 rejected by @Ada, " in shown
    await approve(world, card)
    await approve(world, await world.card(text="A-3"))
    await world.saying("Results:")
    for shown in await everywhere(world):
        assert "🚫 Done · Refund A-1 rejected by @Ada\n2 calls of refund ran\n" in shown


@pytest.mark.parametrize(("amounts", "mark"), [([890], "⚠️"), ([890, 89], "✅")], ids=["given up", "mended"])
async def test_a_call_that_its_check_turned_down_costs_the_tick_unless_it_is_mended(world, shop, amounts, mark):
    def check(amount):
        if amount > 89:
            raise ToolError("Only 89 was paid.")

    world.model.script = play(*(Call("refund", order="A-1", amount=amount) for amount in amounts))
    await world.serve(shop.agent(FINANCE, check=check))
    await world.ask()
    if amounts[1:]:
        await approve(world, await world.card())
    await world.saying("Results:")
    shown = (await status_of(world)).shown
    assert shown.startswith(f"{mark} Done") and "refund turned down as not valid" in shown


async def test_a_run_that_fails_or_is_cancelled_after_an_effect_says_what_ran(world, shop):
    world.model.script = play(Call("refund", order="A-1", amount=5), Call("refund", order="A-2", amount=5))
    await world.serve(shop.agent(FINANCE))
    await world.ask()
    await approve(world, await world.card(text="A-1"))
    await world.card(text="A-2")
    await world.slack.click(MAYA, await status_of(world), "Cancel")
    said = "✖️ Cancelled · refund did not run (A-2, amount 5)\nrefund ran (A-1, amount 5)\n"
    assert all(said in shown for shown in await everywhere(world))


async def test_a_workflow_that_goes_on_after_a_rejection_gets_no_tick(world):
    @workflow
    async def expense(ctx: Context) -> None:
        with contextlib.suppress(Rejected):
            await ctx.approve("Was this needed?", FINANCE)

    await world.serve(expense)
    await world.ask("expense")
    await reject(world, await world.card())
    assert (await world.saying("has finished")).shown.startswith("🚫")
    assert all("🚫 Done" in shown and "rejected by @Ada" in shown for shown in await everywhere(world))


async def test_a_call_that_its_policy_let_through_is_named_too(world, shop):
    await shop.ask(Approval(when=lambda amount: amount > 500))
    await world.saying("Results:")
    assert all("✅ Done · refund ran (A-1, amount 120)" in shown for shown in await everywhere(world))


async def test_an_answer_that_nobody_could_review_gets_no_tick(world):
    await world.serve(Agent("writer", review=Approval(reviewers=[MAYA])))
    await world.ask()
    await world.saying("cannot go on")
    for shown in await everywhere(world):
        assert "the answer of writer had nobody who could approve" in shown and "✅" not in shown


async def test_a_clean_up_that_fails_later_takes_the_tick_away(world):
    @tool
    def revoke(role: str) -> None:
        raise ToolError("the directory is down")

    @tool(approval=FINANCE)
    async def grant(ctx: Context, role: str) -> None:
        await ctx.defer(revoke, after=timedelta(minutes=5), role=role)

    world.model.script = play(Call("grant", role="admin"))
    await world.serve(Agent("support", tools=[grant, revoke]))
    await world.ask()
    await approve(world, await world.card())
    assert (await status_of(world)).shown.startswith("✅ Done · grant ran (admin)")
    await world.later(minutes=6)
    await world.saying("may still be in place")
    assert all("⚠️ Done · the clean-up revoke failed (admin)" in shown for shown in await everywhere(world))


async def test_the_only_manager_is_told_why_in_one_sentence_once(world):
    @workflow
    async def expense(ctx: Context) -> None:
        await ctx.approve("Was this needed?", Approval(reviewers=["@security"]))

    await world.serve(expense, ops_channel=OPS)
    await world.ask("expense", CY)
    await world.saying("cannot go on")
    await world.settled()
    [told], [_] = world.said("Nobody", GENERAL), world.said("Nobody", OPS)
    assert told.notified == {CY} and "approve approve" not in told.shown and "approve:" not in told.shown


async def test_whoever_may_decide_a_wait_can_pause_the_run_and_the_requester_is_told(world, shop):
    card = await shop.card(FINANCE)
    await shop.refused(DAN, await status_of(world), "can pause it", "Pause")
    await world.slack.click(ADA, await status_of(world), "Pause")
    assert MAYA in (await world.saying("@Ada has paused support")).notified
    assert all("Paused by @Ada" in shown for shown in await everywhere(world))
    await shop.click(BEN, card)
    assert await shop.made() == []
    await world.slack.click(ADA, await status_of(world), "Resume")
    assert await shop.made() == [120]


async def test_a_paused_workflow_offers_no_instructions(world):
    @workflow
    async def expense(ctx: Context) -> None:
        await ctx.approve("Was this needed?", FINANCE)

    await world.serve(expense)
    await world.ask("expense")
    await world.card()
    await world.slack.click(MAYA, await status_of(world), "Pause")
    assert (await status_of(world)).buttons == ["Cancel", "Resume"]


async def test_instructions_are_taken_though_the_run_was_resumed_while_they_were_typed(world, shop):
    card = await shop.card(FINANCE)
    await world.slack.click(ADA, await status_of(world), "Pause")
    paused = await status_of(world)
    await world.slack.click(MAYA, paused, "Resume with instructions")
    await world.until(lambda: world.slack.modal(MAYA))
    await world.slack.click(ADA, paused, "Resume")
    await world.slack.submit(MAYA, {"New instructions": "Apologise too."})
    await shop.click(ADA, card)
    await world.settled()
    assert ("user", "Apologise too.") in world.model.requests[-1].messages
