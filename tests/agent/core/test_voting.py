"""Who may vote, count, steer or read."""

import pytest
from harness import ADA, BEN, CY, DAN, MAYA
from signoff.agent import Person, Refused
from signoff.agent.core import voting
from signoff.agent.core.events import Origin, Stage
from signoff.agent.core.state import Run, Vote, Wait

RUN = Run(id="run", requester=Person(MAYA), approvers=[ADA])


def of(*reviewers, **options):
    return Stage(reviewers=list(reviewers), **options)


def waiting(*stages, votes=(), kind="approval", **fields):
    """`votes` has a person and the number of their stage for each."""
    cast = [Vote(by=Person(person), stage=stage, at=0) for person, stage in votes]
    return Wait(id=1, call=1, kind=kind, opened=0, since=0, stages=list(stages), votes=cast, **fields)


def vote(wait, person):
    """What the person is told, or None if their vote counts."""
    listed, pools = voting.listed_in_library(RUN, wait, person), voting.pools_in_library(RUN, wait)
    try:
        return voting.require_voter(RUN, wait, person, listed, pools)
    except Refused as refusal:
        return str(refusal)


@pytest.mark.parametrize(
    ("wait", "person", "told"),
    [
        (waiting(of(ADA)), DAN, "not among"),
        (waiting(Stage()), ADA, "not among"),
        (waiting(of(ADA, MAYA)), MAYA, "You asked for this"),
        (waiting(of(ADA, BEN, quorum=2), votes=[(ADA, 0)]), ADA, "already approved"),
        (waiting(of(ADA), of(ADA, BEN), votes=[(ADA, 0)], passed=1), ADA, "already approved"),
        (waiting(of(ADA, BEN), of(ADA)), ADA, "A later stage cannot pass without you"),
        (waiting(of(ADA, escalate_to=[CY])), CY, "not among"),
        (waiting(of(ADA), assigned=[BEN]), ADA, "not among"),
    ],
)
def test_a_vote_that_does_not_count_is_refused_with_the_reason(wait, person, told):
    assert told in vote(wait, person)


@pytest.mark.parametrize(
    ("wait", "person"),
    [
        (waiting(of(ADA)), ADA),
        (waiting(Stage()), MAYA),
        (waiting(of(MAYA, allow_self=True)), MAYA),
        (waiting(of(ADA, BEN), of(ADA)), BEN),
        (waiting(of(ADA, BEN), of(ADA, CY)), ADA),
        (waiting(of(ADA, escalate_to=[CY]), escalated=True), CY),
        (waiting(of(ADA), assigned=[BEN]), BEN),
    ],
)
def test_a_reviewers_vote_counts(wait, person):
    assert vote(wait, person) is None


def test_whoever_edits_a_file_votes_only_on_a_run_from_outside_slack():
    in_slack, wait = RUN.model_copy(update={"origin": Origin(channel="C")}), waiting(of(ADA))
    assert [voting.listed_in_library(run, wait, voting.FILE_EDITOR) for run in (RUN, in_slack)] == [True, False]


def test_a_quorum_counts_only_the_votes_of_the_open_stage():
    stages = of(ADA), of(BEN, CY, quorum=2)
    assert not voting.has_quorum(waiting(*stages, votes=[(ADA, 0), (BEN, 1)], passed=1))
    assert voting.has_quorum(waiting(*stages, votes=[(ADA, 0), (BEN, 1), (CY, 1)], passed=1))


@pytest.mark.parametrize(
    ("stages", "passable"),
    [([of(ADA), of(ADA)], False), ([of(MAYA)], False), ([of(ADA, BEN), of(ADA)], True), ([of("@all"), of(ADA)], True)],
)
def test_every_seat_needs_a_different_person(stages, passable):
    wait = waiting(*stages)
    assert voting.can_pass(RUN, wait, voting.pools_in_library(RUN, wait)) is passable


def test_only_the_requester_steers_and_approvers_too_may_clean_up():
    voting.require_requester(RUN, MAYA)
    with pytest.raises(Refused, match="Only the person who started"):
        voting.require_requester(RUN, ADA)
    for person in (MAYA, ADA):
        voting.require_requester_or_approver(RUN, person)
    with pytest.raises(Refused, match="and those who approved it"):
        voting.require_requester_or_approver(RUN, DAN)


def test_a_card_is_read_in_full_by_its_people_but_not_an_answer_under_review_by_the_requester():
    wait = waiting(of(ADA), of(CY), votes=[(ADA, 0)], passed=1)
    for person in (MAYA, ADA, CY):
        voting.require_reader(RUN, wait, person, person == CY)
    with pytest.raises(Refused, match="Only the requester and the reviewers"):
        voting.require_reader(RUN, wait, DAN, False)
    with pytest.raises(Refused, match="You asked for this"):
        voting.require_reader(RUN, waiting(of(ADA), kind="review"), MAYA, False)


def test_a_wait_is_handed_only_to_enough_people_who_count():
    wait = waiting(of(ADA, BEN, CY, quorum=3), votes=[(ADA, 0)])
    voting.require_assignees(RUN, wait, [BEN, DAN], "operator:sam")
    with pytest.raises(Refused, match="needs 2 more"):
        voting.require_assignees(RUN, wait, [MAYA, ADA, BEN], "operator:sam")


def test_past_votes_pass_a_new_policy_only_where_they_meet_it():
    approval = waiting(of(ADA, BEN), votes=[(ADA, 0)])
    assert voting.still_to_pass(approval, [of(BEN, ADA), of(CY)]) == ([of(CY)], [])
    assert voting.still_to_pass(approval, [of(ADA)]) == ([of(ADA)], [ADA])
    assert voting.would_pass(RUN, [of(ADA)], [[ADA]])
    assert not voting.would_pass(RUN, [of(ADA), of(ADA)], [[ADA], [ADA]])
    assert not voting.would_pass(RUN, [of(MAYA)], [[MAYA]])
