"""The tables in the operator's pages, held together with the code."""

import re

from harness import ROOT
from signoff.agent.models.openai_model import DEFAULT_MODEL
from signoff.bot.cli import main
from signoff.bot.replica.metrics import Metrics
from signoff.bot.setup.manifest import SCOPES
from signoff.bot.setup.settings import Settings

DOCS = ROOT / "docs"
OPERATING = (DOCS / "guides/operating.md").read_text()
SETTINGS = (DOCS / "reference/settings.md").read_text()
COMMANDS = (DOCS / "reference/commands.md").read_text()


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `([A-Z_]+)` \| ?(.*?) \|", SETTINGS, re.M))
    assert listed.pop("SIGNOFF_MODEL") == f"`{DEFAULT_MODEL}`"
    assert set(listed) - {"OPENAI_API_KEY", "OPENAI_BASE_URL", "SIGNOFF_MODEL_API"} == set(
        map(str.upper, Settings.model_fields)
    )
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, str | int):
            assert listed[name.upper()] == f"`{str(field.default).lower()}`"


def test_every_command_and_scope_is_listed():
    pages = "".join(page.read_text() for page in DOCS.rglob("*.md"))
    for text in (COMMANDS, pages):
        assert set(re.findall(r"`signoff ([a-z][a-z-]*)", text)) == set(main.commands)
    assert all(f"`{scope}`" in (DOCS / "guides/setup.md").read_text() for scope in SCOPES)


async def test_every_metric_is_listed(store):
    served = re.findall(r"^# TYPE (signoff_\w+)", (await Metrics(store).render()).decode(), re.M)
    assert set(re.findall(r"^\| `(signoff_\w+)`", OPERATING, re.M)) == set(served)
