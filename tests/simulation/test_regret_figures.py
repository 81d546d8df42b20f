"""Small, seeded versions of the regret benchmarks.

Each limit is the benchmark's target, or lies at least three standard errors from its figure.
"""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.regret import changes, versus
from benchmarks.regret.cases import Case, RealTests, held_out_tests, policy_of, ratio_with_error
from pickwell.core.estimation.rules import Rules
from tests.simulation import theory

SEED = 1


def regret(case, policy, **smaller):
    return replace(case, **smaller).regrets(policy, SEED).mean()


@pytest.mark.parametrize(
    ("name", "smaller", "most"),
    [
        pytest.param("ten-arms", {"runs": 1000, "batch": 100}, 0.7, marks=pytest.mark.slow),
        ("fifty-arms", {"runs": 20, "batch": 1000}, 0.7),
        ("high-rates", {"runs": 300, "batch": 25, "decisions": 2500}, 1),
        ("revenue", {"runs": 200, "batch": 500, "decisions": 30_000}, 1),
        ("gaussian", {"runs": 150, "decisions": 500}, 1),
    ],
)
def test_auto_loses_less_than_thompson(name, smaller, most):
    case = versus.MADE_UP[name]
    assert regret(case, "auto", **smaller) < most * regret(case, "thompson", **smaller)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ten-arms", "high-rates"])
def test_the_worst_runs_of_auto_are_not_far_behind_those_of_thompson(name):
    # `auto`'s tail is long, so with the benchmark's 2,000 runs the ratio has an error of 0.2.
    case = versus.MADE_UP[name]
    ours, theirs = replace(case, runs=20_000).regrets("auto", SEED), case.regrets("thompson", SEED)
    assert np.quantile(ours, 0.99) < 1.5 * np.quantile(theirs, 0.99)


@pytest.mark.parametrize(
    ("name", "most"), [("cold-start-delayed", 110), ("best-joins-delayed", 70)]
)
def test_auto_learns_under_delay(name, most):
    assert regret(changes.CASES[name], "auto", runs=40, batch=500) < most


@pytest.mark.parametrize("policy", ["auto", "thompson", "epsilon_greedy"])
def test_a_half_life_halves_the_regret_of_a_swap(policy):
    names = "swap-high-rates", "swap-high-rates-half-life"
    without, with_it = (regret(changes.CASES[name], policy, runs=1, batch=100) for name in names)
    assert with_it < without / 2


@pytest.mark.parametrize("name", theory.BOUNDED)
def test_regret_is_under_the_policys_bound(name):
    case = Case([0.95, 0.05, 0.05], decisions=60_000, batch=600, runs=1)
    bound = policy_of(name).regret_bound(Rules(), 3, case.decisions)
    assert regret(case, name) < bound < regret(case, "uniform")


def test_ucb_is_under_its_bound_for_known_gaps():
    assert regret(theory.on_fixed_arms(3000, 1), "ucb") < theory.auer_bound(theory.RATES, 3000)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "arms", "law"), theory.LAWS)
def test_regret_grows_as_theory_says(name, arms, law):
    horizons = 10_000, 100_000
    cases = (replace(arms(t, runs=1), batch=200) for t in horizons)
    runs = [[theory.regrets_at(name, case, seed)[0] for seed in range(2)] for case in cases]
    expected = theory.exponent(horizons, [law(t) for t in horizons])
    assert theory.exponent(horizons, np.mean(runs, 1)) == pytest.approx(expected, abs=0.15)


def test_the_held_out_half_is_every_second_test(tmp_path):
    path = tmp_path / "tests.csv"
    rows = ["d,0,10,4", "d,1,10,0", "a,0,10,1", "b,0,10,2", "b,1,10,2", "b,2,10,2", "c,0,10,3"]
    path.write_text("\n".join(["test_id,arm,impressions,clicks", *rows]))
    tests = held_out_tests(path)
    assert tests == [[0.2] * 3, [0.4, 0]]
    # 200 of 400 decisions lose 0.4 each, with a deviation of 4.
    assert RealTests(tests, 400).regrets("uniform", SEED) == pytest.approx([0, 80], abs=16)


def test_a_ratio_has_no_error_where_runs_are_in_proportion():
    assert ratio_with_error(np.array([1.0, 4, 9]), np.array([2.0, 8, 18])) == "0.50 ± 0.00"
