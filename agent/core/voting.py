"""Who may vote, count, steer or read: each rule once, for Slack, the command line and the library.

- The reviewers of a wait are those of its open stage (`Run.reviewers`).
- Where reviewers are named, the requester is not one of them, unless the stage has `allow_self`. Nor is anyone else
  who set the run off or steered it (`Run.involved`).
- A service, which is a program that asks, decides nothing. In a run that a trigger started, its owners do what the
  requester would, and can always confirm.
- A person counts once for a call, across all of its stages. So someone without whom a later stage could not pass
  is turned away from an earlier one.
- One reviewer's no is enough. It runs nothing, so it is taken even from someone who has voted.
- At a `delegable` stage, a delegate decides for a reviewer who is away. After that vote, neither can vote again.
- A standing vote is its giver's own vote, cast for them on later calls within its terms (`is_covered`).
- Only the requester, or an operator, steers a run. Whoever may decide one of its waits can pause it, and whoever
  approved something in it can have its clean-ups run early.
- An admin may pause, resume or cancel any run, and has no vote for being one. They may hand a wait to other people
  unless they had a part in its run or have voted on it, and then decide nothing on that wait.

Only a directory knows who is in a group, so callers ask theirs and pass the answers in: `listed`, whether the person
is among the open stage's reviewers, and `pools`, everyone whom each of `lists_to_fill` stands for.
"""

from collections.abc import Collection, Sequence

from .errors import NotListed, Refused
from .events import Stage
from .people import (
    is_admin,
    is_id,
    is_operator,
    is_owner,
    is_service,
    listed_by_id,
    members_by_id,
    person_behind,
    service,
)
from .state import Run, Standing, Wait

# Stands for whoever filled in a continuation file's `decision` without saying who they are.
FILE_EDITOR = "file"

# The people who could vote at a stage, or None where there is no telling.
Pool = set[str] | None
# A stage's pool, and how many votes the stage lacks.
_Seats = tuple[Pool, int]


def may_be_listed(run: Run, wait: Wait, person: str) -> bool:
    """False only where no directory could say otherwise: the reviewers are a fixed list of ids, without this one."""
    asked_at_each_click = wait.stage.callback is not None and not wait.assigned
    return asked_at_each_click or listed_in_library(run, wait, person)


def listed_in_library(run: Run, wait: Wait, person: str) -> bool:
    """Whether the person counts as a reviewer where there is no directory.

    `FILE_EDITOR` counts outside Slack, since whoever can edit a continuation file could forge any vote in it.
    """
    people = run.reviewers(wait)
    return (person == FILE_EDITOR and run.origin is None) or not people or listed_by_id(people, person)


def pools_in_library(run: Run, wait: Wait) -> list[Pool]:
    return [members_by_id(people) for people in lists_to_fill(run, wait, run.reviewers(wait))]


def is_excluded(run: Run, stage: Stage, person: str) -> bool:
    """Whether this is a service or, at a stage that needs somebody else, someone who had a part in the run."""
    needs_another = stage.reviewers is not None and not stage.allow_self
    return is_service(person) or (needs_another and had_a_part(run, person))


def had_a_part(run: Run, person: str) -> bool:
    return bool(person) and (person == run.requester or person in run.involved)


def require_decider(run: Run, wait: Wait, person: str, listed: bool) -> None:
    """For any decision on a wait: a vote, a rejection, an edit or an answer."""
    if is_excluded(run, wait.stage, person):
        part = "asked for" if person == run.requester else "started or steered"
        raise Refused(f"You {part} this, so someone else has to decide it.")
    if person in wait.assigners:
        raise Refused("You chose who reviews this, so someone else has to decide it.")
    if not listed:
        raise NotListed(next((n for n, stage in later_stages(wait) if person in run.named_in(stage)), None))


def later_stages(wait: Wait) -> list[tuple[int, Stage]]:
    """Each with its number, counted from 1."""
    return list(enumerate(wait.stages, 1))[wait.passed + 1 :]


def require_voter(run: Run, wait: Wait, person: str, listed: bool, pools: Sequence[Pool] = ()) -> None:
    if person in wait.voters:
        raise Refused("You have already approved this. It needs someone else.")
    if person in wait.counted:
        raise Refused("Your delegate has already approved this for you. It needs someone else.")
    require_decider(run, wait, person, listed)
    if wait.file and run.origin and wait.file_posted != wait.file.id:
        raise Refused(
            "Its file has not been posted yet, so your vote did not count. Read it when it comes, then decide."
        )
    if pools and is_needed_later(run, wait, [person], pools):
        raise Refused("A later stage cannot pass without you, and you count once. Leave this one to someone else.")


