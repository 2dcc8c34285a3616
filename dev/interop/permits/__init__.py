"""The recipes that docs/guides/permits.md prints, killed at each point round the effect and started again.

The bot, Redis and the frameworks are real, and the apps have Signoff without its dependencies. Slack and the model
are stand-ins on loopback.
"""

import asyncio
import re
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from signoff.sandbox import Call, ScriptedModel, Turn
from signoff.store.callers.tokens import Tokens

from dev.benchmarks.rig.installation import CHANNELS, REVIEWER, Installation, installation
from dev.benchmarks.rig.processes import ROOT, child, free_port, until

from ..environments import UV, output_of, python_for

HERE = Path(__file__).parent
APPS = ("langgraph_app.py", "openai_app.py")
RECIPES = ("blocking", "suspending")
# Where the app dies, then how many effects there must be and what its model must be told after the restart.
DEATHS = {
    "before the claim": (1, "Paid 1200"),
    "after the claim": (0, "claimed before"),
    "after the effect": (1, "claimed before"),
    "after the report": (1, "Paid 1200"),
}


def reply(turn: Turn) -> list[Call] | str:
    if turn.results:
        return " ".join(result.output for result in turn.results)
    return [Call("pay", order=order, cents=1200) for order in turn.request.split("+")]


@dataclass
class App:
    site: Installation
    python: str
    script: Path
    recipe: str
    environment: dict[str, str]

    async def run(self, order: str, die: str = "") -> str:
        command, environment = (self.python, self.script, self.recipe, order), self.environment | {"DIE": die}
        async with child(*command, environment=environment, folder=self.script.parent) as process:
            said = (await asyncio.wait_for(process.communicate(), 120))[0].decode().strip()
        assert process.returncode == (-signal.SIGKILL if die else 0), f"It ended with {process.returncode}: {said}"
        return said

    def effects(self, order: str) -> int:
        return self.script.with_name("ledger").read_text().splitlines().count(order)

    async def decided(self, order: str, button: str, die: str = "") -> str:
        """What the app says, once it has asked and a reviewer has clicked."""

        async def review() -> None:
            [card] = await until("the card", self.site.cards)
            assert not self.effects(order), "It paid before anyone approved"
            await self.site.slack.click(REVIEWER, card, button)
            if button == "Reject":
                await self.site.slack.submit(REVIEWER, {"Reason": "Wrong order"})
            await self.site.settled()

        if self.recipe == "blocking":
            return (await asyncio.gather(self.run(order, die), review()))[0]
        assert await self.run(order) == "Suspended"
        if button == "Reject" and self.script.stem == "langgraph_app":
            assert await self.run(order) == "Suspended", "A resume was taken for an approval"
        await review()
        return await self.run(order, die)

    async def trials(self) -> None:
        name = f"{self.script.stem}-{self.recipe}"
        for number, (point, (effects, told)) in enumerate(DEATHS.items()):
            order = f"{name}-{number}"
            await self.decided(order, "Approve", point)
            said = await self.run(order)
            await self.site.settled()
            assert (self.effects(order), self.site.cards()) == (effects, []) and told in said, (point, said)
            print(f"{name}, killed {point}: {effects} paid, from one card", flush=True)
        said = await self.decided(name, "Reject")
        assert "Wrong order" in said and not self.effects(name), said
        print(f"{name}, rejected: 0 paid, and the model read why", flush=True)

    async def two_in_one_node(self) -> None:
        """LangGraph runs a whole node again at each resume, with the call in it that has already paid."""
        assert await self.run("one+two") == "Suspended"
        await until("both cards", lambda: len(self.site.cards()) == 2)
        for card, answer in zip(self.site.cards(), ("Suspended", "Paid 1200 Paid 1200"), strict=True):
            await self.site.approve(card)
            await self.site.settled()
            assert await self.run("one+two") == answer
        assert self.effects("one") == self.effects("two") == 1
        print("Two calls in one node, approved one at a time: each paid once", flush=True)


def lay_out(folder: Path) -> None:
    """The page's first sample is the agents file. Each of the others names its file in its first line."""
    exposed, *recipes = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/permits.md").read_text(), re.DOTALL)
    (folder / "exposed.py").write_text(exposed)
    for recipe in recipes:
        (folder / recipe.split()[1]).write_text(recipe)
    for name in ("payments.py", *APPS):
        shutil.copy(HERE / name, folder)
    (folder / "ledger").touch()
    output_of(UV, "pip", "install", "--quiet", "--python", sys.executable, "--no-deps", "--target", folder, ROOT)


async def _trials(folder: Path) -> None:
    port = free_port()
    async with installation() as site, site.replica(folder / "exposed.py", port), ScriptedModel(reply) as model:
        environment = {
            "SIGNOFF_URL": f"http://127.0.0.1:{port}",
            "SIGNOFF_TOKEN": await Tokens(site.store).create("support", "interop", channel=CHANNELS[0]),
            "OPENAI_BASE_URL": model.base_url,
        }
        for script in APPS:
            python = await asyncio.to_thread(python_for, HERE / script)
            blocking, suspending = (App(site, python, folder / script, each, environment) for each in RECIPES)
            await blocking.trials()
            await suspending.trials()
            if script == "langgraph_app.py":
                await suspending.two_in_one_node()


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder))
        asyncio.run(_trials(Path(folder)))
    return 0
