"""/choose and /reward beside an empty FastAPI route, a plain version and MABWiser."""

from contextlib import ExitStack
from functools import partial

import typer

from benchmarks.speed import contenders, wrk
from benchmarks.speed.rig import pickwell
from benchmarks.speed.rounds import alternate, print_table, ratio, typical

POLICIES = ("auto", "ucb", "epsilon_greedy")


def main(connections: int = 64, rounds: int = 9, seconds: int = 3) -> None:
    shape = {"connections": connections, "seconds": seconds}
    with ExitStack() as stack:
        rig = stack.enter_context(pickwell())
        runs = {}
        for name in contenders.APPS:
            url = stack.enter_context(contenders.serving(name))
            runs[name] = partial(wrk.post, url, [{"experiment": "x"}], key=rig.app_key, **shape)
        for policy in POLICIES:
            rig.create(policy, policy=policy)
            runs[f"/choose, {policy}"] = partial(rig.choose, [policy], **shape)
        rig.create("rewarded")
        enough = int(2.5 * max(runs["/choose, auto"]().requests for _ in range(2)))
        runs["/reward"] = partial(rig.reward, "rewarded", most=enough, **shape)
        results = alternate(runs, rounds)
        rig.print_audit()

    empty, plain = results["empty"], results["plain"]
    print_table(
        ["", "requests/s", "to empty", "to plain", "median ms", "to empty", "p99 ms"],
        [
            [
                name,
                f"{typical(loads, 'rate'):,.0f}",
                ratio(loads, empty, "rate"),
                ratio(loads, plain, "rate"),
                f"{typical(loads, 'median_ms'):.3f}",
                ratio(loads, empty, "median_ms"),
                f"{typical(loads, 'p99_ms'):.1f}",
            ]
            for name, loads in results.items()
        ],
    )


if __name__ == "__main__":
    typer.run(main)
