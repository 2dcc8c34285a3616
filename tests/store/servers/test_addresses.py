"""Every kind of REDIS_URL carries a run from request to answer, and through a failover."""

import asyncio
from urllib.parse import quote

import pytest
from signoff.store.redis.connection import Connection, Unavailable

PASSWORD = "p@ss/w:rd,1"
LOGIN = f":{quote(PASSWORD, safe='')}@"


async def until_writable(world):
    connection = world.bots[0].service.backend.store.connection
    for _ in range(300):
        try:
            return await connection.command("SET", connection.key("probe"), 1)
        except Unavailable as error:
            cause = error
            await asyncio.sleep(0.1)
    raise cause


async def refusal(url):
    connection = Connection(url, "test")
    with pytest.raises(Unavailable) as raised:
        await connection.command("EXISTS", connection.prefix)
    await connection.close()
    return str(raised.value)


async def test_tls_with_a_user_that_may_touch_only_its_namespace(servers, shop, world):
    rights = f"~{{{world.namespace}}}:* +@all -@dangerous +info"
    server = servers.start(f"user bot on >{PASSWORD} {rights}", tls=True, password="other")
    await server.ask("PING")
    await shop.open(f"rediss://bot{LOGIN}{server.host}/2?ssl_ca_certs={servers.ca}")
    await shop.approve(await shop.wait_for_approval())
    assert shop.refunds == ["A-1"]
    assert list(await server.ask("INFO", "keyspace")) == ["db2"]


@pytest.mark.parametrize("scheme", ["rediss", "rediss+cluster", "rediss+sentinel"])
async def test_a_certificate_from_an_unknown_authority_is_refused(servers, scheme):
    server = servers.start(tls=True)
    await server.ask("PING")
    assert "certificate verify failed" in await refusal(f"{scheme}://{server.host}/0")


@pytest.mark.parametrize("scheme", ["redis", "redis+cluster", "redis+sentinel"])
async def test_a_wrong_password_is_named_as_the_cause_and_not_shown(servers, scheme):
    server = servers.start(password=PASSWORD)
    await server.ask("PING")
    query = "?sentinel_password=hunter2-hunter2" if "sentinel" in scheme else ""
    cause = await refusal(f"{scheme}://:hunter2-hunter2@{server.host}/0{query}")
    assert "invalid username-password pair" in cause and "hunter2" not in cause


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://127.0.0.1:1", "needs the service's name"),
        ("redis+cluster://127.0.0.1:1/3", "only database 0"),
        ("redis+cluster://127.0.0.1:first", "Port"),
    ],
)
def test_a_wrong_address_is_refused_before_connecting(url, cause):
    with pytest.raises(ValueError, match=cause):
        Connection(url, "test")


async def test_a_waiting_run_outlives_a_sentinel_failover(servers, shop, world):
    first = servers.start("repl-diskless-sync-delay 0", tls=True, password=PASSWORD)
    await first.ask("PING")
    second = servers.start(f"replicaof 127.0.0.1 {first.port}", tls=True, password=PASSWORD)
    await second.ask("INFO", until=lambda info: info["master_link_status"] == "up")
    watching = [f"monitor main 127.0.0.1 {first.port} 1", f"auth-pass main {PASSWORD}"]
    watching += ["down-after-milliseconds main 1500", "failover-timeout main 3000"]
    sentinel = servers.start(*(f"sentinel {line}" for line in watching), tls=True, password="watch", sentinel=True)
    await sentinel.ask("SENTINEL", "REPLICAS", "main", until=lambda found: found and b"ok" in found[0])
    gone = servers.start()
    gone.kill()
    options = f"ssl_ca_certs={servers.ca}&sentinel_password=watch"
    await shop.open(f"rediss+sentinel://{LOGIN}{gone.host},{sentinel.host}/main?{options}")
    card = await shop.wait_for_approval()
    await caught_up(first, second)

    first.kill()
    await until_writable(world)
    await shop.approve(card)
    assert shop.refunds == ["A-1"]


async def test_a_waiting_run_outlives_a_cluster_failover(servers, shop, world):
    *masters, spare = nodes = [servers.cluster_node(tls=True, password=PASSWORD) for _ in range(4)]
    slot = await spare.ask("CLUSTER", "KEYSLOT", f"{{{world.namespace}}}:")
    for number, node in enumerate(masters):
        await node.ask("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        await node.ask("CLUSTER", "ADDSLOTSRANGE", number * 5462, min(number * 5462 + 5461, 16383))
    for node in nodes:
        bus = (await node.ask("CONFIG GET", "cluster-port"))["cluster-port"]
        for other in nodes:
            await other.ask("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
    for node in nodes:
        await node.ask(
            "CLUSTER", "NODES", until=lambda known: known.count(b" connected") == 4 and b"handshake" not in known
        )
    owner = masters[slot // 5462]
    await spare.ask("CLUSTER", "REPLICATE", await owner.ask("CLUSTER", "MYID"))
    for node in nodes:
        await node.ask("CLUSTER", "INFO", until=lambda info: b"cluster_state:ok" in info)
        await node.ask("CLUSTER", "NODES", until=lambda known: b"slave" in known)
    await shop.open(f"rediss+cluster://{LOGIN}{owner.host},{spare.host}?ssl_ca_certs={servers.ca}")
    card = await shop.wait_for_approval()
    [warning] = await world.store.connection.warnings()
    assert "does not persist" in warning
    assert (await world.store.work.oldest())[0] == 0
    await caught_up(owner, spare)

    # Only now, or a busy machine could set off a failover while the cluster is still being put together.
    for node in nodes:
        await node.ask("CONFIG SET", "cluster-node-timeout", 2000)
    owner.kill()
    await until_writable(world)
    await shop.approve(card)
    assert shop.refunds == ["A-1"]


async def caught_up(master, replica):
    written = (await master.ask("INFO"))["master_repl_offset"]
    await replica.ask("INFO", until=lambda i: i["master_link_status"] == "up" and i["slave_repl_offset"] >= written)
