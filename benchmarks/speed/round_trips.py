"""How often a request waits for Redis when two workers take turns, counted by a relay. Linux only.

A call is all that a worker sends on one connection before a reply comes, so a pipeline is one call.
Calls that are under way together make one round trip. Whatever a worker sends during a request is
counted, its background work included.
"""

import asyncio
import socket
import struct
import tempfile
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import httpx
import numpy as np
import psutil
import typer

from benchmarks.speed.rig import Rig, pickwell
from benchmarks.speed.rounds import print_table
from tests.support.redis_server import RedisServer

_SLOTS = 5
_HISTORY = 2_000
_CLICK_RATE = 0.03
# Like a network, so that calls which are sent together are seen to overlap.
_DELAY_SECONDS = 0.003


class Relay:
    """Passes connections on to Redis, and counts the calls of the processes in `watched`."""

    def __init__(self, redis_url: str) -> None:
        self._redis_path = redis_url.removeprefix("unix://")
        self._waiting: set[asyncio.StreamWriter] = set()
        self.watched: list[int] = []
        self.calls = self.round_trips = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        pid, *_ = struct.unpack("3i", peer)
        from_redis, to_redis = await asyncio.open_unix_connection(self._redis_path)

        async def forward() -> None:
            while data := await reader.read(1 << 20):
                if pid in self.watched and writer not in self._waiting:
                    self.calls += 1
                    self.round_trips += not self._waiting
                    self._waiting.add(writer)
                    await asyncio.sleep(_DELAY_SECONDS)
                to_redis.write(data)
            to_redis.close()

        async def back() -> None:
            while data := await from_redis.read(1 << 20):
                self._waiting.discard(writer)
                writer.write(data)
            self._waiting.discard(writer)
            writer.close()

        with suppress(ConnectionError, asyncio.CancelledError):
            await asyncio.gather(forward(), back())


def _cases(policy: str) -> dict[str, tuple[str, dict, float]]:
    """Each case's path, its body, and the seconds of quiet before each request."""
    several = [{"experiment": f"{policy} {number}"} for number in range(_SLOTS)]
    cases = {
        "/choose": ("/choose", several[0], 0),
        "/choose, after 0.2 s of quiet": ("/choose", several[0], 0.2),
    }
    for label, items in {"one experiment": several[:1] * _SLOTS, "five": several}.items():
        for distinct in (False, True):
            name = f"batch, {label}{', distinct' if distinct else ''}"
            cases[name] = ("/choose/batch", {"items": items, "distinct": distinct}, 0)
    return cases


async def _client_of(worker: int, rig: Rig, stack: AsyncExitStack) -> httpx.AsyncClient:
    """A client whose one connection that worker accepted."""
    headers = {"Authorization": f"Bearer {rig.app_key}"}
    for _ in range(200):
        client = httpx.AsyncClient(base_url=rig.service.url, headers=headers, trust_env=False)
        stream = (await client.get("/healthz")).extensions["network_stream"]
        peers = [connection.raddr for connection in psutil.Process(worker).net_connections("tcp")]
        if stream.get_extra_info("client_addr") in peers:
            stack.push_async_callback(client.aclose)
            return client
        await client.aclose()
    raise RuntimeError("One worker accepts every connection")


async def _count(relay: Relay, rig: Rig, case: tuple[str, dict, float], requests: int) -> list[str]:
    path, body, quiet_seconds = case
    rng, counts = np.random.default_rng(1), []
    async with AsyncExitStack() as stack:
        clients = [await _client_of(worker, rig, stack) for worker in relay.watched]
        for number in range(-len(clients), requests // 5 if quiet_seconds else requests):
            await asyncio.sleep(quiet_seconds)
            client = clients[number % len(clients)]
            relay.calls = relay.round_trips = 0
            answer = (await client.post(path, json=body)).raise_for_status().json()
            if number >= 0:  # Each worker's first may have to load the experiments.
                counts.append((relay.round_trips, relay.calls))
            for choice in answer.get("items", [answer]):
                if not choice["counted"]:
                    raise RuntimeError(f"An answer was not counted: {choice['reason']}")
                if rng.random() < _CLICK_RATE:
                    click = {"decision_id": choice["decision_id"]}
                    (await client.post("/reward", json=click)).raise_for_status()
    trips, calls = np.transpose(counts)
    figures = (f"{trips.mean():.2f}", f"{(trips <= 1).mean():.0%}", f"{calls.mean():.2f}")
    return [f"{np.median(trips):g}", *figures]


async def _measure(commit: str | None, policies: list[str], requests: int) -> list[list[str]]:
    rows = []
    async with AsyncExitStack() as stack:
        relay = Relay(stack.enter_context(RedisServer()).url)
        path = f"{stack.enter_context(tempfile.TemporaryDirectory())}/relay.sock"
        stack.callback((await asyncio.start_unix_server(relay.serve, path)).close)
        # What blocks runs in a thread, since the relay must go on meanwhile.
        serving = pickwell(commit, redis_url=f"unix://{path}", workers=2, redis_timeout_ms=10_000)
        rig = await asyncio.to_thread(serving.__enter__)
        stack.push_async_callback(asyncio.to_thread, serving.__exit__, None, None, None)
        relay.watched = rig.service.pids("worker")
        for policy in policies:
            for number in range(_SLOTS):
                name = f"{policy} {number}"
                await asyncio.to_thread(rig.create, name, policy=policy, history=_HISTORY)
            for label, case in _cases(policy).items():
                rows.append([policy, label, *await _count(relay, rig, case, requests)])
    return rows


def main(
    commit: Annotated[str | None, typer.Option(help="Count for this commit's code.")] = None,
    policy: Annotated[list[str] | None, typer.Option(help="auto and ucb unless told.")] = None,
    requests: int = 100,
) -> None:
    rows = asyncio.run(_measure(commit, policy or ["auto", "ucb"], requests))
    print_table(["policy", "request", "median round trips", "mean", "at most one", "calls"], rows)


if __name__ == "__main__":
    typer.run(main)