def may_stand_in(run: Run, wait: Wait, delegate: str, absent: str) -> bool:
    """For a reviewer who is away, and the person whom they have named."""
    both, ruled_out = {delegate, absent}, [run.requester, *run.involved, *wait.counted, *wait.assigners]
    return wait.stage.delegable and len(both) == 2 and both.isdisjoint(ruled_out)


def offers_standing(run: Run, wait: Wait) -> bool:
    """Whether the card offers a standing vote.

    It does not if the stage was escalated or reassigned, since the added reviewers would have no vote on the next call.
    Nor does it for a call that has a file to read, has been started before, or is over its budget.
    """
    usual = not (wait.escalated or wait.assigned or wait.file or run.calls[wait.call].attempts)
    return wait.kind == "approval" and wait.stage.standing is not None and wait.stage.budget is None and usual


def require_granter(run: Run, wait: Wait, person: str) -> None:
    own = any(vote.people == [person] and vote.standing is None and vote.stage == wait.passed for vote in wait.votes)
    if not (own and offers_standing(run, wait)):
        raise Refused("Only a reviewer who approves this in their own name can allow more like it.")


def is_covered(run: Run, wait: Wait, given: Standing, now: float) -> bool:
    """Whether a standing vote covers this wait.

    It covers only the first card of a later call, at the same stage of the same policy, and never a repeat of the same
    arguments.
    """
    call = run.calls[wait.call]
    first_card = wait.id >= given.first_wait and not (wait.revision or call.floor or run.approval_of(call))
    same_stage = (wait.stage.place, wait.stage.standing) == (given.stage.place, given.terms)
    alike = call.identity(given.terms.same) == given.alike and run.first_asked.get(call.identity()) == call.id
    return given.holds(now) and offers_standing(run, wait) and first_card and same_stage and alike


def require_stopper(run: Run, wait: Wait, person: str, listed: bool) -> None:
    """For ending the standing votes that were given on a card."""
    if not listed and person not in (run.requester, *wait.voters):
        raise Refused("Only the requester and the reviewers can stop this.")


def awaits(run: Run, wait: Wait, person: str) -> bool:
    """For someone among a wait's reviewers: whether it still waits for them."""
    return person not in (*wait.counted, *wait.assigners) and not is_excluded(run, wait.stage, person)


def has_quorum(wait: Wait) -> bool:
    return bool(wait.votes) and len(wait.stage_voters) >= wait.stage.quorum


def speaks_for(run: Run, person: str) -> bool:
    """Whether this is the requester, an owner, the token that made the run, or an operator."""
    stands_in = (is_owner(person) and bool(run.owners)) or (run.token is not None and person == service(run.token))
    return person == run.requester or stands_in or is_operator(person)


def _its_people(run: Run) -> str:
    return "the owners of this run" if run.owners else "the person who started this run"


def require_assigner(run: Run, by: str, wait: Wait) -> None:
    """For handing a wait to other people."""
    if is_operator(by):
        return
    if not is_admin(by):
        raise Refused("Only an operator or an admin can do that.")
    if had_a_part(run, person_behind(by)):
        raise Refused("You asked for, started or steered this run, so another admin has to choose its reviewers.")
    if person_behind(by) in wait.counted:
        raise Refused("You have a vote on this, so another admin has to choose its reviewers.")


def require_canceller(run: Run, person: str) -> None:
    if not is_admin(person):
        require_requester(run, person)


def require_requester(run: Run, person: str) -> None:
    """For Retry and new instructions."""
    if not speaks_for(run, person):
        raise Refused(f"Only {_its_people(run)} can do that.")


def require_pauser(run: Run, person: str, decides: bool) -> None:
    """`decides` says that the person may decide one of the run's open waits."""
    if not (speaks_for(run, person) or is_admin(person) or decides):
        raise Refused(f"Only {_its_people(run)}, and those who may decide something in it, can pause it.")


def require_resumer(run: Run, person: str) -> None:
    if not (speaks_for(run, person) or is_admin(person) or (run.paused and run.paused.opened_by == person)):
        raise Refused(f"Only {_its_people(run)}, and whoever paused it, can resume it.")


def require_requester_or_approver(run: Run, person: str) -> None:
    """For running clean-ups early."""
    if not (speaks_for(run, person) or is_admin(person) or person in run.approvers):
        raise Refused(f"Only {_its_people(run)}, and those who approved it, can do that.")


