"""The commands that reach a bot with only its address and a token."""

from typing import Any

import click

commands = click.Group()

_pairs = click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
_files = click.option("--file", "files", metavar="NAME=PATH", multiple=True, help="Take a value from a text file.")
_key = click.option("--key", metavar="KEY", help="The same key gives the same call.  [default: a new one]")
_reason = click.option("--reason", metavar="TEXT", help="Why you ask, for the reviewers.")
_started_by = click.option(
    "--started-by", metavar="PERSON", help="The id or e-mail address of a person who may not approve it."
)


@commands.command()
@click.argument("tool")
@_pairs
@_files
@_key
@_reason
@_started_by
@click.option("--timeout", metavar="AGE", help="Stop waiting after this long. The call stays open.  [default: never]")
def call(**options: Any) -> None:
    """Ask the bot at SIGNOFF_URL for a call, with SIGNOFF_TOKEN.

    Waits for it to end, and prints it. Exits with 0 if it ran and ended well, 1 if nothing ran, and 3 if
    something did or may have, or the call is still open. SIGINT or SIGTERM withdraws a call that has not started.
    """
    from ..commands.outside.call import call

    raise SystemExit(call(**options))


class _AroundCommand(click.Command):
    """Takes all that follows `--` as the parameter `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        try:
            if not args[cut + 1 :] and not set(args[:cut]) & set(ctx.help_option_names):
                raise click.UsageError("Put -- and then the command, as in: signoff exec deploy -- ./deploy.sh", ctx)
            rest = super().parse_args(ctx, args[:cut])
        except click.UsageError as error:
            # Click's own status, 2, could be the command's.
            error.show()
            ctx.exit(125)
        ctx.params["command"] = args[cut + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


@commands.command("exec", cls=_AroundCommand)
@click.argument("permit")
@_pairs
@_files
@_key
@_reason
@_started_by
@click.option(
    "--timeout",
    metavar="AGE",
    help="Stop waiting after this long. Only a call with --key stays open.  [default: never]",
)
def execute(**options: Any) -> None:
    """Run a command here, once the bot at SIGNOFF_URL permits it.

    COMMAND fills the permit's parameter `command`. Exits as the command does, or with 125 if it did not run it.
    With a --key whose command has already succeeded, it runs nothing and exits with 0.
    """
    from ..commands.outside.execute import execute

    raise SystemExit(execute(**options))
