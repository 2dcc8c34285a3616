"""The commands that list, show and change runs."""

import os
import sys
from typing import Any

import click

from .options import acting_as, in_demo, json_array, json_object, run, since, until, without_asking

commands = click.Group()


@commands.command()
@click.option(
    "--status",
    "statuses",
    multiple=True,
    type=click.Choice(["running", "waiting", "done", "failed", "cancelled"], case_sensitive=False),
    help="May be given more than once.",
)
@click.option("--agent", metavar="NAME", help="The agent or workflow that was asked.")
@click.option("--requester", metavar="PERSON", help="A user id or an e-mail address.")
@since
@until
@click.option("--limit", type=click.IntRange(1), metavar="N", help="[default: 50 in the table, all in JSON]")
@json_array
@in_demo
def runs(limit: int | None, as_json: bool, demo: bool, **filters: Any) -> None:
    """List runs, newest first."""
    from ..commands.list_runs import Filters, list_runs

    run(list_runs(Filters(**filters), limit, as_json, demo))


@commands.command()
@click.argument("run_id", metavar="RUN")
@click.option("--full", is_flag=True, help="Do not shorten long texts.")
@json_object
@in_demo
def show(**options: Any) -> None:
    """Print a run's numbered steps and what it waits for."""
    from ..commands.show import show

    run(show(**options))


@commands.command()
@click.argument("call_id")
@click.option("--result", metavar="JSON", help="The result. - reads it from standard input.")
@click.option("--error", metavar="TEXT", help="Say that the work failed, and why.")
@click.option("--progress", metavar="TEXT", help="Update the status that people see. The call goes on waiting.")
@in_demo
def complete(result: str | None, **options: Any) -> None:
    """Give the result of a call that returned Pending."""
    from ..commands.control import complete

    # Read before there is an event loop, which would hold Ctrl-C back until the input ended.
    given = sys.stdin.buffer.read() if result == "-" else None if result is None else os.fsencode(result)
    run(complete(result=given, **options))


@commands.command()
@click.argument("run_id", metavar="RUN")
@click.option("--at", type=int, required=True, metavar="N", help="The last step to keep, as `show` numbers them.")
@acting_as
@in_demo
def fork(**options: Any) -> None:
    """Start a new run from a step of RUN, and print its id."""
    from ..commands.control import fork

    run(fork(**options))


@commands.command()
@click.argument("run_id", metavar="RUN")
@acting_as
@in_demo
def retry(**options: Any) -> None:
    """Carry a failed run on from where it stopped."""
    from ..commands.control import retry

    run(retry(**options))


@commands.command()
@click.argument("target", metavar="WAIT")
@click.argument("people", nargs=-1, required=True)
@acting_as
@in_demo
def reassign(**options: Any) -> None:
    """Hand an approval or a question to other people.

    WAIT is a wait's id, or the id of a run or call that has only one. PEOPLE are user ids, @groups and
    e-mail addresses. They take the place of the open stage's reviewers.
    """
    from ..commands.control import reassign

    run(reassign(**options))


@commands.command()
@click.option("--person", metavar="PERSON", help="Whose runs: a user id, an e-mail address or service:NAME.")
@click.option("--run", "run_id", metavar="RUN")
@without_asking
@acting_as
@in_demo
def forget(**options: Any) -> None:
    """Delete finished runs, with their conversations and files."""
    from ..commands.forget import forget

    run(forget(**options))
