"""What a right prior saves, and what a wrong one costs.

python -m benchmarks.regret.priors [--case NAME] [--seed 1]
"""

from dataclasses import replace

import numpy as np

from benchmarks.regret import cases
from benchmarks.regret.cases import Case
from benchmarks.regret.changes import RATES, SWAPPED

PLAIN = Case(RATES, 100_000, 250, runs=1000, by_counts=True)
# A wrong prior takes the best arm for the worst, and the worst for the best.
PRIORS = {
    "none": (),
    "right": tuple((rate, 500) for rate in RATES),
    "right-strong": tuple((rate, 50_000) for rate in RATES),
    "wrong": tuple((rate, 500) for rate in SWAPPED),
    "wrong-strong": tuple((rate, 50_000) for rate in SWAPPED),
}


def play(case, policy, seed):
    """By run: the regret, and the best arm's share of one more batch."""
    simulation = case.simulation(policy, seed)
    regrets = simulation.finish(case.decisions, case.batch)
    return regrets, simulation.play_batch(case.batch).probabilities[:, np.argmax(case.means)]


def main():
    options = cases.parser_for(__doc__, list(PRIORS)).parse_args()
    cases.print_head("prior", "policy", "regret", "best arm's share at the end, %")
    for policy in ("auto", "thompson"):
        for name in options.case or PRIORS:
            regrets, shares = play(replace(PLAIN, priors=PRIORS[name]), policy, options.seed)
            cases.print_row(name, policy, *map(cases.with_error, (regrets, 100 * shares)))


if __name__ == "__main__":
    main()
