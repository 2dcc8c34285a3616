"""The commands that set up and run a bot."""

from pathlib import Path
from typing import Any

import click

from .options import PATH, acting_as, run, without_asking

commands = click.Group()


@commands.command()
@click.argument("folder", type=PATH, default=".")
@click.option("--command", metavar="/NAME", help="The slash command.  [default: /signoff]")
@click.option("--url", metavar="URL", help="The bot's public address, to use HTTP and not Socket Mode.")
@click.option("--messages", is_flag=True, help="Have Slack send channels' messages, which OnMessage needs.")
def init(folder: Path, command: str | None, url: str | None, messages: bool) -> None:
    """Write a starter agents file, .env and Slack manifest."""
    from ..commands.init import init

    init(folder, command, url, messages)


@commands.command()
@click.argument("file", type=PATH)
def doctor(file: Path) -> None:
    """Check all that serving FILE needs, and say what to fix."""
    from ..commands.doctor.command import Doctor

    examination = Doctor(file)
    run(examination.examine())
    raise SystemExit(examination.conclude())


@commands.command()
@click.argument("file", type=PATH)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=3000, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free port.")
@click.option("--embedded", is_flag=True, help="Keep runs in a private Redis on this machine.")
def serve(file: Path, host: str, port: int, embedded: bool) -> None:
    """Serve the agents in FILE. Run more copies to scale."""
    from ..commands.serve import prepare, serve

    run(serve(*prepare(file, embedded), host, port))


@commands.command()
@click.argument("file", type=PATH, required=False)
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The page's port.  [default: a free one]")
def demo(file: Path | None, port: int) -> None:
    """Try the examples, or FILE, in a stand-in for Slack."""
    from ..demo.process import demo

    run(demo(file, port))


@commands.command()
@without_asking
@acting_as
def move_store(**options: Any) -> None:
    """Give the store to the Slack app of SLACK_BOT_TOKEN."""
    from ..commands.move_store import move_store

    move_store(**options)
