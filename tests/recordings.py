"""Saves a store's keys and its Slack messages as JSON, and puts them back."""

import json

from signoff.agent.core.format import FORMAT

# The newest format that a release has written.
RELEASED_FORMAT = 2
READS = {
    b"hash": ["HGETALL"],
    b"list": ["LRANGE", 0, -1],
    b"set": ["SMEMBERS"],
    b"zset": ["ZRANGE", 0, -1, "WITHSCORES"],
    b"stream": ["XRANGE", "-", "+"],
}


def as_json(value):
    if isinstance(value, dict):
        return {as_json(name): as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [as_json(item) for item in value]
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


async def record(world, path, **notes):
    assert FORMAT > RELEASED_FORMAT, f"Format {FORMAT} has been released. A change to it needs a new FORMAT."
    connection, keys = world.store.connection, {}
    for key in sorted(await connection.command("KEYS", connection.key("*"))):
        # Strings hold only what expires.
        if read := READS.get(kind := await connection.command("TYPE", key)):
            stored = await connection.command(read[0], key, *read[1:])
            keys[key.decode().removeprefix(connection.prefix)] = as_json({kind: stored})
    messages = [
        {"channel": m.channel, "user": m.user, "ts": m.ts, "thread_ts": m.thread_ts, "text": m.text, "blocks": m.blocks}
        for m in world.slack.messages()
    ]
    lines = {
        "keys": "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(key)}" for name, key in keys.items()) + "\n}",
        "messages": "[\n" + ",\n".join(map(json.dumps, messages)) + "\n]",
        **{name: json.dumps(note) for name, note in notes.items()},
        "time": world.clock.now(),
    }
    path.write_text("{" + ",\n".join(f'"{name}": {value}' for name, value in lines.items()) + "}\n")


def writes(key, kind, value):
    match kind:
        case "hash":
            return [["HSET", key, *field] for field in value.items()]
        case "zset":
            return [["ZADD", key, score, member] for member, score in zip(value[::2], value[1::2], strict=True)]
        case "stream":
            return [["XADD", key, entry, *next(iter(fields.items()))] for entry, fields in value]
        case _:
            return [["RPUSH" if kind == "list" else "SADD", key, *value]]


async def restore(world, saved, monkeypatch):
    world.clock.advance(seconds=saved["time"] - world.clock.now())
    for name, stored in saved["keys"].items():
        for command in writes(world.store.connection.key(name), *next(iter(stored.items()))):
            words = (word.encode(errors="surrogateescape") if isinstance(word, str) else word for word in command[1:])
            await world.store.connection.command(command[0], *words)
    for message in saved["messages"]:
        with monkeypatch.context() as patch:
            patch.setattr(world.slack, "next_ts", lambda message=message: message.pop("ts"))
            world.slack.post(**{name: value for name, value in message.items() if name != "ts"}, options={})
