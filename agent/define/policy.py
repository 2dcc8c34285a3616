"""A policy as a developer writes it: `Approval`, with its `Budget`, `Standing` and `Window`."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any, Literal, cast
from uuid import UUID

from pydantic import SecretStr

from ..core.errors import DefinitionError
from ..core.events import Stage, StandingTerms, WindowTerms
from ..core.oversight import windows
from ..core.oversight.cron import Cron
from ..core.people import is_group, tidy
from ..core.values import as_text, digest, plain
from . import fingerprints
from .callbacks import Callback

NAME_CHARS = 64


class _Default(Enum):
    REQUESTER = "the requester"


def seconds(duration: object, what: str, *, least: float = 0.001) -> float:
    if not isinstance(duration, timedelta) or duration.total_seconds() < least:
        raise DefinitionError(f"{what} must be a positive timedelta, not {duration!r}")
    return duration.total_seconds()


def quantity(value: object) -> Decimal | None:
    """None unless it is a finite number, 0 or more."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    exact = Decimal(str(value))
    return exact if exact.is_finite() and exact >= 0 else None


def _name(name: object, what: str) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= NAME_CHARS:
        raise DefinitionError(f"{what} must be text of 1 to {NAME_CHARS} characters, not {name!r}")
    return " ".join(name.split())


class Budget:
    """How much may run without a stage's approval, or how much an agent may spend, within a sliding window.

    As a stage's `budget`, a call gets a card if its amount is negative or no number, if `per` gives another type, or if
    either raises. The amount is given back only after a `ToolError` with no attempt unaccounted for, and never for a
    workflow that has started a step. A call that is over the budget and also matches another stage passes both, and so
    needs two people.

    As an agent's `spend`, a `per` that fails holds the run. So does an `of` that fails on a trial turn, which only
    `Agent` makes. If `of` fails on a paid turn, that turn takes the whole limit, and the log says why.

    Args:
        name: Tools that name one budget share it, and so do agents. A tool's and an agent's of one name are separate.
        limit: The most that may be used within `window`.
        of: A callback that gives a call's amount, which is 1 without it. For `spend` it may take `model`,
            `input_tokens`, `output_tokens` and `ctx`, and the default is the sum of the tokens.
        per: A callback that gives whose budget it is: text, a whole number, a UUID, an enum, a date, or a tuple of
            those. A constant makes one budget for everyone. By default each requester has their own.
        window: How long a charge counts. A deploy can lengthen it, and charges are kept for 31 days for that.
    """

    def __init__(
        self,
        name: str,
        limit: float | Decimal,
        *,
        of: Callable[..., Any] | None = None,
        per: Callable[..., Any] | None = None,
        window: timedelta = timedelta(days=1),
    ) -> None:
        self.name = _name(name, "A budget's name")
        what = f"the budget {self.name!r}"
        if (exact := quantity(limit)) is None:
            raise DefinitionError(f"The limit of {what} must be a number, 0 or more, not {limit!r}")
        self.limit, self.window = exact, seconds(window, f"The `window` of {what}")
        self.of = None if of is None else Callback(of, f"`of` of {what}")
        self.per = None if per is None else Callback(per, f"`per` of {what}")


class Standing:
    """Lets a reviewer's vote also cover later calls of the same tool in the same run.

    It is for tools and workflows, not for `review=` or `ctx.approve`. A caller with a token makes no later call in its
    run, so its cards do not offer it.

    Args:
        same: The parameters that must equal the approved call's. With `[]`, any arguments are covered.
        within: How long the vote stands.
        times: How many more calls it covers.
    """

    def __init__(self, same: Sequence[str], *, within: timedelta = timedelta(hours=1), times: int = 20) -> None:
        given = cast(object, [same] if isinstance(same, str) else same)
        if not isinstance(given, Collection) or not all(isinstance(n, str) for n in cast(Collection[object], given)):
            raise DefinitionError(f"Standing: `same` must be a list of parameter names, not {same!r}")
        if type(times) is not int or times < 1:
            raise DefinitionError(f"Standing: `times` must be a whole number, 1 or more, not {times!r}")
        self.same = sorted(set(cast(Collection[str], given)))
        self.within, self.times = seconds(within, "Standing: `within`"), times


class Window:
    """The times at which the calls that a stage matches may start. They can be approved beforehand.

    Args:
        cron: When it opens, as in a crontab: `"0 9 * * mon-thu"`.
        duration: How long it stays open each time.
        timezone: The zone that `cron` is read in, such as `"Europe/Berlin"`.
    """

    def __init__(self, cron: str, duration: timedelta, *, timezone: str) -> None:
        opens, span = Cron.checked(cron, timezone, "Window"), seconds(duration, "Window: `duration`", least=1)
        if span > timedelta(days=366).total_seconds():
            raise DefinitionError(f"Window: `duration` may be up to 366 days, not {duration!r}")
        self.terms = WindowTerms(cron=opens.text, seconds=span, timezone=opens.timezone)


