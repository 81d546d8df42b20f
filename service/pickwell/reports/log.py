"""The decision log, a page at a time."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, Literal

from sqlalchemy import Row

from pickwell.audit import log
from pickwell.domain import limits
from pickwell.domain.choices import decode_choices
from pickwell.domain.decision_ids import DecisionToken
from pickwell.domain.errors import invalid
from pickwell.domain.events import RewardSource
from pickwell.domain.fields import Output, time_of, unix_ms_of
from pickwell.domain.pages import Limit, Page
from pickwell.reports.selection import Selection, find_generation
from pickwell.stores import Stores

_CURSOR = re.compile(r"([1-9][0-9]{0,8})-([1-9][0-9]{0,17})")


class LogQuery(Selection):
    order: Literal["oldest", "newest"] = "oldest"
    """Which come first."""
    cursor: str | None = None
    """The `next` of the page before."""
    limit: Limit = 100
    format: Literal["json", "csv", "jsonl"] | None = None
    """`json` is one page. `csv` and `jsonl` stream all that match, whatever the limit. If left
    out, the `Accept` header may name one."""

    def place(self) -> tuple[int | None, int | None]:
        """A generation and a number in it. A cursor holds both, so a reset cannot mix two runs."""
        if self.cursor is None:
            return self.generation, None
        found = _CURSOR.fullmatch(self.cursor)
        if not found or self.generation not in (None, int(found[1])):
            raise invalid("cursor must be the `next` of an earlier page of this log.")
        return int(found[1]), int(found[2])


class LoggedReward(Output):
    value: float
    rewarded_at: datetime
    late: bool
    """It came after the window, and was not learned from."""
    source: RewardSource
    """What the caller named: the decision's id, its subject or only its arm."""
    idempotency_key: str | None
    """The one that it was posted with, where that was needed to count it once."""


class LoggedDecision(Output):
    number: int
    """Its place in this generation's log, from 1."""
    decision_id: str | None
    """Shown only to a caller who may post rewards, since an id is the right to post a click."""
    decided_at: datetime
    arm: str
    probability: float | None
    """Null for a pull that a reward by arm brought with it."""
    eligible: list[str]
    """The arms that it could have had."""
    subject: str | None
    context: dict[str, Any] | None
    version: int
    """Of the experiment's definition."""
    reward: float | None
    """The sum of the rewards that came in time; null if none did."""
    rewards: list[LoggedReward]
    outcome: float | None
    """What is learned from: the reward, or 0 for silence unless missing rewards are ignored."""
    idempotency_key: str | None
    """The one that it was chosen with: its own, or its batch's."""


def plan(stores: Stores, name: str, query: LogQuery) -> tuple[int, range]:
    """The generation that the query is about, and the numbers of its matches, in their order."""
    span, (wanted, first) = query.span(), query.place()
    start_ms, end_ms = (unix_ms_of(time) if time else None for time in (span.start, span.end))
    with stores.database.read() as connection:
        generation = find_generation(connection, name, wanted).generation
        numbers = log.numbers(connection, generation, start_ms, end_ms)
    if query.order == "oldest":
        return generation, range(max(numbers.start, first or 0), numbers.stop)
    newest = min(numbers.stop - 1, first or numbers.stop)
    return generation, range(newest, numbers.start - 1, -1)


def page(stores: Stores, name: str, query: LogQuery, with_ids: bool) -> Page[LoggedDecision]:
    generation, numbers = plan(stores, name, query)
    rest, items, size = numbers[query.limit :], [], 0
    for entry in entries(stores, name, generation, numbers[: query.limit], with_ids):
        if size >= limits.MAX_PAGE_BYTES:
            rest = numbers[numbers.index(entry.number) :]
            break
        items.append(entry)
        size += len(entry.model_dump_json().encode())
    return Page[LoggedDecision](items=items, next=f"{generation}-{rest[0]}" if rest else None)


def entries(
    stores: Stores, name: str, generation: int, numbers: range, with_ids: bool
) -> Iterator[LoggedDecision]:
    """Each is made as it is asked for, since one may list a thousand arms."""
    with stores.database.read() as connection:
        experiment = find_generation(connection, name, generation)
        rows = log.decisions_numbered(connection, generation, numbers)
        rewards = log.rewards_of(connection, generation, ((row.arm, row.pull) for row in rows))
    arms = experiment.arms
    silence = 0.0 if experiment.missing_reward == "zero" else None

    @cache
    def names_of(choices: str) -> list[str]:
        return [arms[index].name for index in decode_choices(choices, len(arms)).nonzero()[0]]

    def id_of(row: Row[Any]) -> str | None:
        if not with_ids or row.probability is None:
            return None
        pull = (row.arm, row.pull, row.decided_ms, row.window_seconds, row.probability)
        return stores.signer.sign(DecisionToken(name, generation, row.epoch, row.batch, *pull))

    def entry(row: Row[Any]) -> LoggedDecision:
        own = rewards.get((row.arm, row.pull), [])
        in_time = [reward.value for reward in own if not reward.late]
        return LoggedDecision(
            number=row.number,
            decision_id=id_of(row),
            decided_at=time_of(row.decided_ms),
            arm=arms[row.arm].name,
            probability=row.probability,
            eligible=names_of(row.choices),
            subject=row.subject,
            context=row.context and json.loads(row.context),
            version=row.version,
            reward=sum(in_time) if in_time else None,
            rewards=[
                LoggedReward(
                    value=r.value,
                    rewarded_at=time_of(r.rewarded_ms),
                    late=r.late,
                    source=r.source,
                    idempotency_key=r.idempotency_key,
                )
                for r in own
            ],
            outcome=sum(in_time) if in_time else silence,
            idempotency_key=row.idempotency_key,
        )

    return map(entry, rows)
