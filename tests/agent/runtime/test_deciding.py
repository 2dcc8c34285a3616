"""Decisions that need the directory: several at once, a delegate's, an edit's check and a reviewer's question."""

import pytest
from harness import ADA, BEN, CY, DAN, MAYA
from signoff.agent import Agent, Approval, Budget, Person, Refused, ToolError, tool
from signoff.agent.core import decisions
from signoff.agent.core.errors import Invalid
from signoff.agent.library.continuation import Continuation
from signoff.agent.library.in_process import MemoryJournal
from signoff.agent.runtime import acts, reviewers
from signoff.agent.runtime.bound_run import BoundRun
from signoff.agent.runtime.driver import Driver
from signoff.agent.runtime.host import Host
from signoff.agent.testing import Call, Script


class Away(dict):
    """Each person who is away, with their delegate."""

    async def absences(self, people):
        return {person: self[person] for person in people if person in self}

    async def stands_in_for(self, person):
        return [absent for absent, delegate in self.items() if delegate == person]


class Office:
    def __init__(self, pay, *amounts, away=()):
        self.away, self.model = Away(away), Script([[Call("pay", amount=n) for n in amounts or [1]], "Done."])
        self.run = Continuation.begin(decisions.ask("shop", "Pay", Person(MAYA)))
        self.deploy(pay)

    def deploy(self, pay):
        self.host = Host({"shop": Agent("shop", tools=[pay])}, self.model, absences=self.away)

    @property
    def bound(self):
        return BoundRun(self.host, MemoryJournal(self.run))

    @property
    def wait(self):
        return self.run.head.waits[1]

    async def drive(self):
        await Driver(self.host, MemoryJournal(self.run)).drive()
        return self

    async def approve(self, person):
        await acts.approve(self.bound, 1, self.wait.revision, Person(person))
        await self.drive()


async def test_one_click_votes_only_for_the_items_and_revisions_that_it_showed(make, ran):
    office = await Office(make("pay", reviewers=[ADA, BEN], quorum=1), 1, 2, 3, 4).drive()
    await acts.reject_all(office.bound, {2: 0}, BEN, "Not that one")
    refused = await acts.approve_all(office.bound, {1: 0, 2: 0, 3: 7}, Person(ADA))
    await office.drive()
    assert {n: str(why)[:24] for n, why in refused.items()} == {
        2: "This was already rejecte",
        3: "The details have changed",
    }
    assert (ran, [wait.id for wait in office.run.head.open_waits]) == (["pay 1"], [3, 4])


async def test_a_rejection_does_not_send_approved_items_back(make, ran):
    office = await Office(make("pay", reviewers=[ADA]), 1, 2, 3).drive()
    await acts.approve_all(office.bound, {1: 0, 3: 0}, Person(ADA))
    await acts.reject_all(office.bound, {2: 0}, ADA)
    assert ((await office.drive()).run.status, sorted(ran)) == ("done", ["pay 1", "pay 3"])


async def test_rejecting_all_stops_a_run_once(make):
    office = await Office(make("pay", reviewers=[ADA], on_reject="stop"), 1, 2).drive()
    assert await acts.reject_all(office.bound, {1: 0, 2: 0}, ADA, "No") == {}
    assert [wait.outcome for wait in office.run.head.waits.values()] == ["rejected", "rejected"]
    assert office.run.stopped_by == "rejection"


async def test_a_delegates_vote_is_marked_and_uses_up_both(make, ran):
    pay = make("pay", reviewers=[ADA, BEN], quorum=2, delegable=True)
    office = await Office(pay, away={ADA: DAN}).drive()
    assert await reviewers.delegates(office.bound, office.wait) == {DAN: ADA}
    await office.approve(DAN)
    office.away[BEN] = DAN
    for person in (ADA, DAN):
        with pytest.raises(Refused, match="already approved"):
            await office.approve(person)
    await office.approve(BEN)
    assert (ran, [vote.people for vote in office.wait.votes]) == (["pay 1"], [[DAN, ADA], [BEN]])


