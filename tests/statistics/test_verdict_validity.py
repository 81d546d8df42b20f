"""Short versions of `benchmarks.verdict`. The seeds are fixed, and the limits are the promises."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.verdict import CASES, Timeline, measure, simulation_of
from pickwell.core.estimation.best_arm import chance_of_best
from pickwell.core.inference import regret
from pickwell.core.inference.standing import Standing
from pickwell.log.projections import rollups
from pickwell.log.sql.database import Database
from tests.support.report_log import ReportLog, decision


@pytest.mark.slow
@pytest.mark.parametrize("name", ["equal", "equal-doubling", "equal-delayed", "equal-revenue"])
def test_equal_arms_seldom_have_a_winner(name):
    result = measure(replace(CASES[name], decisions=20_000, batch=400), runs=300, seed=1)
    assert result.false_winner.mean() <= 0.05 < result.false_by_z_test.mean()
    assert result.range_held.mean() >= 0.95


@pytest.mark.slow
def test_long_visits_make_no_winner():
    # Without the allowance for bursts, a fifth of these runs have one.
    result = measure(CASES["equal-long-visits"], runs=40, seed=1)
    assert result.false_winner.mean() <= 0.05


def test_long_visits_make_a_leader_no_surer_than_steady_traffic_does():
    def share_with_a_sure_leader(case, runs=100):
        simulation, means = simulation_of(case, runs, seed=1), np.array(case.means)
        timeline, active = Timeline(simulation), np.ones((runs, len(means)), bool)
        for batch in simulation.play(case.decisions, case.batch):
            timeline.add(batch)
            level = case.base_rate(simulation.decisions / case.decisions)
            simulation.world = replace(simulation.world, means=means * level)
        chances = chance_of_best(Standing(timeline.means(), active[0]).belief, active)
        return (chances.max(-1) > 0.95).mean()

    visits = CASES["equal-long-visits"]
    steady = replace(visits, base_rate=lambda _: 1.0)
    # Two standard errors of the difference of two shares near 0.2, from 100 runs each.
    assert share_with_a_sure_leader(visits) < share_with_a_sure_leader(steady) + 0.11


@pytest.mark.slow
def test_intervals_allow_for_delays_too_long_to_have_been_seen():
    case = replace(CASES["winner-delayed"], decisions=30_000, batch=1000)
    assert measure(case, runs=400, seed=1).intervals_held.mean() >= 0.95


def test_a_better_arm_is_named_in_time():
    result = measure(replace(CASES["winner"], batch=1000), runs=200, seed=1)
    assert np.isfinite(result.named_at).mean() >= 0.9
    assert not result.false_winner.any()
    assert result.range_held.mean() >= 0.95


@pytest.mark.slow
def test_the_benchmark_reads_what_the_report_says(sqlite_url, monkeypatch):
    monkeypatch.setattr(rollups.PROJECTION, "due_after_rows", 1)
    simulation = simulation_of(CASES["winner-delayed"], runs=2, seed=1)
    timeline, made = Timeline(simulation), []
    with closing(Database(sqlite_url)) as database:
        database.migrate()
        log = ReportLog(database, ["a", "b"])
        for batch in simulation.play(18_000, 100):
            timeline.add(batch)
            time_ms, log.now_ms = int(batch.pulls.decided_ms[0]), simulation.now_ms
            drawn = zip(batch.arms[0].tolist(), batch.probabilities[0], strict=True)
            new = [decision(arm, time_ms, chance, "3") for arm, chance in drawn]
            made += new
            in_first_run = batch.rewards.cells < 2
            clicks = [(made[number], 1) for number in batch.rewarded[in_first_run]]
            log.write(new, clicks, delays_ms=batch.rewards.delays_ms[in_first_run])
        report = log.report()

    means = timeline.means()
    standing = Standing(means, np.ones(2, bool))
    comparison, rival = standing.comparison, 1 - standing.leader[0, 0]
    assert len(report.curve) < 180  # periods have merged
    assert (report.verdict.status == "winner") == standing.has_winner[0]
    low, high = comparison.lead - comparison.radius, comparison.lead + comparison.radius
    share_in = means.outcomes.share_in.min(-1, keepdims=True)
    ends = [end[0, rival] for end in means.outcomes.with_unseen_delays(low, high, share_in)]
    assert [report.verdict.lead.low, report.verdict.lead.high] == approx(ends)
    assert report.regret.low == approx(regret.least_regret(means)[0, -1])
    assert report.regret.high == approx(regret.most_regret(means)[0, -1])
