"""The stream's entries, read back as events."""

from dataclasses import dataclass, field

import orjson

from pickwell.domain.choices import with_arm
from pickwell.domain.events import Decision, Memo, Position, Reward, RewardSource
from pickwell.live.steps import LoggedReward, Step, Terms


@dataclass
class Run:
    """One generation's events from a stretch of the stream, in order."""

    terms: Terms  # as last used
    now_ms: int
    decisions: list[Decision] = field(default_factory=list)
    rewards: list[Reward] = field(default_factory=list)
    memos: dict[str, Memo] = field(default_factory=dict)


@dataclass
class Stretch:
    """Consecutive entries of one stream."""

    end: Position
    runs: dict[int, Run] = field(default_factory=dict)  # by generation
    steps: int = 0
    now_ms: int = 0

    def extend(self, entry_id: bytes, fields: dict[bytes, bytes]) -> bool:
        """Add an entry; False, and nothing added, where it is not the very next one."""
        epoch, batch = map(int, entry_id.split(b"-"))
        if (epoch, batch - 1) != self.end:
            return False
        self.end = Position(epoch, batch)
        terms: Terms = orjson.loads(fields[b"terms"])
        self.now_ms = now_ms = int(fields[b"now"])
        if (run := self.runs.get(terms["generation"])) is None:
            run = self.runs[terms["generation"]] = Run(terms, now_ms)
        run.terms, run.now_ms = terms, now_ms

        shared = (terms["version"], epoch, batch, terms["window_seconds"])
        steps: list[Step] = orjson.loads(fields[b"steps"])
        self.steps += len(steps) or 1
        for step, outcome in zip(steps, orjson.loads(fields[b"outcomes"]), strict=True):
            if type(outcome) is int:
                drawn = (step["arm"], outcome, now_ms, step["probability"], step["choices"])
                given = (step.get("subject"), step.get("context"))
                run.decisions.append(Decision._make((*drawn, *given, *shared, _key(step))))
            elif outcome[0] in ("applied", "late"):
                logged = LoggedReward._make(outcome)
                reward = _reward(step, logged, terms, now_ms)
                if logged.is_new_pull:
                    brought = (reward.arm, reward.pull, now_ms, None, reward.choices, None, None)
                    run.decisions.append(Decision._make((*brought, *shared, None)))
                run.rewards.append(reward)
        for name, value, expires_ms in orjson.loads(fields[b"memos"]):
            run.memos[name] = Memo(name, value.encode(), expires_ms)
        return True


def _reward(step: Step, logged: LoggedReward, terms: Terms, now_ms: int) -> Reward:
    source: RewardSource = "decision" if "ticket" in step else "arm" if "arm" in step else "subject"
    late = logged.status == "late"
    return Reward(
        arm=logged.arm,
        pull=logged.pull,
        rewarded_ms=now_ms,
        value=float(step["value"]),
        late=late,
        source=source,
        first=("once" in step or not terms["sums"]) if late else logged.first,
        previous=float(logged.previous),
        position=logged.position,
        decided_ms=logged.decided_ms,
        probability=logged.probability or None,
        choices=with_arm(terms["active"], logged.arm),  # until the writer looks up its decision's
        idempotency_key=_key(step),
    )


def _key(step: Step) -> str | None:
    """As its caller sent it: without the kind of request before it, or a batch's place after it."""
    return step["receipt"].partition(":")[2].partition("\t")[0] if "receipt" in step else None
