"""The processes under test: a Redis that syncs every write, and replicas that are started again when they end."""

import asyncio
import contextlib
import multiprocessing
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple, Self

from signoff.store.redis.connection import Connection, Unavailable

from . import replica

AGENTS = Path(__file__).with_name("all_agents.py")
# The exit codes that a signal leads to. 130 is of a replica that was still starting.
SIGNALLED = (0, 130, -signal.SIGKILL, -signal.SIGTERM)
# Replicas and commands are forked from a process that has only imported their code, which saves seconds on every start.
forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(
    ["openai", "signoff.bot.replica.service", "signoff.bot.commands.oversight.offboard", "dev.chaos.command"]
)


class Redis:
    """A server in a folder whose path is short enough for a socket. Use with `async with`."""

    def __init__(self, program: str, folder: Path) -> None:
        self._program, self._home, self._folder = program, folder, folder
        self.url = f"unix://{folder}/redis.sock"
        self._connection = Connection(self.url, "chaos")
        self._port = 0

    async def __aenter__(self) -> "Redis":
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()
        await self._connection.close()

    async def start(self) -> None:
        self._port = Seat.free({}).port
        settings = ["--bind", "127.0.0.1", "--port", str(self._port), "--unixsocket", "redis.sock", "--save", ""]
        settings += ["--logfile", "redis.log", "--repl-diskless-sync-delay", "0"]
        durable = ["--appendonly", "yes", "--appendfsync", "always"]
        self.process = subprocess.Popen([self._program, *settings, *durable], cwd=self._folder)
        while self.process.poll() is None:
            with contextlib.suppress(Unavailable):
                await self._connection.command("DBSIZE")
                return
            await asyncio.sleep(0.02)
        raise RuntimeError(f"Redis did not start. See {self._folder / 'redis.log'}.")

    async def hand_over(self, lag: float, promoted: Callable[[], Awaitable[None]] | None = None) -> None:
        """Promote a new replica, which first confirms nothing for `lag` seconds. The old primary keeps its clients.

        `promoted` is awaited once the address leads to the new primary, while the old one still answers.
        """
        heir = Redis(self._program, Path(tempfile.mkdtemp(prefix="redis-", dir=self._home)))
        await heir.start()
        try:
            await heir._connection.command("REPLICAOF", "127.0.0.1", self._port)
            await self._until("slave0", lambda replica: replica and replica["state"] == "online")
            heir.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(lag)
            heir.process.send_signal(signal.SIGCONT)
            await self._connection.command("FAILOVER")
            await heir._until("role", lambda role: role == "master")
            # The address moves to the new primary, as a hosted server's does.
            (link := self._home / "next.sock").symlink_to(heir._folder / "redis.sock")
            link.replace(self._home / "redis.sock")
            if promoted:
                await promoted()
            await asyncio.sleep(1)
            self.process, heir.process = heir.process, self.process
            self._folder, self._port = heir._folder, heir._port
        finally:
            await heir.__aexit__()

    async def _until(self, field: str, wanted: Callable[[Any], object]) -> None:
        while not wanted((await self._connection.info("replication")).get(field)):
            await asyncio.sleep(0.02)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    async def fill(self, full: bool = True) -> None:
        await self._connection.command("CONFIG SET", "maxmemory", int(full))


class Seat(NamedTuple):
    """The place of one replica, which its successors take over."""

    port: int
    settings: Mapping[str, str]

    @classmethod
    def free(cls, settings: Mapping[str, str]) -> Self:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return cls(probe.getsockname()[1], settings)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


class Fleet:
    def __init__(self, folder: Path, environment: Mapping[str, str], without: Sequence[str] = ()) -> None:
        self._folder, self._environment, self._without = folder, environment, without
        self._processes: dict[int, BaseProcess] = {}
        # A checkout of the last release, for as long as replicas are to be started from it.
        self.release: Path | None = None
        self._seats: dict[int, Seat] = {}
        # By process: how many faults are keeping it stalled.
        self._stalled = Counter[int]()
        # By process: when it was made to stall.
        self.stalls = defaultdict[int, list[float]](list)
        self._ended: set[int] = set()
        # The exit codes of replicas that nobody had asked to end.
        self.crashes: list[int] = []

    @property
    def pids(self) -> list[int]:
        return [pid for pid, process in self._processes.items() if process.is_alive()]

    def start(self, agents: Path = AGENTS, seat: Seat | None = None) -> int:
        seat = seat or Seat(0, {})
        given = (self._folder, agents, {**self._environment, **seat.settings}, seat.port, self._without, self.release)
        process = forks.Process(target=replica.run, args=given)
        process.start()
        assert process.pid is not None
        self._processes[process.pid], self._seats[process.pid] = process, seat
        return process.pid

    def send(self, pid: int, number: signal.Signals) -> None:
        if pid in self.pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    async def end(self, pid: int, number: signal.Signals = signal.SIGKILL) -> int | None:
        """Signal a replica, and give its exit code."""
        self._ended.add(pid)
        self.send(pid, number)
        process = self._processes.get(pid)
        while process and process.is_alive():
            await asyncio.sleep(0.01)
        return process and process.exitcode

    @contextlib.asynccontextmanager
    async def stalled(self, pid: int) -> AsyncGenerator[None]:
        self._stalled[pid] += 1
        self.stalls[pid].append(time.time())
        self.send(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            self._stalled -= Counter([pid])
            if pid not in self._stalled:
                self.send(pid, signal.SIGCONT)

    async def keep_up(self, agents: Path, seats: Sequence[Seat]) -> None:
        """Replace replicas that have ended, as a supervisor would, and wake any that a stray trap has stopped."""
        while True:
            for pid in self._processes.keys() - self.pids:
                code = self._processes.pop(pid).exitcode
                del self._seats[pid]
                if code != replica.REFUSED_TO_START and not (pid in self._ended and code in SIGNALLED):
                    self.crashes.append(code or 0)
            for pid in self._processes.keys() - self._stalled.keys():
                self.send(pid, signal.SIGCONT)
            for seat in seats:
                if seat not in self._seats.values():
                    self.start(agents, seat)
            await asyncio.sleep(0.3)

    async def roll(self, pause: float) -> None:
        """Replace each replica in turn, as a deploy does."""
        for pid in self.pids:
            await self.end(pid, signal.SIGTERM)
            await asyncio.sleep(pause)

    async def close(self) -> None:
        await asyncio.gather(*map(self.end, self.pids))
