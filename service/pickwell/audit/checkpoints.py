"""Each generation's arm state as of the cursor, so that nothing ever replays the log."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pickwell.audit.database import upsert
from pickwell.audit.schema import checkpoint_arms, checkpoints
from pickwell.domain.experiment import Experiment
from pickwell.statistics.packing import NO_DELAYS, unpack, untried_arm
from pickwell.statistics.state import State

_TOTALS = select(checkpoints.c["decisions", "rewards", "delays", "arrivals"]).where(
    checkpoints.c.generation == bindparam("generation")
)
_ARMS = select(checkpoint_arms.c.arm, checkpoint_arms.c.state).where(
    checkpoint_arms.c.generation == bindparam("generation")
)
_SOME_ARMS = _ARMS.where(checkpoint_arms.c.arm.in_(bindparam("arms", expanding=True)))


class Checkpoint(NamedTuple):
    decisions: int
    rewards: int
    delays: bytes
    arms: Mapping[int, bytes]  # packed; an arm that was never pulled is left out
    arrivals: bytes | None = None  # packed: see `arrivals`

    def state(self, experiment: Experiment, now_ms: int) -> State:
        untried = untried_arm(experiment.rules)
        arms = [self.arms.get(arm, untried) for arm in range(len(experiment.arms))]
        return unpack(arms, self.delays, now_ms)


def read(connection: Connection, generation: int, arms: Sequence[int] | None = None) -> Checkpoint:
    key = {"generation": generation}
    totals = connection.execute(_TOTALS, key).first() or (0, 0, NO_DELAYS, None)
    decisions, rewards, delays, arrivals = totals
    packed = connection.execute(_ARMS if arms is None else _SOME_ARMS, {**key, "arms": arms})
    return Checkpoint(decisions, rewards, delays, dict(packed.all()), arrivals)


def load(connection: Connection, experiment: Experiment, now_ms: int) -> State:
    return read(connection, experiment.generation).state(experiment, now_ms)


def save(connection: Connection, generation: int, checkpoint: Checkpoint) -> None:
    """Arms that the checkpoint leaves out stay as they are."""
    totals = checkpoint._asdict()
    arms = totals.pop("arms").items()
    upsert(connection, checkpoints, [{"generation": generation, **totals}])
    rows = [{"generation": generation, "arm": arm, "state": state} for arm, state in arms]
    upsert(connection, checkpoint_arms, rows)
