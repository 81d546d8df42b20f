"""How far each shard's stream has been logged, and where its earlier epochs ended."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from pickwell.audit.schema import ended_epochs, shards
from pickwell.domain.events import Position


class Cursor(NamedTuple):
    shard: int
    position: Position
    changes: int  # how many changes of configuration the shard has had


def read_all(connection: Connection) -> list[Cursor]:
    rows = connection.execute(select(*shards.c[:4]).order_by(shards.c.shard))
    return [Cursor(shard, Position(epoch, batch), changes) for shard, epoch, batch, changes in rows]


def read(connection: Connection, shard: int) -> Cursor:
    return read_all(connection)[shard]


def lock(connection: Connection, shard: int) -> Cursor:
    """Hold back the shard's writers and changes until this transaction ends."""
    connection.execute(select(shards).where(shards.c.shard == shard).with_for_update())
    return read(connection, shard)


def advance(connection: Connection, cursor: Cursor, to: Position) -> bool:
    """False where another process has moved the cursor first."""
    epoch, batch = cursor.position
    moved = connection.execute(
        update(shards)
        .where(shards.c.shard == cursor.shard, shards.c.epoch == epoch, shards.c.batch == batch)
        .values(epoch=to.epoch, batch=to.batch)
    )
    return moved.rowcount == 1


def start_epoch(connection: Connection, cursor: Cursor, epoch: int) -> bool:
    if not advance(connection, cursor, Position(epoch, 0)):
        return False
    ended, last_batch = cursor.position
    if last_batch:
        row = {"shard": cursor.shard, "epoch": ended, "last_batch": last_batch}
        connection.execute(insert(ended_epochs), row)
    return True


def epoch_ends(connection: Connection, shard: int) -> list[Position]:
    ends = select(ended_epochs.c.epoch, ended_epochs.c.last_batch)
    return [Position(*row) for row in connection.execute(ends.where(ended_epochs.c.shard == shard))]


def count_change(connection: Connection, shard: int) -> int:
    """The next change's number. Holds the shard's lock, so changes commit in this order."""
    counted = update(shards).where(shards.c.shard == shard).values(changes=shards.c.changes + 1)
    number: int = connection.execute(counted.returning(shards.c.changes)).scalar_one()
    return number
