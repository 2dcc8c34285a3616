"""The server of `signoff demo` and `signoff serve --embedded`."""

import asyncio
import os
import shutil
import signal
import stat
from pathlib import Path
from urllib.parse import unquote

import pytest
from redis.asyncio import Redis
from signoff.store.redis import embedded
from signoff.store.redis.embedded import ServerError, private_server, running, server_program


async def ask(url, *words):
    async with Redis.from_url(url, protocol=2) as client:
        return await client.execute_command(*words)


@pytest.mark.parametrize("name", ["store", "Application Support/my 100% störe", "deep/" * 30])
async def test_only_its_user_can_reach_it(tmp_path, name):
    async with private_server(tmp_path / name) as url:
        socket = Path(unquote(url.removeprefix("unix://")))
        assert (await ask(url, "INFO"))["tcp_port"] == 0
        assert [stat.S_IMODE(path.stat().st_mode) for path in (socket, socket.parent)] == [0o600, 0o700]
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o700
    assert not socket.exists()


async def test_every_write_is_synced_and_outlives_a_crash(tmp_path):
    async with private_server(tmp_path) as url:
        assert await ask(url, "CONFIG GET", "appendfsync") == {"appendfsync": "always"}
        await ask(url, "SET", "run", "waiting")
        os.kill((await ask(url, "INFO"))["process_id"], signal.SIGKILL)
    async with private_server(tmp_path) as url:
        assert await ask(url, "GET", "run") == b"waiting"


async def process_of(url):
    return (await ask(url, "INFO"))["process_id"]


async def eventually(check):
    async with asyncio.timeout(20):
        while not await check():
            await asyncio.sleep(0.01)


async def kill(folder):
    os.kill(await process_of(await running(folder)), signal.SIGKILL)


@pytest.mark.parametrize("name", ["store", "deep/" * 30])
async def test_one_that_dies_is_started_again_at_its_address(tmp_path, name, monkeypatch, caplog):
    monkeypatch.setattr(embedded, "WATCH_SECONDS", 0.01)
    folder = tmp_path / name
    async with private_server(folder) as url, private_server(folder):
        for deaths in (1, 2):
            assert await ask(url, "INCR", "deaths") == deaths
            await kill(folder)
            await eventually(lambda: running(folder))
        assert await ask(url, "GET", "deaths") == b"2"
    assert "has died" in caplog.text and await running(folder) is None


async def test_a_newcomer_that_finds_it_dead_keeps_the_address_that_others_know(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "WATCH_SECONDS", 60)
    folder = tmp_path / ("deep/" * 30)
    async with private_server(folder) as url:
        await kill(folder)
        async with private_server(folder) as again:
            assert again == url and await ask(url, "PING")


async def test_one_that_only_does_not_answer_gets_no_rival(tmp_path, monkeypatch):
    async def silent(folder):
        return None

    async with private_server(tmp_path) as url:
        process = await process_of(url)
        monkeypatch.setattr(embedded, "running", silent)
        monkeypatch.setattr(embedded, "START_SECONDS", 0.1)
        with pytest.raises(ServerError):
            async with private_server(tmp_path):
                pass
        assert await process_of(url) == process and not (tmp_path / "previous.log").exists()


async def test_a_start_that_fails_is_logged_and_tried_again(tmp_path, monkeypatch, caplog):
    async def logged():
        return "Bad file format" in caplog.text

    monkeypatch.setattr(embedded, "WATCH_SECONDS", 0.01)
    async with private_server(tmp_path) as url:
        await ask(url, "SET", "run", "waiting")
        [log] = (tmp_path / "appendonlydir").glob("*.incr.aof")
        whole = log.read_bytes()
        log.write_bytes(b"garbage\r\n" + whole)
        await kill(tmp_path)
        await eventually(logged)
        log.write_bytes(whole)
        await eventually(lambda: running(tmp_path))
        assert await ask(url, "GET", "run") == b"waiting"


async def test_users_share_one_server_and_the_last_to_leave_stops_it(tmp_path):
    first, second = private_server(tmp_path), private_server(tmp_path)
    urls = await asyncio.gather(first.__aenter__(), second.__aenter__())
    process = (await ask(urls[0], "INFO"))["process_id"]
    await first.__aexit__(None, None, None)
    assert (await ask(urls[1], "INFO"))["process_id"] == process
    await second.__aexit__(None, None, None)
    assert await running(tmp_path) is None


async def test_a_copy_of_the_folder_is_a_store_of_its_own(tmp_path):
    async with private_server(tmp_path / "live") as live:
        await ask(live, "SET", "run", "waiting")
    shutil.copytree(tmp_path / "live", tmp_path / "backup")
    async with private_server(tmp_path / "live") as live:
        async with private_server(tmp_path / "backup") as backup:
            assert await ask(backup, "GETSET", "run", "cancelled") == b"waiting"
        assert await ask(live, "GET", "run") == b"waiting"


async def test_damaged_data_is_named_and_left_as_it_is(tmp_path):
    async with private_server(tmp_path) as url:
        await ask(url, "SET", "run", "waiting")
    [log] = (tmp_path / "appendonlydir").glob("*.incr.aof")
    log.write_bytes(damaged := b"garbage\r\n" + log.read_bytes())
    with pytest.raises(ServerError, match=r"did not start: .*Bad file format"):
        async with private_server(tmp_path):
            pass
    assert log.read_bytes() == damaged


async def test_a_server_that_is_too_old_is_passed_over(tmp_path, monkeypatch):
    for name, version in (("redis-server", "6.2.7"), ("valkey-server", "8.1.0")):
        (tmp_path / name).write_text(f"#!/bin/sh\necho Server v={version} sha=00000000:0")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await server_program() == str(tmp_path / "valkey-server")
