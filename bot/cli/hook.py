"""The command that a coding agent runs as its hook."""

import click

commands = click.Group()


@commands.command()
@click.argument("agent", type=click.Choice(["claude", "codex", "gemini"], case_sensitive=False))
@click.option("--wait", metavar="AGE", help="Block it after this long.  [default: 30s, or 10min with --settings]")
@click.option("--settings", is_flag=True, help="Print the settings that make the agent run this hook.")
def hook(agent: str, wait: str | None, settings: bool) -> None:
    """Be a coding agent's hook, with SIGNOFF_URL and SIGNOFF_TOKEN.

    Reads the agent's event from standard input, and asks the bot whether the command may run. Exits with 0 if it
    may, and in every other case with 2 and the reason.
    """
    from ..commands.hook.command import hook

    raise SystemExit(hook(agent, wait, settings))
