"""Moving events from the streams into SQL, exactly once, in a few statements for all experiments.

Rows and cursors commit together, and only where a cursor is where it was. Any number of processes
may therefore drain the same stream, or die while doing so.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from sqlalchemy import Connection

from pickwell.audit import checkpoints, cursors, log, memos
from pickwell.audit.cursors import Cursor
from pickwell.domain.events import Memo, Position
from pickwell.live.entries import Run, Stretch
from pickwell.live.guards import guard_name, with_pulls_marked
from pickwell.statistics.rules import Rules
from pickwell.stores import Stores

# Bounds the writer's memory, and how long it holds SQLite's one write lock.
MAX_STEPS = 10_000
# A checkpoint costs as much as logging some hundred events, and a reader replays those after it.
EVENTS_PER_CHECKPOINT = 1_000


def read_after(stores: Stores, cursor: Cursor, until: Position) -> Stretch:
    """Some of the entries after the cursor: none at a gap or at the end."""
    return stores.live.read_stream(
        cursor.shard, after=cursor.position, until=until, max_steps=MAX_STEPS
    )


def commit(stores: Stores, stretches: Mapping[Cursor, Stretch]) -> None:
    """Log what was read after each cursor, unless another process has logged it first."""
    with stores.database.write() as connection:
        locked = cursors.lock_all(connection, [cursor.shard for cursor in stretches])
        ours = {c.shard: s for c, s in stretches.items() if locked[c.shard].position == c.position}
        cursors.move(connection, [(shard, s.end, s.now_ms) for shard, s in ours.items()])
        _log(connection, {g: run for stretch in ours.values() for g, run in stretch.runs.items()})
    for shard, stretch in ours.items():
        stores.live.trim(shard, stretch.end)


def drain(stores: Stores, shard: int, until: Position) -> Iterator[None]:
    """Log all that can be, up to a position, yielding after each transaction."""
    cursor = stores.cursor(shard)
    while cursor.position < until:
        if (stretch := read_after(stores, cursor, until)).runs:
            commit(stores, {cursor: stretch})
        earlier, cursor = cursor, stores.cursor(shard)
        if not stretch.runs and cursor == earlier:
            return
        yield


def _log(connection: Connection, runs: Mapping[int, Run]) -> None:
    _drop_repeated_late_rewards(connection, runs)
    pending = log.append(connection, {g: (run.decisions, run.rewards) for g, run in runs.items()})
    written = [(g, memo) for g, run in runs.items() for memo in run.memos.values()]
    memos.save(connection, [*written, *_guards(connection, runs)])

    # Under even traffic all checkpoints fall due together, so each transaction takes on only a
    # few. Covering twice as many events as it logs, it still catches up.
    allowance = 2 * sum(len(run.decisions) + len(run.rewards) for run in runs.values())
    for generation in sorted(pending, key=pending.__getitem__, reverse=True):
        if allowance <= 0 or pending[generation] < EVENTS_PER_CHECKPOINT:
            break
        checkpoints.advance(connection, generation, _rules(runs[generation]))
        allowance -= pending[generation]


def _rules(run: Run) -> Rules:
    return Rules(
        silence_is_zero=run.terms["silence_is_zero"],
        step_size=run.terms.get("step_size"),
        initial_value=run.terms["initial_value"],
    )


def _drop_repeated_late_rewards(connection: Connection, runs: Mapping[int, Run]) -> None:
    """Redis cannot spot these once its guards have expired."""
    late = {(g, e.arm, e.pull) for g, run in runs.items() for e in run.rewards if e.late}
    rewarded = log.rewarded_among(connection, late)
    for generation in {generation for generation, _, _ in late}:
        run, kept = runs[generation], []
        for event in run.rewards:
            pull = (generation, event.arm, event.pull)
            if not (event.late and event.first and pull in rewarded):
                kept.append(event)
            rewarded.add(pull)
        run.rewards = kept


def _guards(connection: Connection, runs: Mapping[int, Run]) -> Iterator[tuple[int, Memo]]:
    pulls = defaultdict(list)
    for generation, run in runs.items():
        for event in run.rewards:
            if not event.late:
                pulls[generation, guard_name(event.arm, event.pull)].append(event.pull)
    stored = memos.values(connection, pulls)
    for (generation, name), marked in pulls.items():
        bits, run = with_pulls_marked(stored.get((generation, name)), marked), runs[generation]
        yield generation, Memo(name, bits, run.now_ms + run.terms["guard_ms"])
