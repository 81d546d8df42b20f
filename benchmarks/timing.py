"""Arms whose delays differ: how often the verdict is wrong, and the regret.

    python -m benchmarks.timing verdict|regret [CASE ...] [--runs 200] [--seed 1]

Times are in decisions. The report's own statistics are read after every batch of every run.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import gamma

from benchmarks.parallel import print_each
from benchmarks.regret.cases import policy_of, print_head, print_row, with_error
from benchmarks.verdict import Timeline, percent
from pickwell.core.domain.options import DEFAULT_TOLERANCE
from pickwell.core.estimation.rules import Rules
from pickwell.core.inference.standing import Standing
from pickwell.core.inference.stopping import objections
from pickwell.core.simulation.run import MS_PER_DECISION, Simulation
from pickwell.core.simulation.summary import standard_error
from pickwell.core.simulation.world import World

# An hour at 200 decisions a second.
WINDOW = 720_000
_BATCH_GROWTH, _LEAST_BATCH = 0.05, 25


@dataclass(frozen=True)
class Case:
    rates: tuple[float, ...]
    delays: tuple[float, ...]  # means
    decisions: int = 100_000
    shape: float = 1.0
    policy: str = "auto"
    upload_every: int = 0

    @property
    def tenth(self):
        """When a tenth of the slowest arm's rewards can have come."""
        return gamma.ppf(0.1, self.shape, scale=max(self.delays) / self.shape)

    def simulation(self, runs, seed):
        world = World(
            means=np.array(self.rates),
            mean_delay=np.array(self.delays, float),
            delay_shape=self.shape,
            upload_every=self.upload_every,
        )
        rules = Rules(window_ms=WINDOW * MS_PER_DECISION)
        return Simulation(policy_of(self.policy), world, runs=runs, seed=seed, rules=rules)

    def batches(self, simulation):
        while (done := simulation.decisions) < self.decisions:
            size = max(_LEAST_BATCH, int(_BATCH_GROWTH * done))
            yield from simulation.play(min(done + size, self.decisions), size)


FAR, NEAR, FIVE = (0.12, 0.2), (0.04, 0.05), (0.05, 0.04, 0.03, 0.03, 0.02)
_SLOW_IS_BETTER = {
    "15-times": Case(FAR, (800, 12_000)),
    "30-times": Case(FAR, (400, 12_000)),
    "3-times": Case(FAR, (4_000, 12_000)),
    "prompt": Case(FAR, (0, 12_000)),
    "30-times-short": Case(FAR, (50, 1_500), 20_000),
    "30-times-near": Case(NEAR, (167, 5_000)),
    "3-times-near": Case(NEAR, (1_667, 5_000)),
    "prompt-near": Case(NEAR, (0, 5_000)),
    "30-times-uniform": Case(FAR, (400, 12_000), policy="uniform"),
    "1.5-times-uniform": Case((0.19, 0.2), (8_000, 12_000), 200_000, policy="uniform"),
    "30-times-fixed": Case(FAR, (400, 12_000), shape=100),
    "30-times-long-tail": Case(FAR, (400, 12_000), 200_000, shape=0.5),
    "30-times-five": Case(FIVE[::-1], (167, 167, 167, 167, 5_000)),
}
CASES = _SLOW_IS_BETTER | {
    f"{name}-slow-worse": replace(case, rates=case.rates[::-1])
    for name, case in _SLOW_IS_BETTER.items()
}


@dataclass
class Verdicts:
    """By run, from the time when a tenth of the slowest arm's rewards can have come."""

    wrong_winner: np.ndarray
    safe_at: np.ndarray  # infinite if never
    loss: np.ndarray  # of stopping then, as a share of the best rate


def verdicts(case, runs, seed):
    simulation, rates = case.simulation(runs, seed), np.array(case.rates)
    timeline = Timeline(simulation)
    found = Verdicts(np.zeros(runs, bool), np.full(runs, np.inf), np.zeros(runs))
    for batch in case.batches(simulation):
        timeline.add(batch)
        if simulation.decisions < case.tenth:
            continue
        standing = Standing(timeline.means(), np.ones(len(rates), bool))
        loss = 1 - rates[standing.leader[:, 0]] / rates.max()
        found.wrong_winner |= standing.has_winner & (loss > 0)
        against = np.any(list(objections(standing, DEFAULT_TOLERANCE).values()), axis=0)
        stops = ~against & np.isinf(found.safe_at)
        found.safe_at[stops], found.loss[stops] = simulation.decisions, loss[stops]
    return found


def regrets(case, runs, seed):
    simulation = case.simulation(runs, seed)
    for _ in case.batches(simulation):
        pass
    return simulation.regret


def verdict_row(case, runs, seed):
    found = verdicts(case, runs, seed)
    stopped = np.isfinite(found.safe_at)
    loss = percent(found.loss[stopped], 2) if stopped.any() else ""
    return percent(found.wrong_winner), percent(stopped), f"{np.median(found.safe_at):,.0f}", loss


def regret_row(case, runs, seed):
    all_slow = replace(case, delays=(max(case.delays),) * len(case.delays))
    unlike, alike = regrets(case, runs, seed), regrets(all_slow, runs, seed)
    ratio = unlike.mean() / alike.mean()
    error = ratio * np.hypot(*(standard_error(each) / each.mean() for each in (unlike, alike)))
    return with_error(unlike), with_error(alike), f"{ratio:.1f} ± {error:.1f}"


TABLES = {
    "verdict": (verdict_row, CASES, ("wrong winner", "stopped", "at", "mean loss")),
    "regret": (
        regret_row,
        {name: case for name, case in CASES.items() if case.policy == "auto"},
        ("regret", "with all as slow", "ratio"),
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_intermixed_args()
    row_of, cases, columns = TABLES[options.table]
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no case is named {min(unknown)}; the cases are {', '.join(cases)}")
    print_head("case", *columns)

    def print_case(name):
        print_row(f"`{name}`", *row_of(cases[name], options.runs, options.seed))

    print_each(print_case, options.cases or cases)


if __name__ == "__main__":
    main()
