"""What it costs `auto` to reuse its vector as the service does, against a new one every batch.

python -m benchmarks.regret.reuse --upworthy FILE [--case NAME] [--seed 1]
"""

from dataclasses import replace
from pathlib import Path

from benchmarks.regret import cases
from benchmarks.regret.cases import RealTests

UPWORTHY = {"upworthy-20k": 20_000, "upworthy-200k": 200_000}


def main():
    parser = cases.parser_for(__doc__, list(UPWORTHY))
    parser.add_argument("--upworthy", type=Path, metavar="FILE", required=True)
    options = parser.parse_args()
    tests = cases.held_out_tests(options.upworthy)
    known = {
        name: RealTests(tests, decisions, repeats=10, by_counts=True, batches=400)
        for name, decisions in UPWORTHY.items()
    }

    cases.print_head("case", "fresh", "reused", "ratio")
    for name in options.case or known:
        fresh, reused = (
            replace(known[name], reuse=reuse).regrets("auto", options.seed)
            for reuse in (False, True)
        )
        means = cases.with_error(fresh), cases.with_error(reused)
        cases.print_row(name, *means, cases.ratio_with_error(reused, fresh, digits=3))


if __name__ == "__main__":
    main()
