"""The open waits that cannot pass without someone who is leaving. They count as gone, whatever Slack says of them."""

from ....agent.core import voting
from ....agent.core.errors import Transient
from ....agent.core.events import DECIDED
from ....agent.core.people import Directory, members_by_id
from ....agent.core.state import Run, Wait
from ....agent.core.views import MaskedRun
from ...setup.terminal import counted, say


class Stranded:
    """Without a `directory`, or once it has failed, only lists of user ids are checked."""

    def __init__(self, leaver: str, directory: Directory | None) -> None:
        self._leaver, self._directory = leaver, directory
        # Everyone whom each list of reviewers stands for.
        self._pools: dict[tuple[str, ...], voting.Pool] = {}
        # When each opened, and a line about it.
        self._lacking: list[tuple[float, str]] = []
        self._unchecked = 0
        self.failure: Transient | None = None

    @property
    def names_them(self) -> bool:
        return any(self._leaver in people for people in self._pools)

    async def check(self, run: Run) -> None:
        for wait in (wait for wait in run.open_waits if wait.kind in DECIDED and wait.stages):
            lists = _lists_of(run, wait)
            pools = [await self._pool(tuple(people)) for people in lists]
            # The leaver's votes at the open stage are dropped. Listing them as an assigner then bars them from every
            # stage, even one that asks the requester.
            votes = [vote for vote in wait.votes if vote.by != self._leaver or vote.stage != wait.passed]
            without = wait.model_copy(update={"votes": votes, "assigners": [*wait.assigners, self._leaver]})
            if voting.can_pass(run, without, pools):
                self._unchecked += None in pools
                continue
            call, asks = MaskedRun(run).call(wait.call), ", then ".join(", ".join(p) or "the requester" for p in lists)
            about = f"{call.tool if call else run.agent} for {run.requester.name}"
            self._lacking.append((wait.opened, f"{run.wait_id(wait.id)}  {about}, asks {asks}"))

    async def _pool(self, people: tuple[str, ...]) -> voting.Pool:
        if people not in self._pools:
            self._pools[people] = members_by_id(people)
            try:
                if self._directory and not self.failure:
                    self._pools[people] = await self._directory.expand(people)
            except Transient as error:
                self.failure = error
        return self._pools[people]

    def report(self) -> None:
        if count := len(self._lacking):
            say(f"Too few reviewers are left for {counted(count, 'wait')}. `signoff reassign WAIT PEOPLE` mends one.")
        for _, line in sorted(self._lacking):
            say(f"  {line}")
        if self._unchecked:
            say(f"Not checked without Slack: {counted(self._unchecked, 'wait')} for groups or addresses.")
        elif not count:
            say("Every open wait has enough reviewers without them.")


def _lists_of(run: Run, wait: Wait) -> list[list[str]]:
    """Who can be asked at the open stage, with those that it is still to be escalated to, and at each later one."""
    coming = wait.stage.escalate_to if wait.stage.escalate_after and not wait.assigned else []
    return voting.lists_to_fill(run, wait, list(dict.fromkeys([*run.reviewers(wait), *coming])))
