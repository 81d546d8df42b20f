import pytest

from tests.api.calls import problem

GOOD, POOR = {"mean": 0.05, "pulls": 500}, {"mean": 0.005, "pulls": 500}


def test_a_prior_steers_the_draws_and_is_in_no_count_or_verdict(trial):
    one = trial([{"name": "a", "prior": GOOD}, {"name": "b", "prior": POOR}])
    assert one.per_arm("prior") == {"a": GOOD, "b": POOR}
    assert one.per_arm("pulls", "rewards", "n", "q", "estimate") == dict.fromkeys("ab", (0,) * 5)
    shown = one.per_arm("probability")
    assert shown["a"] > 0.9

    choice = one.choose()
    assert choice["probability"] == pytest.approx(shown[choice["arm"]])
    assert len(one.log()) == one.report()["decisions"] == 1
    assert not one.report()["verdict"]["safe_to_conclude"]


def test_a_prior_can_be_set_and_removed_and_outlives_a_reset(trial):
    one = trial()
    one.change_arm("a", prior=POOR)
    one.change_arm("b", prior=GOOD)
    one.reset()
    assert one.per_arm("probability")["b"] > 0.9
    for arm in "ab":
        one.change_arm(arm, prior=None)
    assert one.choose()["probability"] == 0.5


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ({"mean": 2, "pulls": 500}, "the prior of 'a' has a mean of 2, outside the reward_range"),
        ({"mean": 0.02}, "prior.pulls is required"),
        ({"mean": 0.02, "pulls": 0}, "prior.pulls"),
        ({"mean": True, "pulls": 5}, "must be a number"),
        (0.02, "prior must be a JSON object"),
    ],
)
def test_a_bad_prior_is_refused(trial, prior, cause):
    one = trial()
    assert cause in problem(one.try_change_arm("a", prior=prior), 422, "invalid_request")
    assert one.state() == one.created
