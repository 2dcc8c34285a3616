"""`@permit`: a call that Signoff allows, and that its caller runs."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NoReturn, overload

from ..core import limits
from ..core.errors import DefinitionError
from .policy import Policy, seconds
from .tools import Function, P, R, check_options

TIMEOUT = timedelta(seconds=limits.REPORT_SECONDS)


class Permit(Function[P, R]):
    """What `@permit` makes of a function. Only its name, parameters and docstring are used."""

    is_permit = True

    def __init__(self, function: Callable[P, R], *, timeout: timedelta = TIMEOUT, **options: Any) -> None:
        super().__init__(function, **options)
        self.timeout = seconds(timeout, f"{self.name}: `timeout`")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> NoReturn:
        raise DefinitionError(f"{self.name} is a permit, whose body never runs. Ask for it with `signoff.remote`")

    async def execute(self, arguments: dict[str, Any], ctx: object) -> NoReturn:
        raise TypeError(f"{self.name} is a permit, which only its caller runs")


@overload
def permit(function: Callable[P, R], /) -> Permit[P, R]: ...
@overload
def permit(
    *,
    name: str | None = None,
    approval: Policy = None,
    enabled: Callable[..., Any] | None = None,
    preview: Callable[..., Any] | None = None,
    title: Callable[..., Any] | None = None,
    check: Callable[..., Any] | None = None,
    note: Callable[..., Any] | None = None,
    timeout: timedelta = TIMEOUT,
) -> Callable[[Callable[P, R]], Permit[P, R]]: ...
def permit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Declare work that an outside caller runs once Signoff allows it. List it in `exposed`. Its body never runs.

    Args:
        function: Gives the name, the parameters and the description.
        name: In place of the function's name: up to 64 letters, digits, _ and -.
        approval: True, for the requester to confirm, or an `Approval`, or a list of them.
        enabled: A callback. While it is false or raises, the permit is refused.
        preview: A callback that gives text, or text and a file, as part of what is approved. It is asked again just
            before the start, and if it differs the votes are void.
        title: A callback that gives one line to head the card.
        check: A callback that raises `ToolError` to refuse. It is asked before the policy, on an edit, and at the
            claim.
        note: A callback that gives text for the card which is not part of what is approved.
        timeout: How long the caller has to report after its claim, before the outcome counts as unknown.
        **options: Those above. Callbacks are as for `@tool`.
    """
    check_options("permit", options, "name", "approval", "enabled", "preview", "title", "check", "note", "timeout")

    def decorate(function: Callable[P, R]) -> Permit[P, R]:
        made = Permit(function, **options)
        made.verify()
        return made

    return decorate if function is None else decorate(function)
