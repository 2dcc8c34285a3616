"""What asking a bot can end in, other than an answer."""


class RemoteError(Exception):
    """One step was refused, or got no answer. The message is a sentence that names the cause.

    Args:
        code: The `error` of the bot's refusal, such as `unknown_tool`. Where the bot said nothing, it is `no_answer`,
            `not_signoff` (something else answered) or `not_sent` (the address, token or request is unusable).
        message: The sentence.
        may_have_arrived: The bot may have acted on this request, or on an earlier try of it.
    """

    def __init__(self, code: str, message: str, may_have_arrived: bool = False) -> None:
        super().__init__(code, message, may_have_arrived)
        self.code, self.message, self.may_have_arrived = code, message, may_have_arrived

    def __str__(self) -> str:
        return self.message

    @property
    def found_no_call(self) -> bool:
        """No call with these arguments exists under the request's key."""
        codes = ("unknown_tool", "not_allowed", "bad_arguments", "unknown_person", "key_reused", "not_sent")
        return self.code in codes and not self.may_have_arrived


class NotAllowed(Exception):
    """Nothing ran under this permit.

    Args:
        status: The call's status, such as `rejected`, or `waiting` when the time was up or a claim was held. Where
            the bot gave no call, it is the `code` of the `RemoteError`.
        reason: A reviewer's words, or the cause.
    """

    def __init__(self, status: str, reason: str | None = None) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason

    def __str__(self) -> str:
        return f"It was not run ({self.status})." + (f" {self.reason}" if self.reason else "")


class OutcomeUnknown(Exception):
    """An earlier attempt took effect, or may have, and there is no result to give. This attempt ran nothing."""
