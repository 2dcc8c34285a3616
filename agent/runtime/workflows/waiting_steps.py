"""The steps of a workflow that only wait: `ctx.approve` and `ctx.sleep`. `ctx.ask` is in define/questions.py."""

from typing import Any, cast

from pydantic import BaseModel

from ...core import events as ev
from ...define.callbacks import Callback
from ...define.files import File, is_file
from ...define.parameters import Checked, Given, values_of
from ...define.policy import Policy, approvals, forbid_option
from ...define.tools import Callee


class Checkpoint(Callee):
    """A workflow's `ctx.approve`."""

    kind = "approve"

    def __init__(self, text: str, policy: Policy, details: object, known: dict[str, Any], file: File | None) -> None:
        super().__init__("approve", text, Given(Checked({}, ev.Values())))
        fields: dict[str, Any] = {} if details is None else {"details": details}
        if isinstance(details, dict | BaseModel):
            fields = dict(cast(Any, details))
        self.values = values_of(fields)
        self.parameters = Given(Checked(known | fields, self.values))
        self.policy = approvals(policy, "ctx.approve", known | fields)
        forbid_option(self.policy, "ctx.approve", "standing")
        if file is not None:
            if not is_file(cast(object, file)):
                raise TypeError("The `file` of ctx.approve is a path, or a name and its bytes or text")
            self.preview = Callback(lambda: (None, file), "`file`")


class Sleep(Callee):
    kind = "sleep"

    def __init__(self, seconds: float) -> None:
        super().__init__("sleep", "", Given(Checked({}, ev.Values(arguments={"seconds": seconds}))))
