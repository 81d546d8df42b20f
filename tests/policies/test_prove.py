import numpy as np
import pytest

from tests.support.evidence import evidence_of, vector_of


def vector(pulls, clicks, allowed=True):
    return vector_of("prove", evidence_of(pulls, clicks), allowed)


def test_two_arms_are_split_evenly_whichever_leads():
    assert vector([9000, 1000], [450, 10]) == pytest.approx([0.5, 0.5])


def test_the_split_is_even_before_any_reward():
    assert vector([500, 20, 0], [0, 0, 0]) == pytest.approx([1 / 3] * 3)


def test_a_leader_of_four_level_rivals_gets_twice_as_much_as_each():
    shares = np.array([2, 1, 1, 1, 1]) / 6
    assert vector([5000] * 5, [250, 200, 200, 200, 200]) == pytest.approx(0.9 * shares + 0.1 / 5)


def test_an_arm_far_behind_keeps_only_its_part_of_the_even_share():
    assert vector([20_000] * 4, [1000, 950, 200, 1000], [True, True, True, False]) == pytest.approx(
        [0.45 + 0.1 / 3, 0.45 + 0.1 / 3, 0.1 / 3, 0], abs=1e-6
    )


def test_a_newcomer_is_the_closest_rival():
    leader, settled_rival, newcomer = vector([50_000, 50_000, 0], [2500, 2000, 0])
    assert min(leader, newcomer) > 0.45 > 0.05 > settled_rival