def require_reader(run: Run, wait: Wait, person: str, listed: bool) -> None:
    """For Show all, which has what did not fit on a card."""
    if person == run.requester and wait.kind == "review":
        # An answer under review is not the requester's to read yet.
        require_decider(run, wait, person, listed)
    elif not listed and person not in (run.requester, *wait.counted):
        raise Refused("Only the requester and the reviewers can read all of this.")


def require_assignees(run: Run, wait: Wait, people: Sequence[str], by: str) -> None:
    """For `by`, who hands a wait to other people."""
    needed = wait.stage.quorum - len(wait.stage_voters)
    able = {person for person in people if awaits(run, wait, person) and person != person_behind(by)}
    if all(map(is_id, people)) and len(able) < needed:
        others = "you or the requester" if is_admin(by) else "the requester"
        raise Refused(f"This needs {needed} more who are not {others} and have not voted already.")


def lists_to_fill(run: Run, wait: Wait, people: Sequence[str]) -> list[list[str]]:
    """A list of reviewers for each stage left: `people` for the open one, then all who may be asked at the others."""
    later = wait.stages[wait.passed + 1 :]
    named = (run.owners if stage.reviewers is None else stage.reviewers for stage in later)
    return [list(people), *([*entries, *stage.escalate_to] for entries, stage in zip(named, later, strict=True))]


def can_pass(run: Run, wait: Wait, pools: Sequence[Pool]) -> bool:
    """Whether enough different people are left for every stage that is still to come."""
    return _can_fill(_seats(run, wait, pools))


def is_needed_later(run: Run, wait: Wait, people: Collection[str], pools: Sequence[Pool]) -> bool:
    """Whether a vote that counted for these people would leave too few reviewers for the stages that remain."""
    seats = _seats(run, wait, pools)
    (pool, needed), *later = [(pool and pool - set(people), count) for pool, count in seats]
    return _can_fill(seats) and not _can_fill([(pool, needed - 1), *later])


def _seats(run: Run, wait: Wait, pools: Sequence[Pool]) -> list[_Seats]:
    seats: list[_Seats] = []
    for stage, pool in zip(wait.stages[wait.passed :], pools, strict=True):
        if stage.reviewers is None and not run.owners:
            pool = {run.requester.id, *(pool or ())} if run.requester else None
        pool = pool and {
            person for person in pool - {*wait.counted, *wait.assigners} if not is_excluded(run, stage, person)
        }
        seats.append((pool, stage.quorum - (0 if seats else len(wait.stage_voters))))
    return seats


def _can_fill(stages: Sequence[_Seats]) -> bool:
    """Whether every seat of every stage can go to a different person: a bipartite matching."""
    seats = [pool for pool, count in stages if pool is not None for _ in range(count)]
    seated: dict[str, int] = {}

    def fill(seat: int, tried: set[str]) -> bool:
        for person in seats[seat]:
            if person not in tried:
                tried.add(person)
                if person not in seated or fill(seated[person], tried):
                    seated[person] = seat
                    return True
        return False

    return all(fill(seat, set()) for seat in range(len(seats)))


def still_to_pass(approval: Wait, stages: Sequence[Stage]) -> tuple[list[Stage], list[str]]:
    """Compare a past approval with other stages, such as those of a newer policy.

    Gives the stages that have no equal in the approval, and the voters whose votes are free to count for those stages.
    A delegate's vote and a standing vote count only at the stage that allowed them.
    """
    unused = dict(enumerate(approval.stages))
    new: list[Stage] = []
    for stage in stages:
        alike = (index for index, passed in unused.items() if passed.bar == stage.bar)
        # A stage may have passed only by escalation, which its equal must then allow too.
        same = next((index for index in alike if set(unused[index].escalate_to) <= set(stage.escalate_to)), None)
        if same is None:
            new.append(stage)
        else:
            del unused[same]
    plain = (vote for vote in approval.votes if vote.on_behalf_of is None and vote.standing is None)
    return new, [vote.by.id for vote in plain if vote.stage in unused]


def would_pass(run: Run, stages: Sequence[Stage], voters: Sequence[Collection[str]]) -> bool:
    """Whether votes that were cast elsewhere pass these stages. `voters` has, for each, those among its reviewers."""
    return _can_fill(
        [
            ({person for person in listed if not is_excluded(run, stage, person)}, stage.quorum)
            for stage, listed in zip(stages, voters, strict=True)
        ]
    )
