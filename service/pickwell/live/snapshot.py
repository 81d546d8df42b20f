"""An experiment as Redis held it at one moment, and the fields of its hash."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from pickwell.domain.events import Position
from pickwell.domain.experiment import Experiment
from pickwell.domain.stored import read_stored
from pickwell.live.scripts import recovering
from pickwell.statistics.packing import NO_DELAYS, ROW_BYTES, unpack, untried_arm
from pickwell.statistics.state import State

_NEWEST_BYTES = 2 * ROW_BYTES


@dataclass
class Snapshot:
    experiment: Experiment
    position: Position
    now_ms: int
    revision: int  # grows by one with each batch that changes the state
    fields: dict[bytes, bytes]

    @classmethod
    def parse(cls, reply: Sequence[Any] | None, known: "Snapshot | None" = None) -> Self | None:
        """Read a reply of `lua/read.lua`; None where there is no such experiment."""
        if reply is None:
            raise recovering()
        epoch, batch, now_ms = reply[:3]
        fields = dict(zip(reply[3::2], reply[4::2], strict=True))
        if not fields:
            return None
        if known and b"definition" not in fields:
            experiment = known.experiment
        else:
            experiment = read_stored(Experiment, fields.pop(b"definition"))
        return cls(experiment, Position(epoch, batch), now_ms, int(fields[b"revision"]), fields)

    @property
    def definition_tag(self) -> str:
        return f"{self.position.epoch}:{self.experiment.generation}:{self.experiment.version}"

    def state(self) -> State:
        untried, field = untried_arm(self.experiment.rules), self.fields.get
        arms = [
            field(newest, untried) + field(history, b"")
            for newest, history in map(_field_names, range(len(self.experiment.arms)))
        ]
        return unpack(arms, field(b"delays", NO_DELAYS), self.now_ms)


def state_fields(arms: Mapping[int, bytes], delays: bytes) -> Iterator[tuple[bytes, bytes]]:
    yield b"delays", delays
    for arm, packed in arms.items():
        newest, history = _field_names(arm)
        yield newest, packed[:_NEWEST_BYTES]
        if len(packed) > _NEWEST_BYTES:
            yield history, packed[_NEWEST_BYTES:]


@cache
def _field_names(arm: int) -> tuple[bytes, bytes]:
    return b"arm:%d" % arm, b"history:%d" % arm
