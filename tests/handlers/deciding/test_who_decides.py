import asyncio
from datetime import timedelta

import pytest
from harness import ADA, BEN, CY, DAN, EVE, GENERAL, GUS, MAYA, play
from signoff.agent import Agent, Approval, tool
from signoff.agent.core.errors import DefinitionError
from signoff.sandbox import Call
from signoff.slack_api.directory import GROUP_SECONDS, PERSON_SECONDS


async def manager_of(ctx, amount):
    return ["ada@example.com"] if ctx.requester.email == "maya@example.com" and amount > 100 else [DAN]


@pytest.mark.parametrize("reviewers", [[ADA], [" @Finance "], ["ADA@Example.com"], [f"<@{ADA}|ada>"], manager_of])
async def test_only_a_reviewer_decides_however_they_are_named(world, shop, reviewers):
    card = await shop.card(Approval(reviewers=reviewers))
    assert card.notified & {ADA, "SFINANCE"}
    await shop.refused(DAN, card, "not among")
    await shop.refused(DAN, card, "not among", "Reject")
    assert await shop.made() == []
    await shop.click(ADA, card)
    assert await shop.made() == [120]


async def test_a_call_below_the_limit_needs_nobody(world, shop):
    await shop.ask(Approval(reviewers=[ADA], when=lambda amount: amount > 50), 50)
    await world.saying("Results: refunded")
    assert world.cards() == []


@pytest.mark.parametrize("when", [lambda: 1 / 0, lambda: None, lambda: 0])
async def test_a_when_that_does_not_say_false_gates_the_call(shop, when):
    await shop.card(Approval(reviewers=[ADA], when=when))
    assert await shop.made() == []


