"""Separates what an arm earns from when, and to which audience, it happened to be served.

An outcome's mean is taken to be `floor + level * (the arm's mean - floor)`, with a level for each
spell and choice set. Levels cost precision, so they stay at 1 until the data show that they move.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from pickwell.statistics.arrays import Bools, Floats
from pickwell.statistics.cells import ratio
from pickwell.statistics.outcomes import Outcomes, Pooled

_PERIODS_IN_A_SPELL = 6
# A lasting step, or a keener audience, shows sooner in a few long spells than in many short ones.
_LONG_SPELLS = (1, 4)
_FALSE_ALARMS = 0.002
# A stratum's surprise is damped by this many typical rewards.
_DAMPING_REWARDS = 2.0
# Each level is drawn towards 1 by this many. More would add up over the spells, and bend the fit.
_PRIOR_REWARDS = 0.2
_FITTING_ROUNDS = 20
# All arms step at once, so two that are only ever compared with each other must go about half way.
_STEP = 0.6


@dataclass(frozen=True)
class BaseRate:
    """`moves` and `floor` have an arms axis of length one."""

    moves: Bools
    floor: Floats  # 0, unless rewards can be negative
    level: Floats  # by cell; 1 on average over the outcomes
    worth: Floats  # by arm: what an outcome tells once the levels are fitted, from 0 to 1


def base_rate(outcomes: Outcomes) -> BaseRate:
    cells = outcomes.cells
    pooled = outcomes.pooled(outcomes.finest_spells // _PERIODS_IN_A_SPELL)
    floor = ratio(pooled.total, pooled.settled).min(-1, keepdims=True, initial=0)
    above = pooled.total - floor * pooled.settled
    noise = _noise(outcomes, pooled)

    moves = _is_moving(outcomes, pooled, floor)
    progress = ratio(cells.decisions.cumsum() - cells.decisions, cells.decisions.sum())
    for spells in _LONG_SPELLS:
        moves |= _is_moving(outcomes, outcomes.pooled((spells * progress).astype(np.int64)), floor)
    levels, worth = np.ones(noise.shape), np.ones(outcomes.count.shape)
    if moves.any():
        levels = np.where(moves, _fit(pooled, above, noise), levels)
        worth = np.where(moves, _worth(pooled, levels), worth)
    return BaseRate(moves, floor, levels[..., pooled.new_stratum[cells.stratum]], worth)


def _noise(outcomes: Outcomes, pooled: Pooled) -> Floats:
    """The variance of each stratum's total."""
    variance = ratio(outcomes.scatter, pooled.by_arm(pooled.settled))[..., pooled.arm]
    return pooled.by_stratum(pooled.settled * variance)


def _is_moving(outcomes: Outcomes, pooled: Pooled, floor: Floats) -> Bools:
    """A chi-squared test in which strata with few rewards count for less."""
    above, noise, unit = (
        pooled.total - floor * pooled.settled,
        _noise(outcomes, pooled),
        outcomes.unit,
    )
    means = ratio(pooled.by_arm(above), pooled.by_arm(pooled.settled))
    surprise = pooled.by_stratum(above - pooled.settled * means[..., pooled.arm])
    damped = noise + _DAMPING_REWARDS * unit * unit
    freedom = np.maximum(ratio(noise, damped).sum(-1, keepdims=True), 1)
    score = ratio(surprise * surprise, damped).sum(-1, keepdims=True)
    moving: Bools = score > chdtri(freedom, _FALSE_ALARMS)
    return moving


def _fit(pooled: Pooled, above: Floats, noise: Floats) -> Floats:
    """The levels, by stratum.

    Fitting means and levels in turn would crawl where one arm has most of a spell's traffic. So
    each mean takes a Newton step that allows for the levels following it.
    """
    by_arm, by_stratum = pooled.by_arm(above), pooled.by_stratum(above)
    prior = _PRIOR_REWARDS * ratio(noise.sum(-1, keepdims=True), above.sum(-1, keepdims=True))
    means = ratio(by_arm, pooled.by_arm(pooled.settled))
    for _ in range(_FITTING_ROUNDS):
        at_level_one = pooled.settled * means[..., pooled.arm]
        together = pooled.by_stratum(at_level_one) + prior
        levels = ratio(by_stratum + prior, together, otherwise=1)
        expected = at_level_one * levels[..., pooled.stratum]
        slope = pooled.by_arm(expected * (1 - ratio(at_level_one, together[..., pooled.stratum])))
        means = means * np.exp(
            np.clip(_STEP * ratio(by_arm - pooled.by_arm(expected), slope), -1, 1)
        )
    settled = pooled.by_stratum(pooled.settled)
    return levels * ratio(settled.sum(-1, keepdims=True), np.vecdot(settled, levels)[..., None], 1)


def _worth(pooled: Pooled, levels: Floats) -> Floats:
    """How much each arm was served beside the others, as against having had a steady share.

    What an arm earns while it has a stratum to itself only sets that stratum's level.
    """
    exposure = pooled.settled * levels[..., pooled.stratum]
    share = ratio(exposure, pooled.by_stratum(exposure)[..., pooled.stratum])
    own = pooled.by_arm(exposure)
    if_steady = own * (1 - ratio(own, own.sum(-1, keepdims=True)))
    return np.minimum(ratio(pooled.by_arm(exposure * (1 - share)), if_steady, otherwise=1), 1)
