"""Experiments' definitions, and the record of every change to them."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Select, func, insert, select, update

from pickwell.audit.schema import changes, generations
from pickwell.domain.changes import Change
from pickwell.domain.experiment import Experiment
from pickwell.domain.fields import compact_json, time_of, unix_ms_of
from pickwell.domain.shards import shard_of
from pickwell.domain.stored import read_stored

_RUNNING = generations.c.ended_ms.is_(None)
_DEFINITIONS = select(generations.c.definition)


class Publication(NamedTuple):
    """What one change asks of Redis."""

    number: int
    name: str
    generation: int
    version: int
    definition: str | None


def find(connection: Connection, name: str, generation: int | None = None) -> Experiment | None:
    """The running experiment of that name, or one of its generations as it last stood."""
    which = _RUNNING if generation is None else generations.c.generation == generation
    found = _parsed(connection, _DEFINITIONS.where(generations.c.name == name, which))
    return found[0] if found else None


def last_url(connection: Connection, name: str, generation: int, arm: int) -> str | None:
    """Where the arm last led, even if it has since lost its URL."""
    definitions = select(changes.c.definition).order_by(changes.c.version.desc())
    definitions = definitions.where(changes.c.name == name, changes.c.generation == generation)
    with connection.scalars(definitions.where(changes.c.definition.is_not(None))) as texts:
        for text in texts:
            arms = read_stored(Experiment, text).arms
            if arm < len(arms) and arms[arm].url:
                return arms[arm].url
    return None


def running_in(connection: Connection, shard: int) -> list[Experiment]:
    return _parsed(connection, _DEFINITIONS.where(_RUNNING, generations.c.shard == shard))


def running_versions(connection: Connection) -> dict[str, int]:
    versions = select(generations.c.name, generations.c.version).where(_RUNNING)
    return dict(connection.execute(versions).all())


def running_names(connection: Connection, after: str = "", limit: int | None = None) -> list[str]:
    names = select(generations.c.name).where(_RUNNING, generations.c.name > after)
    return list(connection.scalars(names.order_by(generations.c.name).limit(limit)))


def all_names(connection: Connection) -> Sequence[str]:
    """Those of deleted experiments too."""
    return connection.scalars(select(generations.c.name).distinct().order_by("name")).all()


def generation_numbers(connection: Connection, name: str) -> Sequence[int]:
    numbers = select(generations.c.generation).where(generations.c.name == name)
    return connection.scalars(numbers.order_by(generations.c.generation)).all()


def last_version(connection: Connection, name: str) -> int:
    return connection.scalar(select(func.max(changes.c.version)).where(changes.c.name == name)) or 0


def start_generation(connection: Connection, name: str) -> int:
    """Number a new generation; `record` gives it its definition."""
    row = insert(generations).values(name=name, shard=shard_of(name), version=0, definition="")
    number: int = connection.execute(row.returning(generations.c.generation)).scalar_one()
    return number


def end_generation(connection: Connection, generation: int, now_ms: int) -> None:
    row = update(generations).where(generations.c.generation == generation)
    connection.execute(row.values(ended_ms=now_ms))


def record(
    connection: Connection, number: int, name: str, change: Change, result: Experiment | None
) -> None:
    definition = result and result.model_dump_json()
    if definition:
        row = update(generations).where(generations.c.generation == change.generation)
        connection.execute(row.values(version=change.version, definition=definition))
    connection.execute(
        insert(changes).values(
            shard=shard_of(name),
            number=number,
            name=name,
            generation=change.generation,
            version=change.version,
            changed_ms=unix_ms_of(change.changed_at),
            kind=change.kind,
            actor=change.actor,
            details=compact_json(change.details),
            definition=definition,
        )
    )


def publications_after(connection: Connection, shard: int, number: int) -> list[Publication]:
    wanted = select(*(changes.c[field] for field in Publication._fields))
    wanted = wanted.where(changes.c.shard == shard, changes.c.number > number)
    return [Publication(*row) for row in connection.execute(wanted.order_by(changes.c.number))]


def history(connection: Connection, name: str, before: int | None, limit: int) -> list[Change]:
    """Newest first."""
    wanted = select(*(column for column in changes.c if column is not changes.c.definition))
    wanted = wanted.where(changes.c.name == name).order_by(changes.c.version.desc()).limit(limit)
    if before is not None:
        wanted = wanted.where(changes.c.version < before)
    return [
        Change(
            version=row.version,
            generation=row.generation,
            changed_at=time_of(row.changed_ms),
            kind=row.kind,
            actor=row.actor,
            details=json.loads(row.details),
        )
        for row in connection.execute(wanted)
    ]


def _parsed(connection: Connection, definitions: Select[str]) -> list[Experiment]:
    return [read_stored(Experiment, text) for text in connection.scalars(definitions)]
