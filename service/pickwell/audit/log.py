"""The raw log: a row for each decision and each reward, numbered within its generation."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, bindparam, func, literal_column, select

from pickwell.audit.database import insert_many
from pickwell.audit.schema import decisions, rewards
from pickwell.domain.events import Decision, Reward

Pull = tuple[int, int]  # an arm, and the pull's place among that arm's

_PULLS_PER_QUERY = 5_000


def _by_pull(table: Table, generation: str, *columns: str) -> Select[Any]:
    return select(table.c.pull, *(table.c[column] for column in columns)).where(
        literal_column(generation) == bindparam("generation"),
        table.c.arm == bindparam("arm"),
        table.c.pull.in_(bindparam("pulls", expanding=True)),
    )


_CIRCUMSTANCES = _by_pull(decisions, "generation + 0", "decided_ms", "probability", "choices")
_REWARDS = _by_pull(
    rewards, "generation", "rewarded_ms", "value", "late", "source", "idempotency_key"
)


def append_decisions(
    connection: Connection, generation: int, logged: int, events: Sequence[Decision]
) -> None:
    rows = [(generation, number, *event) for number, event in enumerate(events, logged + 1)]
    insert_many(connection, decisions, rows)


def append_rewards(
    connection: Connection, generation: int, logged: int, events: Sequence[Reward]
) -> None:
    rows = [
        (generation, e.arm, e.pull, number, *e[2:7], e.idempotency_key)
        for number, e in enumerate(events, logged + 1)
    ]
    insert_many(connection, rewards, rows)


def with_circumstances(
    connection: Connection, generation: int, events: Sequence[Reward]
) -> list[Reward]:
    """The rewards, each with the time, probability and choices of its decision, unless pruned."""
    pulls = ((event.arm, event.pull) for event in events)
    known = {pull: row[1:] for pull, row in _rows(connection, _CIRCUMSTANCES, generation, pulls)}
    return [Reward._make(e[:9] + known.get((e.arm, e.pull), e[9:12]) + e[12:]) for e in events]


def rewards_of(
    connection: Connection, generation: int, pulls: Iterable[Pull]
) -> dict[Pull, list[Row[Any]]]:
    found = defaultdict(list)
    for pull, row in _rows(connection, _REWARDS.order_by(rewards.c.number), generation, pulls):
        found[pull].append(row)
    return dict(found)


def numbers(
    connection: Connection, generation: int, start_ms: int | None = None, end_ms: int | None = None
) -> range:
    """The numbers of the decisions that are kept, and were made from `start_ms` to `end_ms`."""
    number, of_generation = decisions.c.number, decisions.c.generation == generation
    first = connection.scalar(select(func.min(number)).where(of_generation)) or 1
    last = connection.scalar(select(func.max(number)).where(of_generation)) or 0
    kept = range(first, last + 1)

    # Times rise with the numbers, so a search does the work of an index that would slow the writer.
    def time_of(wanted: int) -> int:
        time = select(decisions.c.decided_ms).where(of_generation, number == wanted)
        return connection.scalar(time) or 0

    start, end = (
        None if time_ms is None else bisect_left(kept, time_ms, key=time_of)
        for time_ms in (start_ms, end_ms)
    )
    return kept[start:end]


def decisions_numbered(connection: Connection, generation: int, wanted: range) -> list[Row[Any]]:
    """In the range's order, which may be falling."""
    if not wanted:
        return []
    number = decisions.c.number
    rows = select(decisions).where(
        decisions.c.generation == generation, number.between(min(wanted), max(wanted))
    )
    return list(connection.execute(rows.order_by(number if wanted.step > 0 else number.desc())))


def _rows(
    connection: Connection, query: Select[Any], generation: int, pulls: Iterable[Pull]
) -> Iterator[tuple[Pull, Row[Any]]]:
    by_arm = defaultdict(set)
    for arm, pull in pulls:
        by_arm[arm].add(pull)
    for arm, wanted in by_arm.items():
        ordered = sorted(wanted)
        for start in range(0, len(ordered), _PULLS_PER_QUERY):
            some = ordered[start : start + _PULLS_PER_QUERY]
            given = {"generation": generation, "arm": arm, "pulls": some}
            for row in connection.execute(query, given).all():
                yield (arm, row[0]), row
