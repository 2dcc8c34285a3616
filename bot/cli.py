"""The command line. Commands import what they need when they run, so that `--help` is instant."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path)


def run(work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run a command, and turn each failure that an operator can mend into one line."""
    import asyncio

    from ..agent.errors import Refused, Stuck
    from ..store.connection import Unavailable
    from .errors import SetupError
    from .logs import printable

    try:
        asyncio.run(work())
    except (SetupError, Refused, Stuck) as error:
        raise click.ClickException(printable(str(error))) from None
    except Unavailable as error:
        raise click.ClickException(f"Redis is not answering: {error}") from None
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise SystemExit(130) from None


@click.group()
@click.version_option(package_name="signoff")
def main() -> None:
    """Run LLM agents in Slack, and stop them before they do anything risky."""


@main.command()
@click.argument("file", type=FILE)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=3000, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free port.")
@click.option("--embedded", is_flag=True, help="Keep runs in a private Redis on this machine.")
def serve(file: Path, host: str, port: int, embedded: bool) -> None:
    """Serve the agents in FILE. Run more copies to scale."""
    from .serve import serve

    run(lambda: serve(file, host, port, embedded))


@main.command()
@click.argument("file", type=FILE, required=False)
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The page's port.  [default: a free one]")
def demo(file: Path | None, port: int) -> None:
    """Try the examples, or FILE, in a stand-in for Slack."""
    from .demo import demo

    run(lambda: demo(file, port))
