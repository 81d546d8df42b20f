"""Drawing an arm for one visitor, from the model that the learner has published."""

import random
from bisect import bisect_right
from itertools import accumulate

from pickwell.contextual.model import Model
from pickwell.contextual.packing import model_for
from pickwell.decisions.draws import ReusedDraws
from pickwell.domain.choices import decode_choices
from pickwell.domain.experiment import Experiment
from pickwell.domain.features import MAX_VALUES
from pickwell.domain.fields import Context
from pickwell.live.snapshot import Snapshot


class FeatureDraws(ReusedDraws):
    """The model arrives with the state. Until there is one that fits, the pooled vector serves."""

    _packed: bytes | None = None
    _model: Model | None = None

    def load(self, snapshot: Snapshot) -> None:
        super().load(snapshot)
        if snapshot.model != self._packed:
            self._packed = snapshot.model
            self._model = model_for(self._experiment.features, self._packed)

    def draw(self, choices: str, context: Context | None = None) -> tuple[int, float]:
        if (model := self._model) is None:
            return super().draw(choices)
        allowed = decode_choices(choices, len(self._experiment.arms))
        vector = model.by_arm(model.rows_in(context), allowed, self._experiment.floors)
        if vector is None:
            return super().draw(choices)
        chances = vector.tolist()
        sums = list(accumulate(chances))
        arm = bisect_right(sums, random.random() * sums[-1])
        return arm, chances[arm]


def rough_model_bytes(experiment: Experiment) -> int:
    """The most that its model takes in a worker, packed and unpacked."""
    return len(experiment.features) * MAX_VALUES * (200 + 32 * len(experiment.arms))
