"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import sys
from typing import Any

import click

from . import hook, hosting, outside, oversight, runs, tokens, trail, trials

_CLOSING = {"“": "”", "‘": "’"}


def _requoted(words: list[str]) -> list[str]:
    """Put an option's value together again if it was typed in smart quotes, which a shell does not know as quotes."""
    own = words.index("--") if "--" in words else len(words)
    for first in range(1, own):
        # A value with a space in it was in real quotes.
        closing = None if " " in words[first] else _CLOSING.get(words[first][:1])
        if closing and words[first - 1].startswith("--"):
            for last in range(first, own):
                if words[last].endswith(closing):
                    value = " ".join(words[first : last + 1])[1:-1]
                    return [*words[:first], value, *_requoted(words[last + 1 :])]
    return words


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _requoted(args))

    def invoke(self, ctx: click.Context) -> Any:
        """Turn each failure that an operator can mend into one line."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            raise SystemExit(130) from None
        except Exception as error:
            from ..setup.errors import cause_of

            if (cause := cause_of(error)) is None:
                raise
            raise click.ClickException(cause) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="signoff")
def main() -> None:
    """Run LLM agents in Slack, and stop them before they do anything risky."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")


for module in (hook, hosting, outside, oversight, runs, tokens, trail, trials):
    main.commands.update(module.commands.commands)
