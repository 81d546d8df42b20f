"""Memory, processor time and disk through a long run of decisions that are never rewarded."""

from contextlib import ExitStack

import psycopg
import typer

from benchmarks.speed.rig import Rig, busy_seconds, pickwell
from benchmarks.speed.rounds import print_table
from tests.support.postgres_server import PostgresServer
from tests.support.redis_server import RedisServer

_STAGE_SECONDS = 30
_ROLES = ("worker", "writer")


def main(stages: int = 10, postgresql: bool = False) -> None:
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer())
        postgres = stack.enter_context(PostgresServer()) if postgresql else None
        database_url = postgres and postgres.url
        rig = stack.enter_context(pickwell(redis_url=redis.url, database_url=database_url))
        rig.create("soaked")
        pids = {role: rig.service.pids(role)[0] for role in _ROLES} | {"Redis": redis.pid}
        if postgres:
            pids["PostgreSQL"] = postgres.pid
        before = {name: busy_seconds(pid) for name, pid in pids.items()}
        stored_before = _stored_bytes(rig, database_url)

        decisions = _soak(rig, redis, stages)

        for name, pid in pids.items():
            busy_us = (busy_seconds(pid) - before[name]) * 1e6
            print(f"{name}: {busy_us / decisions:.0f} µs of processor time a decision")
        stored = _stored_bytes(rig, database_url) - stored_before
        print(f"SQL: {stored / decisions:.0f} bytes a decision")
        rig.print_audit()


def _soak(rig: Rig, redis: RedisServer, stages: int) -> int:
    rows, decisions = [], 0
    with redis.client() as client:
        for _ in range(stages):
            decisions += rig.choose(["soaked"], connections=64, seconds=_STAGE_SECONDS).requests
            rig.client.get("/experiments/soaked/regret").raise_for_status()
            rows.append(
                [
                    f"{decisions:,}",
                    *(f"{rig.resident_mb(role):.0f}" for role in _ROLES),
                    f"{client.info('memory')['used_memory'] / 1e6:.2f}",
                    f"{client.dbsize()}",
                ]
            )
    print_table(["decisions", "worker MB", "writer MB", "Redis MB", "Redis keys"], rows)
    return decisions


def _stored_bytes(rig: Rig, postgres_url: str | None) -> int:
    if postgres_url is None:
        return sum(file.stat().st_size for file in rig.service.data_dir.glob("*.db*"))
    with psycopg.connect(postgres_url) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


if __name__ == "__main__":
    typer.run(main)
