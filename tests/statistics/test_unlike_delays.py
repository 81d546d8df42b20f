"""Arms whose rewards take unlike times, in simulation. `benchmarks/timing.py` runs these larger."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.timing import CASES, NEAR, Case, regrets, verdicts
from benchmarks.verdict import Timeline


@pytest.mark.parametrize("name", ["15-times", "prompt", "30-times-uniform"])
def test_a_quick_arm_does_not_beat_a_better_one_that_is_slow(name):
    # Taking the delays to be alike, the quick arm has won in most runs by then.
    found = verdicts(replace(CASES[name], decisions=5_000), runs=20, seed=1)
    assert (found.wrong_winner | (found.loss > 0)).sum() <= 2


@pytest.mark.slow
def test_a_slow_arm_with_one_or_two_rewards_is_not_given_up_for_a_prompt_one():
    assert not verdicts(replace(CASES["prompt"], decisions=2_000), runs=200, seed=4).loss.any()


@pytest.mark.slow
def test_delays_that_look_alike_prove_nothing():
    # Trusting them as a bet does, one run in six names the quicker arm.
    found = verdicts(replace(CASES["1.5-times-uniform"], decisions=15_000), runs=100, seed=2)
    assert found.wrong_winner.sum() <= 9  # 5 %, and two standard errors


def test_arms_that_are_equally_slow_are_not_kept_waiting():
    # Most rewards are in by 13,000. Taking the rival to be as slow as it could be waits for 28,000.
    found = verdicts(Case((0.05, 0.04), (5_000, 5_000), 20_000), runs=20, seed=1)
    assert np.isfinite(found.safe_at).mean() > 0.6


def test_the_slow_arm_is_a_safe_bet_once_its_rewards_are_in():
    found = verdicts(replace(CASES["30-times-short"], decisions=8_000), runs=10, seed=1)
    assert np.isfinite(found.safe_at).all()
    assert not found.loss.any()


@pytest.mark.parametrize("quick_delay", [0, 50])
@pytest.mark.parametrize("rates", [(0.12, 0.2), (0.2, 0.12)])
def test_auto_neither_starves_nor_favours_the_slow_arm(rates, quick_delay):
    # An even split loses 400, and the wrong arm 800.
    assert regrets(Case(rates, (quick_delay, 1_500), 10_000), runs=20, seed=1).mean() < 130


@pytest.mark.parametrize(("delays", "decisions"), [((500, 500), 20_000), ((100, 3_000), 59_000)])
def test_uploads_leave_the_estimates_true(delays, decisions):
    case = Case(NEAR, delays, decisions, policy="uniform", upload_every=20_000)
    simulation = case.simulation(runs=10, seed=1)
    timeline = Timeline(simulation)
    for batch in simulation.play(decisions, 250):
        timeline.add(batch)
    # An estimate rests on 400 rewards or more, so the mean of ten has an error of 1.6 %.
    for estimates in (simulation.evidence.estimate, timeline.means().estimate):
        assert estimates.mean(0) == pytest.approx(NEAR, rel=0.05)
