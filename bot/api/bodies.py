"""What callers send and get. The OpenAPI description is made from these, docstrings included."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from ...agent.runtime.calls.permits import Verdict

BODY_BYTES = 1_000_000
KEY_CHARS = 255
REASON_CHARS = 1_000
WAIT_SECONDS = 3_600

Status = Literal["waiting", "allowed", "running", "ok", "rejected", "expired", "failed", "cancelled", "unknown"]
Code = Literal[
    "bad_request",
    "token_missing",
    "token_wrong",
    "token_expired",
    "token_revoked",
    "token_suspended",
    "account_closed",
    "not_allowed",
    "not_found",
    "unknown_tool",
    "unknown_call",
    "wrong_method",
    "key_reused",
    "not_claimable",
    "report_refused",
    "call_deleted",
    "too_large",
    "bad_arguments",
    "not_a_permit",
    "unknown_person",
    "too_many",
    "unavailable",
]
HTTP_STATUS: dict[Code, int] = {
    "bad_request": 400,
    "token_missing": 401,
    "token_wrong": 401,
    "token_expired": 401,
    "token_revoked": 401,
    "token_suspended": 401,
    "account_closed": 401,
    "not_allowed": 403,
    "not_found": 404,
    "unknown_tool": 404,
    "unknown_call": 404,
    "wrong_method": 405,
    "key_reused": 409,
    "not_claimable": 409,
    "report_refused": 409,
    "call_deleted": 410,
    "too_large": 413,
    "bad_arguments": 422,
    "not_a_permit": 422,
    "unknown_person": 422,
    "too_many": 429,
    "unavailable": 503,
}


class Tool(BaseModel):
    """A tool, workflow or permit that the token may ask for."""

    name: str
    description: str
    parameters: dict[str, Any] = Field(serialization_alias="schema", description="The JSON Schema of its arguments.")
    permit: bool = Field(description="The caller runs it, once it has claimed it.")


class Tools(BaseModel):
    tools: list[Tool]


class CallRequest(BaseModel, extra="forbid"):
    """Asks for one call."""

    tool: str = Field(max_length=200)
    arguments: dict[str, Any] = Field(default_factory=dict[str, Any])
    reason: str | None = Field(
        default=None, max_length=REASON_CHARS, description="Why you ask. Reviewers see it, marked as unchecked."
    )
    started_by: str | None = Field(
        default=None,
        max_length=KEY_CHARS,
        description="The Slack user id or e-mail address of one more person who may not approve it. It grants nothing.",
    )
    session: str | None = Field(
        default=None,
        min_length=1,
        max_length=KEY_CHARS,
        description="For a permit with no Idempotency-Key: the same request in the same session joins a permit that "
        "has neither been claimed nor ended.",
    )


class Claim(BaseModel, extra="forbid"):
    """Takes an allowed permit."""

    claimant: str = Field(
        min_length=1, max_length=KEY_CHARS, pattern=r"\S", description="Random text, new for each attempt to run it."
    )


class Report(Claim):
    """What came of a permit: a `result`, which may be null, or an `error`."""

    result: JsonValue = None
    error: str | None = None
    acted: bool = Field(
        default=True, strict=True, description="With `error`: false only if it is certain that nothing took effect."
    )

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.error is None and not ("result" in self.model_fields_set and self.acted):
            raise ValueError("give `result` if it ran to its end, and otherwise `error`")
        if self.error is not None and self.result is not None:
            raise ValueError("give `result` or `error`, and not both")
        return self


class Check(BaseModel):
    """What would become of a request for a permit."""

    verdict: Verdict = Field(description="Only after `free` may the caller go ahead without a permit.")
    reason: str | None = Field(description="Why it is `held` or `refused`.")


class Call(BaseModel):
    """A call. Its secrets are masked, except among the arguments in the answer to a claim."""

    id: str
    status: Status = Field(
        description="`waiting`, `allowed` and `running` will change, and the rest are final. Only `ok` is success. "
        "After `rejected`, `expired`, `failed` and `cancelled`, no tool took effect. After `unknown`, one did or may "
        "have. A permit is `allowed` while it can be claimed, and `running` once it has been."
    )
    result: JsonValue = Field(description="What the tool or workflow returned, once the call has ended.")
    arguments: dict[str, JsonValue] = Field(description="The arguments that ran, with any edit by a reviewer.")
    approvers: list[str] = Field(description="The Slack user ids of those whose votes let it pass.")
    reason: str | None = Field(
        description="Why it did not end well: a reviewer's words, or the error. While it is on hold, what holds it."
    )
    permit: bool = Field(description="Its caller runs it, and Signoff does not.")
    edited: bool = Field(description="A reviewer has changed its arguments.")

    @property
    def final(self) -> bool:
        return self.status not in ("waiting", "allowed", "running")


class Fired(BaseModel):
    """What a webhook's body has led to."""

    run: str = Field(description="The run that it started, or the one that already had its key or Idempotency-Key.")


class AuditPage(BaseModel):
    """A part of the audit trail."""

    records: list[dict[str, Any]] = Field(
        description="Oldest first, each with its `cursor` and `event`, and its time in seconds as `at`. One that "
        "cannot be read has only its `cursor`, and the `event` `damaged`. There are none at the end of the trail."
    )
    cursor: str = Field(description="Where the next page begins.")


class Problem(BaseModel):
    """Why a request was refused. It has started nothing, unless `error` is `unavailable`."""

    error: Code
    message: str


class Conflict(Problem):
    """Why a claim or a report was not taken, with the call as it now is."""

    call: Call


class Refusal(Exception):
    def __init__(self, code: Code, message: str, retry_after: float | None = None, *, call: Call | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.problem = (
            Conflict(error=code, message=message, call=call) if call else Problem(error=code, message=message)
        )
