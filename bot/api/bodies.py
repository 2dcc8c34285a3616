"""What callers send and get. The OpenAPI description is made from these, docstrings included."""

from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue

BODY_BYTES = 1_000_000
KEY_CHARS = 255
REASON_CHARS = 1_000
WAIT_SECONDS = 3_600

Status = Literal["waiting", "running", "ok", "rejected", "expired", "failed", "cancelled", "unknown"]
Code = Literal[
    "bad_request",
    "token_missing",
    "token_wrong",
    "token_expired",
    "token_revoked",
    "account_closed",
    "not_allowed",
    "not_found",
    "unknown_tool",
    "unknown_call",
    "wrong_method",
    "key_reused",
    "call_deleted",
    "too_large",
    "bad_arguments",
    "too_many",
    "unavailable",
]
HTTP_STATUS: dict[Code, int] = {
    "bad_request": 400,
    "token_missing": 401,
    "token_wrong": 401,
    "token_expired": 401,
    "token_revoked": 401,
    "account_closed": 401,
    "not_allowed": 403,
    "not_found": 404,
    "unknown_tool": 404,
    "unknown_call": 404,
    "wrong_method": 405,
    "key_reused": 409,
    "call_deleted": 410,
    "too_large": 413,
    "bad_arguments": 422,
    "too_many": 429,
    "unavailable": 503,
}


class Tool(BaseModel):
    """A tool or workflow that the token may call."""

    name: str
    description: str
    parameters: dict[str, Any] = Field(serialization_alias="schema", description="The JSON Schema of its arguments.")


class Tools(BaseModel):
    tools: list[Tool]


class CallRequest(BaseModel, extra="forbid"):
    """Asks for one call."""

    tool: str = Field(max_length=200)
    arguments: dict[str, Any] = Field(default_factory=dict[str, Any])
    reason: str | None = Field(
        default=None, max_length=REASON_CHARS, description="Why you ask. Reviewers see it, marked as unchecked."
    )


class Call(BaseModel):
    """A call, with its secrets masked."""

    id: str
    status: Status = Field(
        description="`waiting` and `running` will change, and the rest are final. Only `ok` is success. After "
        "`rejected`, `expired`, `failed` and `cancelled`, no tool took effect. After `unknown`, one did or may have."
    )
    result: JsonValue = Field(description="What the tool or workflow returned, once the call has ended.")
    arguments: dict[str, JsonValue] = Field(description="The arguments that ran, with any edit by a reviewer.")
    approvers: list[str] = Field(description="The Slack user ids of those whose votes let it pass.")
    reason: str | None = Field(
        description="Why it did not end well: a reviewer's words, or the error. While it is on hold, what holds it."
    )

    @property
    def final(self) -> bool:
        return self.status not in ("waiting", "running")


class Problem(BaseModel):
    """Why a request was refused. It has started nothing, unless `error` is `unavailable`."""

    error: Code
    message: str


class Refusal(Exception):
    def __init__(self, code: Code, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.problem, self.retry_after = Problem(error=code, message=message), retry_after
