"""The commands that learn from past runs."""

from typing import Any

import click

from .options import PATH, in_demo, json_object, run, since, without_asking

commands = click.Group()


@commands.command()
@click.argument("file", type=PATH)
@since
@json_object
@in_demo
def simulate(**options: Any) -> None:
    """Put past calls through FILE's policies. No tool is run."""
    from ..commands.trials.simulate import simulate

    run(simulate(**options))


@commands.command()
@since
@click.option(
    "--by", type=click.Choice(["agent", "requester", "model"], case_sensitive=False), default="agent", show_default=True
)
@json_object
@in_demo
def usage(**options: Any) -> None:
    """Sum the tokens that models have used."""
    from ..commands.trials.usage import usage

    run(usage(**options))


@commands.command()
@click.argument("file", type=PATH)
@since
@click.option("--limit", metavar="N", type=click.IntRange(min=1), help="Replay at most N turns, from the newest runs.")
@json_object
@without_asking
@in_demo
def replay(**options: Any) -> None:
    """Ask FILE's agents again for turns that people decided.

    No tool is run, and nothing is stored. Exits with 3 if a rejected or edited call would be asked for again, and
    otherwise with 4 if any call could not be judged, or there was none.
    """
    from ..commands.trials.replay import replay
    from ..demo import by_hand

    raise SystemExit(replay(**options, script=by_hand.play if options["demo"] else None))
