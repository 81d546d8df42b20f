"""Which arm leads, and whether it has won."""

from functools import cached_property

import numpy as np

from pickwell.core.estimation.arrays import Bools, Ints
from pickwell.core.estimation.best_arm import Gaussian, expected_loss
from pickwell.core.inference.arm_means import LEAST_UNBOUNDED_REWARDS, ArmMeans
from pickwell.core.inference.comparison import Comparison, compare
from pickwell.core.inference.hierarchy import Hierarchy


class Standing:
    """Among the `active` arms. `leader` has an arms axis of length one.

    Where arms have values, `belief` and `comparison` are in money, at the present ones.
    """

    def __init__(self, means: ArmMeans, active: Bools) -> None:
        self.means = means
        self.active = active
        self.measured = means.measured(faded=True)
        belief = Hierarchy(self.measured).belief().times(means.outcomes.values)
        tried = active & means.known
        candidates = np.where(tried.any(-1, keepdims=True), tried, active)
        believed = np.where(candidates, belief.mean, -np.inf)
        self.leader: Ints = believed.argmax(-1, keepdims=True)
        self.rivals = active & (np.arange(len(active)) != self.leader)
        self.comparison = self.compare(self.leader)
        self.belief = Gaussian(belief.mean, np.hypot(belief.deviation, self.comparison.burst_error))

    def compare(self, arm: Ints) -> Comparison:
        return compare(self.means.outcomes.in_money, arm)

    @cached_property
    def expected_loss(self) -> float:
        """The reward per decision that keeping the leader is expected to give up. For one run."""
        return float(expected_loss(self.belief, self.active)[self.leader.item()])

    @cached_property
    def unmeasured(self) -> Bools:
        """The arms whose rewards might be of any size, for all that has been seen."""
        outcomes = self.means.outcomes
        few = outcomes.nonzero < LEAST_UNBOUNDED_REWARDS
        return self.active & few & (outcomes.rules.reward_range is None)

    @cached_property
    def has_winner(self) -> Bools:
        unbeaten = self.rivals & ~self._beaten_by(self.leader, self.comparison)
        return np.asarray(self.rivals.any(-1) & ~unbeaten.any(-1))

    @cached_property
    def beaten(self) -> Bools:
        """The rivals that are worse, beyond doubt, than the leader or the busiest active arm.

        A leader that is new has proved little yet, which takes nothing from what others have.
        """
        outcomes = self.means.outcomes
        beaten = self._beaten_by(self.leader, self.comparison)
        busiest = np.where(self.active, outcomes.count, -1).argmax(-1, keepdims=True)
        if (busiest != self.leader).any():
            beaten |= self._beaten_by(busiest, self.compare(busiest))
        return np.asarray(self.rivals & beaten)

    def _beaten_by(self, arm: Ints, comparison: Comparison) -> Bools:
        unmeasured = self.unmeasured | np.take_along_axis(self.unmeasured, arm, -1)
        return (comparison.lead > comparison.radius) & ~comparison.overtaken & ~unmeasured
