"""The commands that learn from past runs."""

from typing import Any

import click

from .options import PATH, in_demo, run, since

commands = click.Group()


@commands.command()
@click.argument("file", type=PATH)
@since
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@in_demo
def simulate(**options: Any) -> None:
    """Put past calls through FILE's policies. No tool is run."""
    from ..commands.trials.simulate import simulate

    run(simulate(**options))