async def test_without_reviewers_only_the_requester_confirms(shop):
    card = await shop.card(True)
    await shop.refused(ADA, card, "not among")
    await shop.click(MAYA, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize("named", [ADA, "@finance", "ada@example.com"])
async def test_a_requester_who_is_a_reviewer_does_not_count(shop, named):
    card = await shop.card(Approval(reviewers=[named, BEN], editable=True), user=ADA)
    for button in ("Approve", "Edit"):
        await shop.refused(ADA, card, "someone else has to decide", button)
    assert await shop.made() == []


async def test_allow_self_lets_the_requester_be_one_of_a_quorum(shop):
    card = await shop.card(Approval(reviewers=["@finance"], allow_self=True, quorum=2), user=ADA)
    await shop.click(ADA, card)
    assert await shop.made() == []
    await shop.click(BEN, card)
    assert await shop.made() == [120]


async def test_a_quorum_is_of_different_people_and_shows_who_has_voted(world, shop):
    card = await shop.card(Approval(reviewers=["@finance", ADA, "ada@example.com"], quorum=2))
    assert "0 of 2" in card.shown
    await shop.click(ADA, card)
    assert "Approved so far by @Ada" in (await world.showing(card, "1 of 2")).shown
    await shop.refused(ADA, card, "already approved")
    assert await shop.made() == []
    await shop.click(BEN, card)
    await world.showing(card, "Approved by @Ada, @Ben")
    assert await shop.made() == [120]


async def test_one_person_clicking_on_two_replicas_at_once_counts_once(world, shop):
    policy = Approval(reviewers=["@finance"], quorum=2)
    card = await shop.card(policy)
    await world.serve(shop.agent(policy))
    await asyncio.gather(*(world.slack.click(ADA, card, "Approve", replica=replica) for replica in (0, 1)))
    await world.whisper(ADA, "already approved")
    assert await shop.made() == [] and len(await shop.records("voted")) == 1


async def test_one_rejection_rejects_whatever_the_votes(world, shop):
    card = await shop.card(Approval(reviewers=["@finance", CY], quorum=2))
    await shop.click(ADA, card)
    await world.fill(CY, card, "Reject", {"Reason": "No receipt"})
    await world.saying("A reviewer rejected this. Reason: No receipt")
    await world.slack.click(BEN, card, "Approve")
    await world.whisper(BEN, "already rejected by @Cy")
    assert await shop.made() == []


async def test_on_reject_stop_ends_the_run_without_the_model(world, shop):
    await world.fill(ADA, await shop.card(Approval(reviewers=[ADA], on_reject="stop")), "Reject")
    await world.saying("Stopped · refund rejected by @Ada")
    assert await shop.made() == []
    assert len(world.model.requests) == 1


TWO_STAGES = [Approval(reviewers=["@finance"]), Approval(reviewers=["@security"], when=lambda amount: amount > 1000)]


async def test_only_the_stages_that_match_apply(shop):
    await shop.click(ADA, await shop.card(TWO_STAGES, 1000))
    assert await shop.made() == [1000]


async def test_stages_pass_in_order_and_each_calls_on_its_reviewers(world, shop):
    card = await shop.card(TWO_STAGES, 1001)
    assert "Stage 1 of 2" in card.shown and "SSECURITY" not in card.notified
    await shop.refused(CY, card, "Your turn comes at stage 2")
    await shop.click(ADA, card)
    assert "SSECURITY" in (await world.saying("has reached stage 2 of 2")).notified
    await shop.refused(BEN, card, "not among")
    assert await shop.made() == []
    await shop.click(CY, card)
    assert await shop.made() == [1001]


async def test_someone_in_the_groups_of_two_stages_passes_only_one(world, shop):
    world.slack.groups["SSECURITY"].members.add(ADA)
    card = await shop.card(TWO_STAGES, 5000)
    await shop.click(ADA, card)
    await shop.refused(ADA, card, "already approved")
    assert await shop.made() == []
    await shop.click(CY, card)
    assert await shop.made() == [5000]


async def test_the_only_person_who_can_pass_a_later_stage_is_kept_for_it(world, shop):
    world.slack.groups["SSECURITY"].members = {ADA}
    card = await shop.card(TWO_STAGES, 5000)
    await shop.refused(ADA, card, "A later stage cannot pass without you")
    await shop.click(BEN, card)
    await shop.click(ADA, card)
    assert await shop.made() == [5000]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (Approval(reviewers=[CY]), CY),
        (Approval(reviewers=["@security"]), "@security"),
        (Approval(reviewers=["@nobody"]), "@nobody"),
        (Approval(reviewers=["finance"]), "needs finance"),
        (Approval(reviewers=["gus@example.com"]), "gus@example.com"),
        (Approval(reviewers=lambda order: []), "an empty list"),
        (Approval(reviewers=lambda: {}["boss"]), "KeyError"),
        (Approval(reviewers=["@finance"], quorum=3), "3 of @finance"),
        (Approval(reviewers=[ADA, "ada@example.com"], quorum=2), "2 of"),
        ([Approval(reviewers=[ADA]), Approval(reviewers=[ADA])], f"{ADA}, then {ADA}"),
    ],
)
async def test_a_policy_that_nobody_could_satisfy_is_reported_at_once(world, shop, policy, cause):
    await shop.ask(policy, user=CY)
    assert await world.saying("Results: Error") and await shop.made() == []
    assert any(CY in message.notified and "Results" not in message.shown for message in world.said(cause))
    assert world.cards() == []


