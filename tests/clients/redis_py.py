"""Calls redis-py's own field-TTL methods against a running server.

Usage: redis_py.py standalone|cluster PORT
"""

import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import redis
from redis.commands.core import HashDataPersistOptions

HOST = "127.0.0.1"
DEADLINE = 4_000_000_000
"""A Unix time in seconds that no run reaches."""


def session(client: Any, key: str) -> Iterator[tuple[Any, Any]]:
    """Makes calls on a client or a pipeline, yielding each result with the right one."""
    when = datetime.fromtimestamp(DEADLINE).astimezone()
    only_new = HashDataPersistOptions.FNX
    yield client.hset(key, mapping={"a": 1, "b": 2, "c": 3}), 3
    yield client.hexpire(key, timedelta(hours=1), "a", "none"), [1, -2]
    yield client.hpexpire(key, 3_600_000, "a", "b", nx=True), [0, 1]
    yield client.hexpireat(key, when, "a", "c", gt=True), [1, 0]
    yield client.hpexpireat(key, DEADLINE * 1000 + 1, "b", xx=True), [1]
    yield client.hexpiretime(key, "a", "b", "c"), [DEADLINE, DEADLINE + 1, -1]
    yield client.hpexpiretime(key, "a"), [DEADLINE * 1000]
    yield client.hpersist(key, "b", "c"), [1, -1]
    yield client.httl(key, "b", "none"), [-1, -2]
    yield client.hpttl(key, "b", "none"), [-1, -2]
    yield client.hsetex(key, "d", 4, exat=DEADLINE), 1
    yield client.hsetex(key, "d", 0, ex=60, data_persist_option=only_new), 0
    yield client.hsetex(key, "d", 5, keepttl=True), 1
    yield client.hincrby(key, "d", 2), 7
    yield client.hexpiretime(key, "d"), [DEADLINE]
    yield client.hgetex(key, "d", "none", persist=True), ["7", None]
    yield client.hgetdel(key, "b", "none"), ["2", None]
    yield client.hexpire(key, 0, "c"), [2]
    yield client.hgetall(key), {"a": "1", "d": "7"}
    yield client.hscan(key, match="a", no_values=True), (0, ["a"])
    yield client.type(key), "hash"
    yield client.delete(key), 1


def expect(got: Any, want: Any) -> None:
    """Ends the run unless the two are equal."""
    if got != want:
        raise AssertionError(f"got {got!r}, expected {want!r}")


def call_directly(client: Any, keys: list[str]) -> None:
    """Runs the session on each key, a call at a time."""
    for key in keys:
        for got, want in session(client, key):
            expect(got, want)


def call_in_pipeline(pipeline: Any, keys: list[str]) -> None:
    """Queues the session for every key, and runs it all at once."""
    wanted = [want for key in keys for _, want in session(pipeline, key)]
    expect(pipeline.execute(), wanted)


def main() -> None:
    """Tries each way of calling, in RESP2 and RESP3."""
    topology, port = sys.argv[1:]
    connect: Any = {"standalone": redis.Redis, "cluster": redis.RedisCluster}[topology]
    # In a cluster these fall in each third of the slots.
    keys = ["{a}session", "{b}session", "{c}session"]
    for protocol in (2, 3):
        client = connect(
            host=HOST,
            port=int(port),
            protocol=protocol,
            decode_responses=True,
            socket_timeout=60,
        )
        call_directly(client, keys)
        call_in_pipeline(client.pipeline(transaction=False), keys)
        # The cluster client leaves the replies of a transaction unparsed, on any server.
        if topology == "standalone":
            call_in_pipeline(client.pipeline(transaction=True), keys)
        client.close()


if __name__ == "__main__":
    main()
