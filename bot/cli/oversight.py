"""The commands that stop many runs at once, and show what is served."""

from typing import Any

import click

from .options import acting_as, in_demo, run

commands = click.Group()


@commands.command()
@click.argument("run_id", metavar="RUN")
@acting_as
@in_demo
def cancel(**options: Any) -> None:
    """End a run and close its cards."""
    from ..commands.control import cancel

    run(cancel(**options))
