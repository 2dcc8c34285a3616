"""The commands for tokens."""

from typing import Any

import click

from .options import acting_as, in_demo, json_array, run

commands = click.Group()


@commands.group()
def token() -> None:
    """Make, list and revoke tokens for outside callers."""


@token.command("create")
@click.argument("name")
@click.option("--for", "person", metavar="PERSON", help="Who its calls are from.  [default: the service NAME]")
@click.option("--channel", metavar="CHANNEL", help="Where its calls are shown.  [default: that person's DM]")
@click.option("--only", metavar="PATTERN", multiple=True, help="The tools that it may call. May be given again.")
@click.option("--expires", metavar="AGE", help="How long it works, such as 36h or 90d.  [default: until revoked]")
@click.option("--auditor", is_flag=True, help="It reads the audit trail, and can do nothing else.")
@click.option("--trigger", metavar="TRIGGER", help="It fires this webhook, and can do nothing else.")
@acting_as
@in_demo
def create_token(**options: Any) -> None:
    """Print a new token. It is shown only this once."""
    from ..commands.token import create

    run(create(**options))


@token.command("list")
@json_array
@in_demo
def list_tokens(**options: Any) -> None:
    """List tokens, without their secrets."""
    from ..commands.token import list_tokens

    run(list_tokens(**options))


@token.command("revoke")
@click.argument("name")
@acting_as
@in_demo
def revoke_token(**options: Any) -> None:
    """Stop a token from working, at once."""
    from ..commands.token import revoke

    run(revoke(**options))