async def test_with_nobody_eligible_it_escalates_at_once(world, shop):
    card = await shop.card(Approval(reviewers=["@security"], escalate_to=[DAN]), user=CY)
    assert DAN in card.notified
    await shop.click(DAN, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize("outsider", [GUS, EVE])
async def test_guests_and_outsiders_do_not_count_by_group_or_address(world, shop, outsider):
    world.slack.groups["SFINANCE"].members.add(outsider)
    card = await shop.card(Approval(reviewers=["@finance", world.slack.people[outsider].email]))
    await shop.refused(outsider, card, "not among")
    assert await shop.made() == []


@pytest.mark.parametrize("outsider", [GUS, EVE])
async def test_guests_and_outsiders_count_by_id_and_get_a_card_of_their_own(world, shop, outsider):
    world.slack.channels[GENERAL].members.discard(outsider)
    await shop.ask(Approval(reviewers=[outsider]))
    await shop.click(outsider, await world.card(channel=world.slack.dm(outsider)))
    assert await shop.made() == [120]


async def test_leaving_or_joining_a_group_counts_within_the_cache_time(world, shop):
    card = await shop.card(Approval(reviewers=["@finance"]))
    await world.settled()
    world.slack.groups["SFINANCE"].members = {DAN}
    world.clock.advance(seconds=GROUP_SECONDS + 1)
    await shop.refused(ADA, card, "not among")
    await shop.click(DAN, card)
    assert await shop.made() == [120]


async def test_a_member_who_is_made_a_guest_stops_counting(world, shop):
    card = await shop.card(Approval(reviewers=["@finance"]))
    await world.settled()
    world.slack.people[ADA].guest = True
    world.clock.advance(seconds=PERSON_SECONDS + 1)
    await shop.refused(ADA, card, "not among")
    assert await shop.made() == []


async def test_a_callback_is_asked_again_at_the_click(shop):
    on_call = [ADA]
    card = await shop.card(Approval(reviewers=lambda: on_call))
    on_call[:] = [DAN]
    await shop.refused(ADA, card, "not among")
    on_call[:] = [None]
    await shop.refused(ADA, card, "could not be worked out")
    on_call[:] = [DAN]
    await shop.click(DAN, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize(
    ("method", "how"), [("usergroups.list", 500), ("usergroups.list", 429), ("users.info", "drop")]
)
async def test_a_click_does_not_count_while_slack_cannot_say_who_is_in_a_group(world, shop, method, how):
    card = await shop.card(Approval(reviewers=["@finance"]))
    await shop.later(seconds=PERSON_SECONDS + 1)
    world.slack.fail(method, how, times=50)
    await shop.refused(ADA, card, "did not count: Slack could not say who")
    assert await shop.made() == []
    world.slack.fail(method, how, times=0)
    await shop.click(ADA, card)
    assert await shop.made() == [120]


@pytest.mark.parametrize(
    ("users", "allowed", "barred"), [(None, DAN, GUS), (["@finance"], BEN, DAN), ([GUS, "cy@example.com"], GUS, DAN)]
)
async def test_users_limits_who_may_use_an_agent(world, users, allowed, barred):
    await world.serve(Agent("support", users=users))
    await world.ask(user=barred)
    await world.whisper(barred, "support is only for")
    await world.ask(user=allowed)
    await world.saying("Hello.")
    assert [run.requester for run in await world.runs()] == [allowed]


async def test_users_is_checked_on_entering_a_sub_agent(world):
    world.model.script = play(Call("payroll", request="show salaries"))
    await world.serve(Agent("support", tools=[Agent("payroll", users=["@finance"])]))
    await world.ask()
    await world.saying("may not use payroll")
    assert all(turn.request != "show salaries" for turn in world.model.requests)


async def test_a_tool_learns_who_approved(world):
    @tool(approval=Approval(reviewers=["@finance"]))
    def wire(ctx) -> list[str]:
        return [person.email for person in ctx.approvers]

    world.model.script = play(Call("wire"))
    await world.serve(Agent("support", tools=[wire]))
    await world.ask()
    await world.slack.click(BEN, await world.card(), "Approve")
    await world.saying('Results: ["ben@example.com"]')


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"reviewers": []}, "`reviewers` is empty"),
        ({"reviewers": None}, "`reviewers` must be"),
        ({"reviewers": [ADA, ADA], "quorum": 2}, "`quorum` is 2"),
        ({"quorum": 0}, "`quorum`"),
        ({"allow_self": "no"}, "`allow_self`"),
        ({"editable": 1}, "`editable`"),
        ({"channel": 7}, "`channel`"),
        ({"remind_every": 60}, "`remind_every`"),
        ({"expire_after": timedelta(0)}, "`expire_after`"),
        ({"escalate_after": timedelta(hours=1)}, "needs `escalate_to`"),
        ({"on_reject": "halt"}, "`on_reject`"),
    ],
)
def test_a_mistake_in_a_policy_is_named(options, named):
    with pytest.raises(DefinitionError, match=named):
        Approval(**options)
