"""The one error that stops a command."""


class SetupError(Exception):
    """Something that the operator has to mend. The message is one line, and names the cause."""
