"""The cases. `main` in this package runs them inside a network namespace of their own."""

import asyncio
import contextlib
import fcntl
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import AsyncGenerator, Sequence
from itertools import chain
from pathlib import Path

from signoff.remote import Call, Remote
from signoff.sandbox import Message
from signoff.store.callers.tokens import Tokens

from dev.benchmarks.rig.installation import CHANNELS, REVIEWER, Installation, installation
from dev.benchmarks.rig.processes import child, free_port, until

from .model import Model
from .programs import PROGRAMS, confined

SIGNOFF = Path(sys.executable).with_name("signoff")
DELETE = "./kubectl delete pod web"
# It notes its arguments, and fails for a pod that is not there.
KUBECTL = '#!/bin/sh\necho "$@" >> ran\n[ "$3" != missing ]\n'


class Trial:
    """One coding agent with a home and a working folder of its own."""

    def __init__(self, name: str, site: Installation, url: str, token: str, folder: Path) -> None:
        self.name, self.site, self.url, self.token = name, site, url, token
        self.home, self.work = folder / "home", folder / "work"
        self.settings = self.home / PROGRAMS[name].settings_file
        self.settings.parent.mkdir(parents=True)
        self.work.mkdir()
        (self.work / "kubectl").write_text(KUBECTL)
        (self.work / "kubectl").chmod(0o700)
        # A link, which a case can take away, in a folder whose name needs quotes.
        self.program = folder / "my tools/signoff"
        self.program.parent.mkdir()
        self.program.symlink_to(SIGNOFF)
        self.told = ""
        self.install()

    def install(self, *options: str) -> None:
        printing = [self.program, "hook", self.name, "--settings", *options]
        self.settings.write_bytes(subprocess.run(printing, check=True, capture_output=True).stdout)

    @property
    def ran(self) -> list[str]:
        return (self.work / "ran").read_text().splitlines() if (self.work / "ran").exists() else []

    @contextlib.asynccontextmanager
    async def running(self, command: str, through: str = "Bash") -> AsyncGenerator[None]:
        """The agent's model asks for `command`. The block ends when the agent has."""
        model, log = Model(command, through), self.home / "log"
        async with model.serving():
            words, environment = PROGRAMS[self.name].start(model.url, self.home)
            environment |= confined(model.url) | {"SIGNOFF_URL": self.url, "SIGNOFF_TOKEN": self.token}
            environment["HOME"] = str(self.home)
            with log.open("wb") as errors:
                async with child(*words, environment=environment, folder=self.work, stderr=errors.fileno()) as agent:
                    assert agent.stdin
                    agent.stdin.close()
                    yield
                    output, _ = await asyncio.wait_for(agent.communicate(), 180)
        assert model.told, f"The model got no result: {output.decode()[-500:]} {log.read_text()[-1500:]}"
        assert self.token not in "".join(model.requests), "The model was shown the token"
        self.told = "\n".join(model.told)
        await self.site.settled()

    async def run(self, command: str) -> None:
        async with self.running(command):
            pass

    async def card(self) -> tuple[Message, str]:
        """The one open card and its call's id, while nothing has run."""
        [card] = await until("the card", self.site.cards)
        assert not self.ran, "It ran before anyone approved"
        [call_id] = await self.site.redis.zrange(self.site.store.connection.key("runs"), -1, -1)
        return card, call_id.decode()

    async def call(self, call_id: str) -> Call:
        return await asyncio.to_thread(Remote(self.url, self.token).read, call_id)

    def was_blocked(self, why: str) -> None:
        assert not self.ran, f"It ran: {self.told}"
        assert why in self.told, f"The model was told {self.told}"


async def passes(trial: Trial) -> None:
    before = len(trial.site.slack.messages())
    await trial.run("./kubectl get pods")
    assert trial.ran == ["get pods"], trial.told
    assert len(trial.site.slack.messages()) == before, "A free command made a message"


async def approved(trial: Trial) -> None:
    async with trial.running(f"cd . && {DELETE}"):
        card, call_id = await trial.card()
        await trial.site.approve(card)
    assert trial.ran == ["delete pod web"], trial.told
    assert (call := await trial.call(call_id)).status == "ok", call


async def fails(trial: Trial) -> None:
    async with trial.running("./kubectl delete pod missing"):
        card, call_id = await trial.card()
        await trial.site.approve(card)
    call = await trial.call(call_id)
    assert trial.ran == ["delete pod missing"], trial.told
    if trial.name == "codex":
        assert "does not say whether it succeeded" in str(call.result), call
    else:
        assert call.status == "unknown" and "status 1" in str(call.reason), call


async def rejected(trial: Trial, command: str = DELETE, through: str = "Bash") -> None:
    async with trial.running(command, through):
        card, _ = await trial.card()
        await trial.site.slack.click(REVIEWER, card, "Reject")
        await until("the form", lambda: trial.site.slack.modal(REVIEWER))
        await trial.site.slack.submit(REVIEWER, {"Reason": "Not during the sale."})
    trial.was_blocked("Not during the sale.")


async def undecided(trial: Trial) -> None:
    trial.install("--wait", "2s")
    await trial.run(DELETE)
    trial.was_blocked("Nobody has decided")
    _, call_id = await trial.card()
    await asyncio.to_thread(Remote(trial.url, trial.token).withdraw, call_id)
    await until("the card to close", lambda: not trial.site.cards())


async def no_bot(trial: Trial) -> None:
    trial.url = f"http://127.0.0.1:{free_port()}"
    await trial.run(DELETE)
    trial.was_blocked("did not answer")


async def not_installed(trial: Trial) -> None:
    trial.program.unlink()
    await trial.run(DELETE)
    trial.was_blocked("Blocked by the Signoff hook")


async def sub_agent(trial: Trial) -> None:
    await rejected(trial, through="Agent")


async def open_shell(trial: Trial) -> None:
    """Codex asks no hook about what its model types into a shell that is open, so opening one must get a card."""
    await rejected(trial, "bash")


FOR_ALL = (passes, approved, fails, rejected, undecided, no_bot, not_installed)
FOR_ONE = {"claude": [sub_agent], "codex": [open_shell], "gemini": []}


def raise_loopback() -> None:
    """A new namespace's loopback is down. This is `ip link set lo up`, which few systems have installed."""
    set_flags, up = 0x8914, 0x1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


async def main(names: Sequence[str]) -> None:
    cases = [case.__name__ for case in chain(FOR_ALL, *FOR_ONE.values())]
    if unknown := set(names) - {*PROGRAMS, *cases}:
        raise SystemExit(f"{unknown.pop()} is not one of: {', '.join([*PROGRAMS, *cases])}")
    wanted = set(names) & set(cases) or cases
    raise_loopback()
    port = free_port()
    async with installation() as site, site.replica(Path(__file__).with_name("exposed.py"), port):
        token = await Tokens(site.store).create("laptop", "interop", channel=CHANNELS[0])
        for name in [name for name in PROGRAMS if name in names] or PROGRAMS:
            for case in [case for case in chain(FOR_ALL, FOR_ONE[name]) if case.__name__ in wanted]:
                with tempfile.TemporaryDirectory() as folder:
                    await case(Trial(name, site, f"http://127.0.0.1:{port}", token, Path(folder)))
                print(f"{PROGRAMS[name].package} {PROGRAMS[name].version}: {case.__name__}: ok", flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
