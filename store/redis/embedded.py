"""A Redis or Valkey server of one user's own: on a socket in a private folder, synced on every write."""

import asyncio
import contextlib
import fcntl
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

import platformdirs

from .connection import Connection, Unavailable

log = logging.getLogger("signoff")
# macOS allows 104 bytes for a socket's path.
LONGEST_SOCKET = 100
START_SECONDS = 120
# How often its users look whether it is alive, and the longest pause between tries to start it again.
WATCH_SECONDS, RETRY_SECONDS = 0.5, 30
SETTINGS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
}


class ServerError(Exception):
    """The private server could not be found, installed or started."""


async def server_program() -> str:
    """A server from PATH, else conda-forge's Valkey, installed once into the user's cache."""
    for name in ("redis-server", "valkey-server"):
        if (found := shutil.which(name)) and await asyncio.to_thread(_is_recent, found):
            return found
    prefix = platformdirs.user_cache_path("signoff") / "valkey"
    program = prefix / "bin" / "valkey-server"
    if not program.exists():
        import rattler

        print("Installing Valkey from conda-forge, once…", file=sys.stderr)
        try:
            platform = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], ["valkey-server >=8"], virtual_packages=platform)
            await rattler.install(records, prefix, show_progress=False)
        except Exception as error:
            cause = str(error).strip().splitlines()[0]
            raise ServerError(f"Valkey could not be installed ({cause}). Install redis-server 7 or later.") from None
    return str(program)


def _is_recent(program: str) -> bool:
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout.partition("v=")[2]
    return version.partition(".")[0].isdecimal() and int(version.partition(".")[0]) >= 7


async def running(folder: Path) -> str | None:
    """The address of the folder's server, if it is up."""
    if not (folder / "address").exists():
        return None
    url = (folder / "address").read_text()
    connection = Connection(url, "signoff")
    try:
        await connection.command("EXISTS", connection.prefix)
        # If the folder was copied, the address in it is that of the original's server, which is not ours.
        _, home = await connection.command("CONFIG", "GET", "dir")
        return url if os.path.samefile(folder, home) else None
    except (Unavailable, FileNotFoundError):
        return None
    finally:
        await connection.close()


@contextlib.asynccontextmanager
async def private_server(folder: Path) -> AsyncGenerator[str]:
    """The address of the folder's server. Processes share it and keep it alive, and the last to leave stops it."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    with (folder / "door.lock").open("w") as door, (folder / "users.lock").open("w") as users:
        await asyncio.to_thread(fcntl.flock, door, fcntl.LOCK_EX)
        # If other processes are using the server, its address must stay the same.
        server = _Server(folder, None if _lock(users) else (folder / "address").read_text())
        fcntl.flock(users, fcntl.LOCK_SH)
        url = await server.start()
        fcntl.flock(door, fcntl.LOCK_UN)
        watching = asyncio.create_task(server.keep_alive())
        try:
            yield url
        finally:
            watching.cancel()
            await asyncio.wait([watching])
            await asyncio.to_thread(fcntl.flock, door, fcntl.LOCK_EX)
            if _lock(users):
                await _stop(url)
                if server.process:
                    await asyncio.to_thread(server.process.wait)


def _lock(file: IO[str]) -> bool:
    """Take the file's lock, unless someone holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _Server:
    """A server holds `server.lock` for as long as it lives.

    So one that is only slow to answer is never taken for dead, and two never write to the same files.
    """

    def __init__(self, folder: Path, url: str | None) -> None:
        self._folder, self._url = folder, url
        # The latest one that this process launched.
        self.process: subprocess.Popen[bytes] | None = None

    async def start(self) -> str:
        """Its address, once it answers. It is launched unless it is alive."""
        deadline, launched = time.monotonic() + START_SECONDS, None
        with contextlib.ExitStack() as unless_started:
            while not (url := await running(self._folder)):
                if time.monotonic() > deadline or (launched and launched.poll() is not None):
                    last = (self._folder / "server.log").read_text(errors="replace").strip().rpartition("\n")[2]
                    raise ServerError(f"The private Redis server in {self._folder} did not start: {last}")
                if not launched and self._is_dead() and (launched := self._launch(await server_program())):
                    unless_started.callback(launched.wait)
                    unless_started.callback(launched.kill)
                await asyncio.sleep(0.02)
            unless_started.pop_all()
        self._url, self.process = url, launched or self.process
        return url

    async def keep_alive(self) -> None:
        pause = WATCH_SECONDS
        while True:
            await asyncio.sleep(pause)
            try:
                if self._is_dead() and not await running(self._folder):
                    log.warning("The private Redis server in %s has died, and is being started again", self._folder)
                    await self.start()
                pause = WATCH_SECONDS
            except (ServerError, OSError) as error:
                pause = min(2 * pause, RETRY_SECONDS)
                log.error("%s", error)

    def _is_dead(self) -> bool:
        with (self._folder / "server.lock").open("w") as alive:
            return _lock(alive)

    def _launch(self, program: str) -> subprocess.Popen[bytes] | None:
        """None if another process was first."""
        with (self._folder / "server.lock").open("w") as alive:
            if not _lock(alive):
                return None
            socket = unquote(self._url.removeprefix("unix://")) if self._url else _new_socket(self._folder)
            if not self._url:
                (self._folder / "address").write_text(f"unix://{quote(socket)}")
            # The log of the last one may say why it died.
            with contextlib.suppress(FileNotFoundError):
                (self._folder / "server.log").replace(self._folder / "previous.log")
            options = {**SETTINGS, "unixsocket": socket}
            with (self._folder / "server.log").open("wb") as output:
                return subprocess.Popen(
                    [program, *(word for name, value in options.items() for word in (f"--{name}", value))],
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[alive.fileno()],
                    # So that Ctrl-C reaches the bot first, and its last writes are kept.
                    start_new_session=True,
                    umask=0o077,
                )


def _new_socket(folder: Path) -> str:
    socket = folder.resolve() / "redis.sock"
    if len(bytes(socket)) > LONGEST_SOCKET:
        socket = Path(tempfile.mkdtemp(prefix="signoff-", dir="/tmp")) / "redis.sock"
    return str(socket)


async def rewrite_files(connection: Connection) -> None:
    """Have the server write its append-only file anew, which drops the text of what has been deleted."""

    async def rewritten() -> bool:
        while (info := await connection.command("INFO", "persistence"))["aof_rewrite_in_progress"]:
            await asyncio.sleep(0.02)
        return info["aof_last_bgrewrite_status"] == "ok"

    # A rewrite that is under way began before the deletion.
    await rewritten()
    await connection.command("BGREWRITEAOF")
    if not await rewritten():
        raise ServerError("The private Redis server could not write its file anew. Its server.log says why.")


async def _stop(url: str) -> None:
    connection = Connection(url, "signoff")
    # The server answers by closing the connection.
    with contextlib.suppress(Unavailable):
        await connection.command("SHUTDOWN")
    await connection.close()
