"""When to stop: once settling on the leader is expected to cost less than the tolerance.

It is a bet with a small average cost, and no proof. Unlike a winner, it comes for equal arms too.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import ndtr

from pickwell.core.estimation.arrays import Bools, Floats, Ints
from pickwell.core.estimation.best_arm import Gaussian, expected_loss
from pickwell.core.estimation.delay import FEW_REWARDS
from pickwell.core.estimation.evidence import Evidence
from pickwell.core.estimation.state import REWARDS, SQUARES, TOTAL
from pickwell.core.inference.cells import Sum
from pickwell.core.inference.hierarchy import Hierarchy, Measured
from pickwell.core.inference.outcomes import scatter
from pickwell.core.inference.standing import Standing

# On average, and other than 0. With fewer, one lucky streak can pass for a settled lead.
LEAST_REWARDS_BY_ARM = 50
_LEAST_SHARE_IN = 0.5
# Rivals are seldom as slow as their rewards leave room for, so that case may cost this many times
# the tolerance. One with hardly any reward may well be.
_AT_WORST = 3.0

Objection = Literal[
    "rewards_due", "not_compared", "lead_changed", "few_rewards", "loss_too_high", "may_be_slow"
]


def objections(standing: Standing, tolerance: float) -> dict[Objection, Bools]:
    """By run, what speaks against concluding with the leader. It is safe where nothing does."""
    outcomes, comparison, active = standing.means.outcomes, standing.comparison, standing.active
    cells, leader = outcomes.cells, standing.leader
    pulls = cells.sums[Sum.PULLS] * active[cells.arm]
    settled = np.maximum(pulls * outcomes.arrived, cells.sums[Sum.REWARDS])
    mostly_in = np.vecdot(settled, active[cells.arm]) >= _LEAST_SHARE_IN * pulls.sum(-1)
    enough = has_enough_rewards(standing.measured.nonzero, active) | standing.has_winner
    is_untimed = (standing.rivals & (outcomes.nonzero <= FEW_REWARDS)).any(-1)
    at_worst = tolerance * np.where(is_untimed, 1, _AT_WORST)
    return {
        "rewards_due": ~mostly_in | (outcomes.least_visible[..., 0] == 0),
        "not_compared": np.asarray((standing.rivals & ~comparison.comparable).any(-1)),
        "lead_changed": np.asarray((standing.rivals & comparison.overtaken).any(-1)),
        "few_rewards": ~enough,
        "loss_too_high": ~loss_is_within(standing.belief, active, leader, tolerance),
        "may_be_slow": ~loss_is_within(if_rivals_are_slow(standing), active, leader, at_worst),
    }


def if_rivals_are_slow(standing: Standing) -> Gaussian:
    """The belief, if each rival has as many rewards to come as its own delays leave room for."""
    if (shares := standing.means.outcomes.shares_by_own_delays) is None:
        return standing.belief
    count = standing.measured.count * np.where(standing.rivals, shares.low, shares.likely)
    belief = Hierarchy(replace(standing.measured, count=count)).belief()
    return belief.times(standing.means.outcomes.values)


def safe_in_simulation(evidence: Evidence, active: Bools, tolerance: float) -> tuple[Bools, Ints]:
    """By run: whether it is safe to conclude, and the leader.

    It is the rule of `objections` for prompt rewards at a steady base rate, from plain sums.
    """
    count, sums = evidence.with_delays_doubted().settled, evidence.sums
    spread = scatter(count, sums[TOTAL], sums[SQUARES])
    measured = Measured(count=count, total=sums[TOTAL], scatter=spread, nonzero=sums[REWARDS])
    belief = Hierarchy(measured).belief().times(evidence.rules.worth)
    leader = np.where(active, belief.mean, -np.inf).argmax(-1, keepdims=True)
    within = loss_is_within(belief, active, leader, tolerance)
    return within & has_enough_rewards(measured.nonzero, active), leader[..., 0]


def has_enough_rewards(nonzero: Floats, active: Bools) -> Bools:
    return np.asarray((nonzero * active).sum(-1) >= LEAST_REWARDS_BY_ARM * active.sum(-1))


def loss_is_within(
    belief: Gaussian, active: Bools, leader: Ints, tolerance: Floats | float
) -> Bools:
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
        in_race = np.broadcast_to(active, z.shape)[unsure]
        arms, exact = in_race.any(0), np.zeros(in_race.shape)  # Thousands of arms may be retired.
        theirs = Gaussian(belief.mean[unsure][:, arms], belief.deviation[unsure][:, arms])
        exact[:, arms] = expected_loss(theirs, in_race[:, arms])
        within[unsure] = np.take_along_axis(exact, leader[unsure], -1)[:, 0] < allowed[unsure]
    return within
