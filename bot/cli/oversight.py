"""The commands that stop many runs at once, and show what is served."""

from typing import Any

import click

from .options import PATH, acting_as, csv_rows, in_demo, json_array, run, without_asking

commands = click.Group()


@commands.command()
@click.argument("names", nargs=-1, metavar="[NAME]")
@click.option("--reason", metavar="TEXT", help="Shown on cards and status messages.")
@acting_as
@in_demo
def freeze(**options: Any) -> None:
    """Keep calls from starting: the emergency stop.

    NAME is a tool, workflow or agent, or a pattern in quotes such as 'git_*'. Without it, everything is frozen.
    A name that fits nothing known is frozen all the same, with a warning and exit status 1.
    """
    from ..commands.oversight.freeze import freeze

    run(freeze(**options))


@commands.command()
@click.argument("names", nargs=-1, metavar="[NAME]")
@acting_as
@in_demo
def thaw(**options: Any) -> None:
    """Lift one freeze, and name those that remain.

    Without NAME, it lifts only the freeze of everything.
    """
    from ..commands.oversight.freeze import thaw

    run(thaw(**options))


@commands.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--all", "everything", is_flag=True, help="Every run that has not ended.")
@click.option("--agent", metavar="NAME", help="The runs in which this agent or workflow is at work. May be a pattern.")
@click.option("--tool", metavar="NAME", help="The runs with an open call of this tool. May be a pattern.")
@click.option("--requester", metavar="PERSON", help="A user id, an e-mail address or service:NAME.")
@without_asking
@acting_as
@in_demo
def cancel(**options: Any) -> None:
    """End a run, or all that match, and close their cards."""
    from ..commands.oversight.cancel import cancel

    run(cancel(**options))


@commands.command()
@click.argument("person")
@without_asking
@acting_as
@in_demo
def offboard(**options: Any) -> None:
    """End a leaver's runs, tokens, standing votes and delegations.

    PERSON is a user id, an e-mail address or service:NAME. It also runs their clean-ups, and names the waits that
    lack reviewers without them.
    """
    from ..commands.oversight.offboard import offboard

    run(offboard(**options))


@commands.command()
@click.argument("file", type=PATH, required=False)
@json_array
@csv_rows
@in_demo
def tools(**options: Any) -> None:
    """List each tool, who may ask for it, and its policy.

    Without FILE, it lists what the replicas serve.
    """
    from ..commands.oversight.tools import tools

    run(tools(**options))