class Approval:
    """One stage of a policy: who must agree before a call runs, and when. A list of these is passed in order.

    A callback may be sync or async, and takes, by name, any of the tool's parameters and `ctx`. It may be called more
    than once, so it should have no effects. Times count from the start of the stage, and again from each edit.

    Args:
        reviewers: Who may vote: user ids, @groups and e-mail addresses, or a callback that gives them. The callback is
            asked again at each click, and someone whom it names only later finds the card in their Home tab after the
            next reminder. By default the requester confirms.
        when: A callback. The stage applies unless it returns False, so also if it raises or returns None.
        quorum: How many different people must approve.
        allow_self: Whether the requester counts, if they are among the reviewers.
        editable: True, or the parameters that a reviewer may change.
        channel: The name or id of the channel for the card. By default it goes to SIGNOFF_APPROVALS_CHANNEL, the run's
            thread or the reviewers' DMs.
        remind_every: How often those who can still vote get a DM. None turns reminders off.
        escalate_after: When `escalate_to` join the reviewers.
        escalate_to: More reviewers, who join after `escalate_after`, or at once if there are too few.
        expire_after: After this the call is not run. Expiry never approves.
        valid_for: A call that has not started this long after its last vote is asked again. None is for ever.
        on_reject: With "continue", the model is told and goes on. "stop" ends the run at a rejection or an expiry.
        name: Names the stage on cards, in the audit trail and in reports.
        budget: How much may run without this stage. Not for `review=`.
        standing: Lets a reviewer allow more calls like the one that they approve. Not together with `budget`.
        delegable: Whether the delegate of a reviewer who is away may decide. Taking it out also affects open cards.
        window: The times at which the calls that `when` matches may start.
    """

    def __init__(
        self,
        *,
        reviewers: Sequence[str] | Callable[..., Any] | _Default = _Default.REQUESTER,
        when: Callable[..., Any] | None = None,
        quorum: int = 1,
        allow_self: bool = False,
        editable: bool | Sequence[str] = False,
        channel: str | None = None,
        remind_every: timedelta | None = timedelta(hours=4),
        escalate_after: timedelta | None = None,
        escalate_to: Sequence[str] | None = None,
        expire_after: timedelta | None = None,
        valid_for: timedelta | None = timedelta(hours=24),
        on_reject: Literal["continue", "stop"] = "continue",
        name: str | None = None,
        budget: Budget | None = None,
        standing: Standing | None = None,
        delegable: bool = False,
        window: Window | None = None,
    ) -> None:
        self.budget, self.standing, self.window = budget, standing, window
        # This stage is skipped for a call to which any of these stages applies.
        self.unless: Sequence[Approval] = ()
        self.when = None if when is None else Callback(when, "`when`")
        self.finder = Callback(reviewers, "`reviewers`") if callable(reviewers) else None
        # A deploy that changes the function changes this id. Open waits then keep the reviewers that they stored.
        self.finder_id = self.finder and f"{self.finder.name}@{fingerprints.of_callback(self.finder.function)}"
        for option, given, kinds, shape in (
            ("budget", budget, (Budget, type(None)), "a Budget"),
            ("standing", standing, (Standing, type(None)), "a Standing"),
            ("window", window, (Window, type(None)), "a Window"),
            ("delegable", delegable, bool, "True or False"),
            ("allow_self", allow_self, bool, "True or False"),
            ("editable", editable, (bool, Collection), "True, False or parameter names"),
            ("channel", channel, (str, type(None)), "a channel's name or id"),
        ):
            if not isinstance(cast(object, given), kinds):
                raise DefinitionError(f"`{option}` must be {shape}, not {given!r}")
        if budget and standing:
            raise DefinitionError(
                f"The stage of the budget {budget.name!r} cannot have `standing`: it asks only for calls that are "
                "over the budget, and a standing vote never covers those"
            )
        self.editable = [editable] if isinstance(editable, str) else editable
        named = None if reviewers is _Default.REQUESTER else [] if self.finder else tidy(reviewers, "`reviewers`")
        if named == [] and not self.finder:
            raise DefinitionError("`reviewers` is empty. Name someone, or leave it out to ask the requester")
        if on_reject not in ("continue", "stop"):
            raise DefinitionError(f'`on_reject` must be "continue" or "stop", not {on_reject!r}')
        if type(quorum) is not int or quorum < 1:
            raise DefinitionError(f"`quorum` must be a whole number, 1 or more, not {quorum!r}")
        listed = 1 if named is None else len(named)
        if quorum > listed and not self.finder and not any(map(is_group, named or ())):
            raise DefinitionError(f"`quorum` is {quorum}, above the {listed} listed in `reviewers`")
        if escalate_after is not None and not escalate_to:
            raise DefinitionError("`escalate_after` needs `escalate_to`")
        times = {"remind_every": remind_every, "escalate_after": escalate_after, "expire_after": expire_after}
        times["valid_for"] = valid_for
        self._stage = Stage.model_validate(
            {
                "reviewers": named,
                "callback": self.finder_id,
                "quorum": quorum,
                "allow_self": allow_self,
                "channel": (channel or "").strip() or None,
                "escalate_to": tidy(escalate_to or (), "`escalate_to`"),
                "stop": on_reject == "stop",
                "name": "" if name is None else _name(name, "A policy's `name`"),
                "delegable": delegable,
                "window": window and window.terms,
                **{option: None if t is None else seconds(t, f"`{option}`") for option, t in times.items()},
            }
        )

    @property
    def _callbacks(self) -> list[Callback]:
        of, per = (self.budget.of, self.budget.per) if self.budget else (None, None)
        return [callback for callback in (self.when, self.finder, of, per) if callback]

    @cached_property
    def fingerprint(self) -> str:
        """Changes when a deploy changes anything about this stage."""
        budget = self.budget and (self.budget.name, str(self.budget.limit), self.budget.window)
        code = [fingerprints.of_callback(callback.function) for callback in self._callbacks]
        # `valid_for` and `window` are left out while they have their defaults. Standing votes of format 2 hold a
        # fingerprint that was made without them, and must still match.
        unset = {term for term in ("valid_for", "window") if getattr(self._stage, term) == getattr(Stage(), term)}
        stage = self._stage.model_dump(exclude=unset)
        return digest([stage, budget, self.standing and vars(self.standing), code])

    def as_fallback_for(self, others: Sequence["Approval"]) -> "Approval":
        """A copy of this stage that applies only to calls to which none of `others` applies."""
        fallback = copy.copy(self)
        fallback.unless = others
        return fallback

    def verify(self, owner: str, names: Collection[str]) -> None:
        for callback in self._callbacks:
            callback.verify(owner, names)
        for name in self.standing.same if self.standing else ():
            if name not in names:
                choices = ", ".join(names) or "it has none"
                raise DefinitionError(f"{owner}: `same` of its Standing has {name!r}, which is no parameter: {choices}")

    def stage(self, position: int, names: Mapping[str, str]) -> Stage:
        """This policy as data, for a call with these parameters. A callback's reviewers are not yet in it."""
        chosen = names if self.editable is True else self.editable or ()
        editable = [names[name] for name in chosen if name in names]
        stage = self._stage.model_copy(update={"position": position, "editable": editable})
        if standing := self.standing:
            same = [names.get(name, name) for name in standing.same]
            stage.standing = StandingTerms(same=same, within=standing.within, times=standing.times)
        return stage


