"""What theory says of each policy's regret: its bound, and how it grows with the horizon T."""

import math

import numpy as np

from benchmarks.regret import cases
from benchmarks.regret.cases import Case
from pickwell.core.estimation.rules import Rules
from pickwell.core.policies import POLICY_NAMES

BATCH = 50
RATES = [0.9, 0.6, 0.3]
BOUNDED = [name for name in POLICY_NAMES if cases.policy_of(name).regret_bound(Rules(), 2, 2)]


def on_fixed_arms(horizon, runs):
    return Case(RATES, horizon, BATCH, runs)


def on_hardest_arms(horizon, runs):
    """A gap that shrinks with T, at which UCB's regret is near its worst."""
    gap = _root(horizon) / horizon
    return Case([0.5 + gap, 0.5, 0.5], horizon, BATCH, runs)


def _two_thirds(horizon):
    return horizon ** (2 / 3) * math.log(horizon) ** (1 / 3)


def _root(horizon):
    return math.sqrt(horizon * math.log(horizon))


# The policy, its arms, and the growth that theory gives it there.
LAWS = [
    ("epsilon_greedy", on_fixed_arms, float),
    ("explore_first", on_fixed_arms, _two_thirds),
    ("epsilon_decay", on_fixed_arms, _two_thirds),
    ("ucb", on_fixed_arms, math.log),
    ("ucb", on_hardest_arms, _root),
]


def regrets_at(name, case, seed):
    """`explore_first` is told the horizon, or its regret would grow in steps."""
    told = {"horizon": case.decisions} if name == "explore_first" else {}
    return case.regrets({"type": name, **told}, seed)


def exponent(horizons, values):
    return math.log(values[-1] / values[-2]) / math.log(horizons[-1] / horizons[-2])


def auer_bound(rates, horizon):
    """Theorem 1 of Auer, Cesa-Bianchi and Fischer (2002)."""
    gaps = max(rates) - np.array(rates)
    return 8 * math.log(horizon) * (1 / gaps[gaps > 0]).sum() + (1 + math.pi**2 / 3) * gaps.sum()
