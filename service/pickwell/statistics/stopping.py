"""When to stop: once settling on the leader is expected to cost less than the tolerance.

It is a bet with a small average cost, and no proof. Unlike a winner, it comes for equal arms too.
"""

import numpy as np
from scipy.special import ndtr

from pickwell.statistics.arrays import Bools, Floats, Ints
from pickwell.statistics.best_arm import Gaussian, expected_loss
from pickwell.statistics.evidence import Evidence
from pickwell.statistics.hierarchy import Hierarchy, Measured
from pickwell.statistics.outcomes import scatter
from pickwell.statistics.state import REWARDS, SQUARES, TOTAL

DEFAULT_TOLERANCE = 0.005
# On average, and other than 0. With fewer, one lucky streak can pass for a settled lead.
LEAST_REWARDS_BY_ARM = 50


def safe_in_simulation(evidence: Evidence, active: Bools, tolerance: float) -> tuple[Bools, Ints]:
    """By run: whether it is safe to conclude, and the leader. For a base rate that holds still."""
    count, sums = evidence.settled, evidence.sums
    spread = scatter(count, sums[TOTAL], sums[SQUARES])
    belief = Hierarchy(Measured.of(count, sums[TOTAL], spread, sums[REWARDS])).belief()
    leader = np.where(active, belief.mean, -np.inf).argmax(-1, keepdims=True)
    within = loss_is_within(belief, active, leader, tolerance)
    return within & has_enough_rewards(sums[REWARDS], active), leader[..., 0]


def has_enough_rewards(nonzero: Floats, active: Bools) -> Bools:
    return np.asarray((nonzero * active).sum(-1) >= LEAST_REWARDS_BY_ARM * active.sum(-1))


def loss_is_within(belief: Gaussian, active: Bools, leader: Ints, tolerance: float) -> Bools:
    """Whether the leader's expected loss is under `tolerance` times its mean."""
    mean, deviation = (np.take_along_axis(x, leader, -1) for x in (belief.mean, belief.deviation))
    allowed = tolerance * np.abs(mean[..., 0])
    # The loss lies between the largest and the sum of the losses to each rival alone. Those are
    # cheap, and mostly spare the quadrature.
    error = np.hypot(deviation, belief.deviation)
    z = (mean - belief.mean) / error
    rivals = active & (np.arange(z.shape[-1]) != leader)
    losses = rivals * error * (np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))
    within = np.asarray(losses.sum(-1) < allowed)
    if (unsure := ~within & (losses.max(-1) < allowed)).any():
        unsure_belief = Gaussian(belief.mean[unsure], belief.deviation[unsure])
        exact = expected_loss(unsure_belief, np.broadcast_to(active, z.shape)[unsure])
        within[unsure] = np.take_along_axis(exact, leader[unsure], -1)[:, 0] < allowed[unsure]
    return within
