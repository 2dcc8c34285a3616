"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import os
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)
TIME = "A date, a time such as 2026-03-01T09:30 (UTC), or an age such as 36h or 7d."

in_demo = click.option("--demo", is_flag=True, help="Use the store of `signoff demo`.")
acting_as = click.option("--by", metavar="NAME", help="Who the audit trail says did this.  [default: your login]")
since = click.option("--since", metavar="TIME", help=TIME)
until = click.option("--until", metavar="TIME", help="Up to, and not including, this time.")


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Turn each failure that an operator can mend into one line."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            raise SystemExit(130) from None
        except Exception as error:
            from .setup.errors import cause_of

            if (cause := cause_of(error)) is None:
                raise
            raise click.ClickException(cause) from None


def run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    try:
        asyncio.run(work)
    except asyncio.CancelledError:
        raise SystemExit(130) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="signoff")
def main() -> None:
    """Run LLM agents in Slack, and stop them before they do anything risky."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


@main.command()
@click.argument("folder", type=PATH, default=".")
@click.option("--command", metavar="/NAME", help="The slash command.  [default: /signoff]")
@click.option("--url", metavar="URL", help="The bot's public address, to use HTTP and not Socket Mode.")
def init(folder: Path, command: str | None, url: str | None) -> None:
    """Write a starter agents file, .env and Slack manifest."""
    from .commands.init import init

    init(folder, command, url)


@main.command()
@click.argument("file", type=PATH)
def doctor(file: Path) -> None:
    """Check all that serving FILE needs, and say what to fix."""
    from .commands.doctor.command import Doctor

    examination = Doctor(file)
    run(examination.examine())
    raise SystemExit(examination.conclude())


@main.command()
@click.argument("file", type=PATH)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=3000, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free port.")
@click.option("--embedded", is_flag=True, help="Keep runs in a private Redis on this machine.")
def serve(file: Path, host: str, port: int, embedded: bool) -> None:
    """Serve the agents in FILE. Run more copies to scale."""
    from .commands.serve import prepare, serve

    run(serve(*prepare(file, embedded), host, port))


@main.command()
@click.argument("file", type=PATH, required=False)
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The page's port.  [default: a free one]")
def demo(file: Path | None, port: int) -> None:
    """Try the examples, or FILE, in a stand-in for Slack."""
    from .demo.process import demo

    run(demo(file, port))


@main.command()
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
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@in_demo
def runs(limit: int | None, as_json: bool, demo: bool, **filters: Any) -> None:
    """List runs, newest first."""
    from .commands.list_runs import Filters, list_runs

    run(list_runs(Filters(**filters), limit, as_json, demo))


@main.command()
@click.argument("run_id", metavar="RUN")
@click.option("--full", is_flag=True, help="Do not shorten long texts.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@in_demo
def show(**options: Any) -> None:
    """Print a run's numbered steps and what it waits for."""
    from .commands.show import show

    run(show(**options))


@main.command()
@click.argument("call_id")
@click.option("--result", metavar="JSON", help="The result. - reads it from standard input.")
@click.option("--error", metavar="TEXT", help="Say that the work failed, and why.")
@click.option("--progress", metavar="TEXT", help="Update the status that people see. The call goes on waiting.")
@in_demo
def complete(result: str | None, **options: Any) -> None:
    """Give the result of a call that returned Pending."""
    from .commands.control import complete

    # Read before there is an event loop, which would hold Ctrl-C back until the input ended.
    given = sys.stdin.buffer.read() if result == "-" else None if result is None else os.fsencode(result)
    run(complete(result=given, **options))


@main.command()
@click.argument("run_id", metavar="RUN")
@click.option("--at", type=int, required=True, metavar="N", help="The last step to keep, as `show` numbers them.")
@acting_as
@in_demo
def fork(**options: Any) -> None:
    """Start a new run from a step of RUN, and print its id."""
    from .commands.control import fork

    run(fork(**options))


@main.command()
@click.argument("run_id", metavar="RUN")
@acting_as
@in_demo
def cancel(**options: Any) -> None:
    """End a run and close its cards."""
    from .commands.control import cancel

    run(cancel(**options))


@main.command()
@click.argument("run_id", metavar="RUN")
@acting_as
@in_demo
def retry(**options: Any) -> None:
    """Carry a failed run on from where it stopped."""
    from .commands.control import retry

    run(retry(**options))


