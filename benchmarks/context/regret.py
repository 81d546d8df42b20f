"""Regret with features, beside `auto` without them, an experiment for each segment, and two peers.

python -m benchmarks.context.regret [--case NAME] [--contender NAME] [--runs 12] [--results FILE]
"""

import json
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.context import peers
from benchmarks.context.cases import CASES, DATA_SETS
from benchmarks.regret.cases import parser_for, print_head, print_row, ratio_with_error, with_error

OURS, POOLED = "features", "no features"
PEERS = {"per segment": peers.per_segment, "linucb": peers.lin_ucb, "vw": peers.vowpal_wabbit}
CONTENDERS = [OURS, POOLED, *PEERS]
# Tuning plays seeds from here on, which no result uses.
TUNING_SEED = 1_000_000


def settings_to_try(contender, is_data_set):
    if contender == "per segment":
        return [{}]
    if is_data_set:
        explorations = [
            "--epsilon 0.02",
            "--squarecb --gamma_scale 1000",
            "--regcbopt --mellowness 0.001 --cb_min_cost -1 --cb_max_cost 0",
        ]
        grid = {
            "linucb": {"alpha": [0.1, 0.3, 1], "l2_lambda": [1, 10]},
            "vw": {"options": [f"{how} -l {rate}" for how in explorations for rate in (0.1, 0.5)]},
        }[contender] | {"inputs": ["values", "numbers"]}
    else:
        explorations = [
            "--epsilon 0.1",
            *(f"--squarecb --gamma_scale {scale}" for scale in (15, 60, 250)),
        ]
        grid = {
            "linucb": {"alpha": [0.05, 0.12, 0.3], "l2_lambda": [10, 100, 1000]},
            "vw": {
                "options": [
                    f"{how} -l {rate}" for how in explorations for rate in (0.002, 0.01, 0.05)
                ]
            },
        }[contender]
    return [dict(zip(grid, chosen, strict=True)) for chosen in product(*grid.values())]


@lru_cache(maxsize=2)
def trial_of(case, seed):
    return CASES[case](seed)


class Results:
    """Each run's regret. With a file, a run that is in it is not played again."""

    def __init__(self, path):
        self.path = path
        lines = path.read_text().splitlines() if path and path.exists() else []
        self.known = dict(map(json.loads, lines))

    def regret(self, case, seed, contender, settings):
        key = f"{contender}, {case}, {seed}, {settings}"
        if key not in self.known:
            trial = trial_of(case, seed)
            if contender in PEERS:
                regret = trial.regret_of_peer(PEERS[contender], seed, **settings)
            else:
                simulation = trial.simulation(seed, learns_from_features=contender == OURS)
                regret = simulation.finish(trial.batch)
            self.known[key] = regret
            if self.path:
                with self.path.open("a") as file:
                    print(json.dumps([key, regret]), file=file)
        return self.known[key]

    def tuned(self, case, contender):
        """For a data set, on that data set. For the worlds, on two in which features matter."""
        if contender not in PEERS:
            return {}
        played = [case, case] if case in DATA_SETS else ["flip", "all"]

        def regret(settings):
            runs = enumerate(played, TUNING_SEED)
            return np.prod([self.regret(name, seed, contender, settings) for seed, name in runs])

        options = settings_to_try(contender, case in DATA_SETS)
        return min(options, key=regret) if len(options) > 1 else options[0]


def main():
    parser = parser_for(__doc__, CASES)
    parser.add_argument("--contender", action="append", choices=CONTENDERS)
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--vw-runs", type=int, default=3, help="on the worlds, where it is slow")
    parser.add_argument("--results", type=Path, metavar="FILE", help="keeps runs, to resume from")
    options = parser.parse_args()
    results, contenders, chosen = Results(options.results), options.contender or CONTENDERS, {}

    print_head("case", *contenders, "to no features", "to the best peer")
    for case in options.case or CASES:
        regrets = {}
        for name in contenders:
            runs = options.vw_runs if name == "vw" and case not in DATA_SETS else options.runs
            settings = results.tuned(case, name)
            chosen[name, case if case in DATA_SETS else "the worlds"] = settings
            seeds = range(options.seed, options.seed + runs)
            regrets[name] = np.array([results.regret(case, seed, name, settings) for seed in seeds])

        def ratio_to(names, regrets=regrets):
            """To the best of them, on the runs that both played."""
            others = [regrets[name] for name in names if name in regrets]
            if OURS not in regrets or not others:
                return ""
            best = min(others, key=np.mean)
            return ratio_with_error(regrets[OURS][: len(best)], best)

        print_row(case, *map(with_error, regrets.values()), ratio_to([POOLED]), ratio_to(PEERS))
    print(*(f"\n{name} on {case}: {how}" for (name, case), how in chosen.items() if how), sep="")


if __name__ == "__main__":
    main()
