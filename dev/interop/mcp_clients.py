"""Each client's agent asks for a commit, is told that the call is not finished, and collects it after Approve.

The bot, Redis, mcp-server-git and the clients are real. Slack and the model are stand-ins on loopback.
"""

import asyncio
import re
import tempfile
from pathlib import Path

from signoff.sandbox import Call, ScriptedModel, Turn
from signoff.store.callers.tokens import Tokens

from dev.benchmarks.rig.installation import CHANNELS, Installation, installation
from dev.benchmarks.rig.processes import child, free_port, until

from .environments import output_of, python_for

HERE = Path(__file__).parent


class Repository:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.git("init", "--quiet")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        self.git("commit", "--allow-empty", "--message", "Begin")

    def git(self, *words: str) -> str:
        return output_of("git", "-C", self.folder, *words)

    def stage(self, name: str) -> None:
        Path(self.folder, name).write_text(name)
        self.git("add", name)

    def commits(self, message: str) -> int:
        return self.git("log", "--format=%s").splitlines().count(message)

    def reply(self, turn: Turn) -> Call | str:
        """As a model would: commit with the request for a message, and collect the call until it has ended."""
        if not turn.results:
            return Call("git_commit", repo_path=self.folder, message=turn.request)
        latest = turn.results[-1].output
        unfinished = re.search(r"not finished.*?\b([0-9a-f]{16})\b", latest, re.DOTALL)
        return Call("signoff_result", id=unfinished[1]) if unfinished else latest


async def commit_through(client: Path, site: Installation, url: str, repository: Repository) -> None:
    python, message = await asyncio.to_thread(python_for, client), f"Commit {client.stem}"
    repository.stage(client.stem)
    token = await Tokens(site.store).create(client.stem, "interop", channel=CHANNELS[0])
    async with ScriptedModel(repository.reply) as model:
        environment = {"SIGNOFF_URL": url, "SIGNOFF_TOKEN": token, "OPENAI_BASE_URL": model.base_url}
        async with child(python, client, message, environment=environment) as agent:
            await until("the first result", lambda: len(model.requests) > 1 or agent.returncode is not None)
            told = [result.output for turn in model.requests for result in turn.results]
            assert "not finished" in str(told), f"The model was told {told}"
            assert not repository.commits(message), "It committed before anyone approved"
            [card] = site.cards()
            await site.approve(card)
            answer = (await asyncio.wait_for(agent.communicate(), 120))[0].decode()
    await site.settled()
    assert "Changes committed" in answer, f"The agent answered {answer!r}"
    assert repository.commits(message) == 1 and not site.cards() and not model.violations
    print(f"{client.name}: committed once, after Approve")


async def _trials() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repository, port = Repository(folder), free_port()
        async with installation() as site:
            site.environment["GIT_REPOSITORY"] = folder
            async with site.replica(HERE / "git_server.py", port):
                for client in sorted(HERE.glob("with_*.py")):
                    await commit_through(client, site, f"http://127.0.0.1:{port}", repository)


def main() -> int:
    asyncio.run(_trials())
    return 0