@main.command()
@click.argument("target", metavar="WAIT")
@click.argument("people", nargs=-1, required=True)
@acting_as
@in_demo
def reassign(**options: Any) -> None:
    """Hand an approval or a question to other people.

    WAIT is a wait's id, or the id of a run or call that has only one. PEOPLE are user ids, @groups and
    e-mail addresses. They take the place of the open stage's reviewers.
    """
    from .commands.control import reassign

    run(reassign(**options))


@main.command()
@since
@until
@click.option("--person", metavar="PERSON", help="Who asked, acted or approved: a user id or an e-mail address.")
@click.option("--tool", metavar="NAME")
@click.option("--run", "run_id", metavar="RUN")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@click.option("--cursor", metavar="CURSOR", help="Begin after the record with this cursor.")
@click.option("--follow", is_flag=True, help="Go on printing records as they are written.")
@click.option("--verify", is_flag=True, help="Check the trail against its seals. Exits with 1 if it was altered.")
@click.option("--checkpoint", metavar="C", help="With --verify: also hold the trail against this checkpoint.")
@in_demo
def audit(verify: bool, checkpoint: str | None, demo: bool, **options: Any) -> None:
    """Print the audit trail, oldest first, or verify it."""
    if not verify and checkpoint is None:
        _export_audit(demo=demo, **options)
    elif any(value not in (None, False) for value in options.values()):
        raise click.ClickException("--verify checks the whole trail, so it takes no filter or format.")
    else:
        from .commands.verify_trail import verify_trail

        run(verify_trail(checkpoint, demo))


def _export_audit(as_json: bool, as_csv: bool, cursor: str | None, follow: bool, demo: bool, **filters: Any) -> None:
    from .commands.audit import Filters, export

    if as_json and as_csv:
        raise click.ClickException("Give --json or --csv, not both.")
    run(export(Filters(**filters), "json" if as_json else "csv" if as_csv else "table", cursor, follow, demo))


@main.command()
@since
@click.option(
    "--by", type=click.Choice(["policy", "tool", "reviewer"], case_sensitive=False), default="policy", show_default=True
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@in_demo
def report(**options: Any) -> None:
    """Count cards, what came of them, and the time to decide."""
    from .commands.report import report

    run(report(**options))


@main.command()
@click.argument("file", type=PATH)
@since
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@in_demo
def simulate(**options: Any) -> None:
    """Put past calls through FILE's policies. No tool is run."""
    from .commands.simulate import simulate

    run(simulate(**options))


@main.command()
@click.option("--person", metavar="PERSON", help="Whose runs: a user id, an e-mail address or service:NAME.")
@click.option("--run", "run_id", metavar="RUN")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@acting_as
@in_demo
def forget(**options: Any) -> None:
    """Delete finished runs, with their conversations and files."""
    from .commands.forget import forget

    run(forget(**options))


@main.command()
@click.option("--before", metavar="TIME", required=True, help=TIME)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@acting_as
@in_demo
def prune_audit(**options: Any) -> None:
    """Delete old audit records, for good."""
    from .commands.audit import prune

    run(prune(**options))


@main.command()
@click.option("--yes", is_flag=True, help="Do not ask first.")
@acting_as
def move_store(**options: Any) -> None:
    """Give the store to the Slack app of SLACK_BOT_TOKEN."""
    from .commands.move_store import move_store

    move_store(**options)


@main.group()
def token() -> None:
    """Make, list and revoke tokens for outside callers."""


@token.command("create")
@click.argument("name")
@click.option("--for", "person", metavar="PERSON", help="Who its calls are from.  [default: the service NAME]")
@click.option("--channel", metavar="CHANNEL", help="Where its calls are shown.  [default: that person's DM]")
@click.option("--only", metavar="PATTERN", multiple=True, help="The tools that it may call. May be given again.")
@click.option("--expires", metavar="AGE", help="How long it works, such as 36h or 90d.  [default: until revoked]")
@acting_as
@in_demo
def create_token(**options: Any) -> None:
    """Print a new token. It is shown only this once."""
    from .commands.token import create

    run(create(**options))


@token.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@in_demo
def list_tokens(**options: Any) -> None:
    """List tokens, without their secrets."""
    from .commands.token import list_tokens

    run(list_tokens(**options))


@token.command("revoke")
@click.argument("name")
@acting_as
@in_demo
def revoke_token(**options: Any) -> None:
    """Stop a token from working, at once."""
    from .commands.token import revoke

    run(revoke(**options))


@main.command()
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
    from .commands.call import call

    raise SystemExit(call(**options))
