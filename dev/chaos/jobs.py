"""What each run is to do, and what its reviewers will make of it. All of it follows from the seed."""

import random
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from signoff.sandbox import Call, Hang, Raw, Turn

FINANCE = [f"UFINANCE{n}" for n in range(24)]
SECURITY = [f"USECURITY{n}" for n in range(8)]
BYSTANDERS = [f"UBYSTANDER{n}" for n in range(8)]
# Each offboarding has a new person, whose id begins so.
LEAVER = "ULEAVER"
# The triggers' channel and owner, the sender of their messages, and the time between two of the schedule's runs.
ALERTS, OWNER, ALERTER = "CALERTS", "UOWNER", "UALERTER"
SCHEDULE_SECONDS = 2

# race: two people approve at once. contest: one approves as another rejects. leave: nobody completes the vote.
Verdict = Literal["approve", "race", "contest", "reject", "leave"]
_VERDICTS: dict[Verdict, int] = {"approve": 65, "race": 17, "contest": 7, "reject": 8, "leave": 3}

# For each agent, its turns. A turn lists its calls: a sub-agent's name, or a tool's with a letter for the item.
SHAPES: dict[str, dict[str, list[str]]] = {
    "single": {"support": ["note:a", "pay:b"]},
    "parallel": {"support": ["pay:a pay:b provision:c note:d"]},
    "nested": {"support": ["billing pay:a"], "billing": ["treasury pay:b"], "treasury": ["pay:c", "pay:d"]},
    "quorum": {"support": ["wire:a"]},
    "idempotent": {"support": ["provision:a"]},
    "workflow": {"support": ["onboard:a"]},
    "batch": {"support": ["pay:a pay:b pay:c pay:d"]},
    "budget": {"support": ["tip:a tip:b"]},
    "standing": {"support": ["restart:a", "restart:b", "restart:c", "restart:d", "restart:e"]},
    "clean-up": {"support": ["lend:a"]},
    # A caller with a token asks for this call itself.
    "outside": {"support": ["pay:a"]},
    # Several callers race to claim this permit, and to run it themselves.
    "permit": {"support": ["ship:a"]},
    # A trigger starts these.
    "webhook": {"support": ["pay:a"]},
    "message": {"support": ["pay:a"]},
}
TRIGGERED = ("webhook", "message")
OLD_SHAPES = list(SHAPES)[:6]
# So many jobs in a row share a budget of about three calls.
BUDGET, JOBS_TO_A_BUDGET = 15_000, 44
STANDING_TIMES = 2


def pool_of(item: str) -> int:
    return int(item[1:-1]) // JOBS_TO_A_BUDGET


@dataclass(frozen=True)
class Item:
    """One call. Its name is among its arguments, so that it shows on its cards and in the ledger."""

    name: str
    tool: str
    amount: int
    requester: str
    verdict: Verdict
    # The gated items listed before it in its turn.
    after: tuple["Item", ...]

    @property
    def stages(self) -> list[tuple[list[str], int]]:
        """Who may approve it, and how many of them must. Stated here a second time, apart from the policies."""
        finance = [person for person in FINANCE if person != self.requester]
        return {"note": [], "wire": [(finance, 2), (SECURITY, 1)]}.get(self.tool, [(finance, 1)])


class Job:
    def __init__(self, seed: int, number: int, shape: str, leaver: str | None = None) -> None:
        chance = random.Random(f"{seed}/{number}")
        self.request, self.number, self.shape = f"job {number}", number, shape
        # Requesters are reviewers too, so that their own clicks test the rule against self-approval.
        self.requester, self.is_leavers = leaver or chance.choice(FINANCE), leaver is not None
        self.via = chance.choice(["command", "mention", "dm" if self.shape == "quorum" else "mention"])
        self.via = "token" if shape in ("outside", "permit") else "mention" if leaver else self.via
        self.repeated = chance.random() < 0.2
        if shape in TRIGGERED:
            self.via, self.requester, self.repeated = shape, OWNER, chance.random() < 0.5
        self.items: dict[str, Item] = {}
        self._turns = {
            agent: [self._plan(turn, chance) for turn in turns] for agent, turns in SHAPES[self.shape].items()
        }

    def _plan(self, turn: str, chance: random.Random) -> list[Call]:
        calls: list[Call] = []
        earlier: list[Item] = []
        for tool, _, letter in (word.partition(":") for word in turn.split()):
            if not letter:
                calls.append(Call(tool, request=self.request))
                continue
            verdict = chance.choices(list(_VERDICTS), list(_VERDICTS.values()))[0]
            verdict = "approve" if self.is_leavers and tool == "lend" else verdict
            # A run that stayed open would fill its trigger for good.
            verdict = "reject" if verdict == "leave" and self.shape in TRIGGERED else verdict
            after = tuple(earlier) if tool in ("note", "tip") else ()
            amount, first = chance.randrange(1, 10_000), next(iter(self.items.values()), None)
            # One click decides a batch. A standing vote goes by the amount, which one call has different.
            verdict = first.verdict if first and self.shape == "batch" else verdict
            amount = first.amount + (letter == "c") if first and self.shape == "standing" else amount
            item = Item(f"j{self.number}{letter}", tool, amount, self.requester, verdict, after)
            self.items[item.name] = item
            earlier.append(item)
            calls.append(Call(tool, item=item.name, amount=item.amount))
        return calls

    def reply(self, agent: str, results: int) -> list[Call] | str:
        for calls in self._turns[agent]:
            if results <= 0:
                return calls
            results -= len(calls)
        return f"{agent} has finished {self.request}."


class Jobs:
    """The jobs so far, and the model that plays them."""

    def __init__(self, seed: int, shapes: Sequence[str]) -> None:
        self.seed, self.shapes = seed, shapes
        self.all: list[Job] = []
        # What the model answers to its next requests instead.
        self.mishaps: deque[Raw | Hang] = deque()

    def add(self, shape: str | None = None, leaver: str | None = None) -> Job:
        shape = shape or self.shapes[len(self.all) % len(self.shapes)]
        self.all.append(Job(self.seed, len(self.all), shape, leaver))
        return self.all[-1]

    def job_in(self, text: str) -> Job | None:
        found = re.search(r"\bjob (\d+)", text)
        return self.all[int(found[1])] if found else None

    def items_in(self, text: str) -> list[Item]:
        """In order, and each once."""
        found = {found[0]: int(found[1]) for found in re.finditer(r"\bj(\d+)[a-z]\b", text)}
        return [self.all[number].items[name] for name, number in found.items()]

    def job_of(self, item: Item) -> Job:
        return self.all[int(item.name[1:-1])]

    def script(self, turn: Turn) -> list[Call] | str | Raw | Hang:
        if self.mishaps:
            return self.mishaps.popleft()
        # The last message may be Signoff's, about a clean-up. What a trigger was sent is in the context.
        job = self.job_in(" ".join([*(said.text for said in turn.messages), *turn.context]))
        assert job is not None, turn.request
        agent = "support" if "billing" in turn.tools else "billing" if "treasury" in turn.tools else "treasury"
        return job.reply(agent, sum(hasattr(entry, "output") for entry in turn.timeline))