@pytest.mark.parametrize(
    ("stored", "in_force", "away", "person"),
    [
        (False, True, {ADA: DAN}, DAN),
        (True, False, {ADA: DAN}, DAN),
        (True, True, {ADA: MAYA}, MAYA),
        (True, True, {ADA: DAN, DAN: CY}, CY),
        (True, True, {BEN: DAN}, DAN),
    ],
    ids=["not stored", "not in force", "the requester", "passed on", "for an outsider"],
)
async def test_nobody_else_decides_as_a_delegate(make, stored, in_force, away, person):
    office = await Office(make("pay", reviewers=[ADA], delegable=stored), away=away).drive()
    office.deploy(make("pay", reviewers=[ADA], delegable=in_force))
    with pytest.raises(Refused):
        await office.approve(person)
    assert (await acts.reject_all(office.bound, {1: 0}, person)).keys() == {1}
    assert person not in await reviewers.delegates(office.bound, office.wait)


async def test_a_delegate_does_not_use_up_someone_whom_a_later_stage_needs(make):
    stages = [Approval(reviewers=[ADA, BEN], delegable=True), Approval(reviewers=[ADA])]
    office = await Office(make("pay", stages), away={ADA: DAN}).drive()
    with pytest.raises(Refused, match="A later stage cannot pass"):
        await office.approve(DAN)


async def test_a_stage_whose_reviewers_are_all_away_escalates_and_never_fails(make):
    escalating = make("pay", reviewers=[ADA, BEN], escalate_to=[CY])
    assert (await Office(escalating, away={ADA: None, BEN: None}).drive()).wait.escalated
    assert (await Office(make("pay", reviewers=[ADA]), away={ADA: None}).drive()).wait.open

    office = await Office(escalating, away={ADA: None}).drive()
    await acts.mind_absences(office.bound)
    assert not office.wait.escalated
    office.away[BEN] = None
    await acts.mind_absences(office.bound)
    assert office.wait.escalated


async def test_an_edit_is_checked_renamed_and_measured_afresh(make, ran):
    def check(amount):
        if amount > 500:
            raise ToolError("The order came to $500.")

    stages = [
        Approval(reviewers=[ADA], editable=True),
        Approval(reviewers=[BEN], budget=Budget("refunds", 100, of=lambda amount: amount)),
    ]
    pay = tool(approval=stages, check=check, title=lambda amount: f"Pay {amount}")(make("pay").function)
    office = await Office(pay, 89).drive()
    with pytest.raises(Invalid) as caught:
        await acts.edit(office.bound, 1, 0, Person(ADA), {"amount": 890})
    assert caught.value.advice == {"amount": "The order came to $500."}
    assert await acts.edit(office.bound, 1, 0, Person(ADA), {"amount": 189})
    await office.drive()
    assert (ran, office.run.head.calls[1].title, office.run.waits[0].reviewers) == ([], "Pay 189", [BEN])


async def test_the_model_reads_a_reviewers_question_and_its_reply_with_the_outcome(make):
    office = await Office(make("pay", reviewers=[ADA])).drive()
    await acts.query(office.bound, 1, ADA, " Why? ")
    with pytest.raises(Refused, match="for the person who made the request"):
        office.run.apply(lambda run, now: decisions.reply(run, office.wait, BEN, 0, "Because"))
    office.run.apply(lambda run, now: decisions.reply(run, office.wait, MAYA, 0, "It broke"))
    await office.approve(ADA)
    assert office.model.results == [
        'A reviewer asked the requester "Why?", who replied "It broke".\nResult: pay 1 done'
    ]


async def test_the_only_reviewer_being_the_requester_is_said_in_one_sentence(make):
    office = await Office(make("pay", reviewers=[MAYA])).drive()
    assert office.run.told == [
        f"Nobody can approve pay: it needs {MAYA}, and the requester cannot approve their own request."
    ]
