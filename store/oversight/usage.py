"""What models have used, summed by the hour. It is kept apart from the runs, and so outlives them."""

from pydantic_core import to_json

from ...agent.core import events as ev
from ...agent.core.state import Run
from ..redis.connection import Command, Connection


def commands(connection: Connection, run: Run, use: ev.Use, at: float) -> list[Command]:
    """What the write that stores a turn adds to the sums."""
    key, whose = connection.key("usage", str(int(at // 3600))), to_json([use.agent, run.requester.id, use.model])
    counts = {b"i": use.input_tokens, b"o": use.output_tokens}
    return [["HINCRBY", key, kind + whose, count] for kind, count in counts.items()]
