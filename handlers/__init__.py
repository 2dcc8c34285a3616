"""What Slack sends us. Each handler checks, records, and only then acknowledges."""

from slack_bolt.async_app import AsyncApp

from ..slack_api.backend import Backend
from . import clicks, forms, home_tab, messages, slash_command


def register(app: AsyncApp, backend: Backend) -> None:
    for module in (slash_command, messages, clicks, forms, home_tab):
        module.register(app, backend)
