"""The commands that reach a bot with only its address and a token."""

from typing import Any

import click

commands = click.Group()


@commands.command()
@click.argument("tool")
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("--key", metavar="KEY", help="The same key gives the same call.  [default: a new one]")
@click.option("--reason", metavar="TEXT", help="Why you ask, for the reviewers.")
@click.option("--timeout", metavar="AGE", help="Stop waiting after this long. The call stays open.  [default: never]")
def call(**options: Any) -> None:
    """Ask the bot at SIGNOFF_URL for a call, with SIGNOFF_TOKEN.

    Waits for it to end, and prints it. Exits with 0 if it ran and ended well, 1 if nothing ran, and 3 if
    something did or may have, or the call is still open.
    """
    from ..commands.outside.call import call

    raise SystemExit(call(**options))
