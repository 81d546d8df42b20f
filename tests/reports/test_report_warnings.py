import numpy as np
import pytest


def codes(log):
    return [warning.code for warning in log.report().warnings]


def test_a_healthy_experiment_has_no_warning(new_log):
    log = new_log(["a", "b"])
    for _ in range(20):
        log.split(500, [0.01, 0.02])
        assert codes(log) == []


def test_many_late_rewards(new_log):
    log = new_log(["a", "b"], reward_window_seconds=20)
    log.split(2000, [0.2, 0.2])
    log.split(100, [0.2, 0.2], late=True, delays_ms=30_000)
    assert codes(log) == []
    log.split(400, [0.2, 0.2], late=True, delays_ms=30_000)
    assert codes(log) == ["late_rewards"]
    assert log.report().late_rewards > 60


def test_no_reward_ever(new_log):
    log = new_log(["a", "b"])
    log.split(1000, [0, 0])
    assert codes(log) == ["no_rewards"]


@pytest.mark.parametrize("missing_reward", ["zero", "ignore"])
def test_rewards_stop_and_resume(new_log, missing_reward):
    log = new_log(["a", "b"], missing_reward=missing_reward)
    log.split(5000, [0.05, 0.05])
    log.serve([0, 1] * 400, np.nan)
    assert codes(log) == ["rewards_stopped"]
    log.split(200, [0.05, 0.05])
    assert codes(log) == []


def test_slow_rewards_are_not_taken_for_stopped_ones(new_log):
    log = new_log(["a", "b"])
    log.split(20_000, [0.1, 0.1], delays_ms=3_000_000)
    log.serve([0, 1] * 1250)
    assert codes(log) == []
    log.serve([0, 1] * 2000)
    assert codes(log) == ["rewards_stopped"]


@pytest.mark.parametrize(
    ("missing_reward", "found"), [("ignore", ["only_successes"]), ("zero", [])]
)
def test_only_ones_are_posted(new_log, missing_reward, found):
    log = new_log(["a", "b"], missing_reward=missing_reward)
    log.serve([0, 1, 1] * 40, [1, 1, np.nan] * 40)
    assert codes(log) == found
    log.serve([0], 0)
    assert codes(log) == []


@pytest.mark.parametrize(
    ("policy", "rate", "poor"),
    [
        ("ucb", 0.01, True),
        ("successive_elimination", 0.01, True),
        ("ucb", 0.5, False),
        ({"type": "ucb", "c": 0.1}, 0.01, False),
        ({"type": "ucb", "c": 0.01}, 0.5, True),
        ("thompson", 0.01, False),
    ],
)
def test_a_policy_that_does_not_suit_the_rewards(new_log, policy, rate, poor):
    log = new_log(["a", "b"], policy=policy)
    log.split(2000, [rate, rate])
    assert codes(log) == ["poor_policy_fit"] * poor
