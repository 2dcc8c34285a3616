"""The tables in the operator's pages, held together with the code."""

import re

from harness import ROOT
from signoff.agent.models.openai_model import DEFAULT_MODEL
from signoff.bot.api.openapi import description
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


def test_every_route_is_listed():
    listed = re.findall(r"^\| `([A-Z]+) (/v1/\S+)`", (DOCS / "reference/http.md").read_text(), re.M)
    served = [(method.upper(), path) for path, item in description()["paths"].items() for method in item]
    assert {(method, path.replace("ID", "{id}").replace("NAME", "{name}")) for method, path in listed} == {
        ("GET", "/v1/openapi.json"),
        *(route for route in served if route[0] != "PARAMETERS"),
    }


async def test_every_metric_is_listed(store):
    served = re.findall(r"^# TYPE (signoff_\w+)", (await Metrics(store).render()).decode(), re.M)
    assert set(re.findall(r"^\| `(signoff_\w+)`", OPERATING, re.M)) == set(served)