Policy = Approval | Sequence[Approval] | bool | None


def approvals(policy: Policy, owner: str, names: Collection[str]) -> list[Approval]:
    """A policy in any of its spellings as a list of stages, checked against the names on offer."""
    if policy is None or isinstance(policy, bool):
        return [Approval()] if policy else []
    found = cast(list[object], list(policy) if isinstance(policy, list | tuple) else [policy])
    if not found or not all(isinstance(entry, Approval) for entry in found):
        raise DefinitionError(f"{owner}: a policy is True, an Approval or a list of them, not {policy!r}")
    stages = cast(list[Approval], found)
    for approval in stages:
        approval.verify(owner, names)
    if len(windows.of(approval.stage(0, {}) for approval in stages)) > 1:
        raise DefinitionError(f"{owner}: its stages have different windows, and a policy may have only one")
    budgets = [approval.budget.name for approval in stages if approval.budget]
    if twice := next((name for name in budgets if budgets.count(name) > 1), None):
        raise DefinitionError(f"{owner}: two stages have the budget {twice!r}. Give each a name of its own")
    return stages


def budget_owner(per: object) -> str | None:
    """What a budget's `per` gave, as text. None for a type, such as a float, that names no owner reliably."""

    def is_name(part: object) -> bool:
        return isinstance(part, str | SecretStr | int | UUID | Enum | date) and not isinstance(part, bool | datetime)

    parts = cast(tuple[object, ...], per) if isinstance(per, tuple) else (per,)
    return as_text(plain(cast(object, per))) if all(map(is_name, parts)) else None


def readings(arguments: Mapping[str, Any], not_sent: Collection[str]) -> list[Mapping[str, Any]]:
    """The `arguments` as a tool might take them. A stage applies unless its `when` is false for each reading.

    `not_sent` names the parameters that hold a default which the tool is not sent, and so may or may not use.
    """
    return [arguments, {**arguments, **dict.fromkeys(not_sent)}] if not_sent else [arguments]


def fingerprint(policy: Sequence[Approval]) -> str:
    return digest([approval.fingerprint for approval in policy])


def verify_shared(policies: Iterable[tuple[str, Sequence[Approval]]]) -> None:
    """Budgets of one name are one budget, so all who name it must agree on its size. Takes owners with policies."""
    first: dict[str, tuple[str, Budget]] = {}
    for owner, policy in policies:
        for budget in (approval.budget for approval in policy if approval.budget):
            other, earlier = first.setdefault(budget.name, (owner, budget))
            if (earlier.limit, earlier.window) != (budget.limit, budget.window):
                raise DefinitionError(
                    f"{other} and {owner} give the budget {budget.name!r} different limits or windows"
                )


def forbid_option(policy: Sequence[Approval], owner: str, option: Literal["budget", "standing", "window"]) -> None:
    if any(getattr(approval, option) for approval in policy):
        raise DefinitionError(f"{owner} cannot have `{option}`, which is for calls of tools and workflows")
