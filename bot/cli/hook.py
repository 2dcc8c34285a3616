"""The command that a coding agent runs as its hook."""

import click

commands = click.Group()
