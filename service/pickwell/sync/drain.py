"""Moving events from a stream into SQL, exactly once.

Rows, roll-ups, the checkpoint and the cursor commit together, and only if the cursor is where it
was. Any number of processes may therefore drain the same stream, or die while doing so.
"""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection

from pickwell.audit import arrivals, checkpoints, cursors, log, memos, rollups
from pickwell.audit.cursors import Cursor
from pickwell.domain.events import Memo, Position, Reward
from pickwell.live.entries import Run
from pickwell.live.guards import guard_name, with_pulls_marked
from pickwell.stores import Stores
from pickwell.sync.replay import replayed, touched_arms

# Bounds the writer's memory, and how long it holds SQLite's one write lock.
MAX_STEPS = 20_000


def drain_some(stores: Stores, cursor: Cursor, until: Position) -> int:
    """Log the entries after the cursor. Tells how many steps it read: none at a gap or the end."""
    shard = cursor.shard
    stretch = stores.live.read_stream(
        shard, after=cursor.position, until=until, max_steps=MAX_STEPS
    )
    if stretch.steps:
        with stores.database.write() as connection:
            if not cursors.advance(connection, cursor, stretch.end):
                return stretch.steps
            for generation, run in stretch.runs.items():
                _log(connection, generation, run)
        stores.live.trim(shard, stretch.end)
    return stretch.steps


def drain(stores: Stores, shard: int, until: Position) -> Iterator[None]:
    """Log all that can be, up to a position, yielding after each transaction."""
    cursor = stores.cursor(shard)
    while cursor.position < until:
        steps = drain_some(stores, cursor, until)
        earlier, cursor = cursor, stores.cursor(shard)
        if not steps and cursor == earlier:
            return
        yield


def _log(connection: Connection, generation: int, run: Run) -> None:
    checkpoint = checkpoints.read(connection, generation, touched_arms(run))
    log.append_decisions(connection, generation, checkpoint.decisions, run.decisions)
    rewards = log.with_circumstances(connection, generation, _new(connection, generation, run))
    log.append_rewards(connection, generation, checkpoint.rewards, rewards)
    rollups.add(connection, generation, run.decisions, rewards)
    memos.save(connection, generation, [*run.memos.values(), *_guards(connection, generation, run)])
    counted = replayed(checkpoint, run)._replace(
        decisions=checkpoint.decisions + len(run.decisions),
        rewards=checkpoint.rewards + len(rewards),
        arrivals=arrivals.with_rewards(checkpoint.arrivals, rewards),
    )
    checkpoints.save(connection, generation, counted)


def _new(connection: Connection, generation: int, run: Run) -> list[Reward]:
    """Without repeats of late rewards, which Redis cannot spot once its guards have expired."""
    late = [(event.arm, event.pull) for event in run.rewards if event.late]
    if not late:
        return run.rewards
    rewarded = set(log.rewards_of(connection, generation, late))
    kept = []
    for event in run.rewards:
        if not (event.late and event.first and (event.arm, event.pull) in rewarded):
            kept.append(event)
        rewarded.add((event.arm, event.pull))
    return kept


def _guards(connection: Connection, generation: int, run: Run) -> list[Memo]:
    pulls = defaultdict(list)
    for event in run.rewards:
        if not event.late:
            pulls[guard_name(event.arm, event.pull)].append(event.pull)
    stored = memos.values(connection, generation, pulls)
    expires_ms = run.now_ms + run.terms["guard_ms"]
    return [
        Memo(name, with_pulls_marked(stored.get(name), marked), expires_ms)
        for name, marked in pulls.items()
    ]
