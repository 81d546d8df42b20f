"""Copies of the expiring keys in Redis, from which a rebuild brings them back."""

from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection, delete, select, tuple_

from pickwell.audit.bulk import find_many, upsert_many
from pickwell.audit.schema import memos
from pickwell.domain.events import Memo

_ROWS_AT_ONCE = 1_000

Key = tuple[int, str]  # a generation, and a record's key within it


def save(connection: Connection, saved: Iterable[tuple[int, Memo]]) -> None:
    upsert_many(connection, memos, [(generation, *memo) for generation, memo in saved])


def values(connection: Connection, keys: Collection[Key]) -> dict[Key, bytes]:
    found = find_many(connection, memos, ("generation", "key"), keys, "generation, key, value")
    return {(generation, key): value for generation, key, value in found}


def unexpired(connection: Connection, generation: int, now_ms: int) -> Iterator[list[Memo]]:
    wanted = select(memos.c.key, memos.c.value, memos.c.expires_ms).where(
        memos.c.generation == generation, memos.c.expires_ms > now_ms
    )
    rows = connection.execute(wanted, execution_options={"yield_per": _ROWS_AT_ONCE})
    for some in rows.partitions():
        yield [Memo(*row) for row in some]


def forget_expired(connection: Connection, now_ms: int) -> bool:
    """Delete some of the expired memos. True where more may be left."""
    key, expired = (memos.c.generation, memos.c.key), memos.c.expires_ms < now_ms
    some = select(*key).where(expired).limit(_ROWS_AT_ONCE)
    deleted = connection.execute(delete(memos).where(tuple_(*key).in_(some), expired))
    return deleted.rowcount == _ROWS_AT_ONCE
