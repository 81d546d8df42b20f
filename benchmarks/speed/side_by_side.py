"""One busy experiment, served by this checkout and by another commit in turns."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated

import typer

from benchmarks.speed.rig import pickwell
from benchmarks.speed.rounds import alternate, print_table, ratio, typical


def main(
    commit: Annotated[str, typer.Argument(help="Release 1.0 is 4f6ee8d.")],
    policy: str = "auto",
    rounds: int = 5,
    seconds: int = 2,
) -> None:
    with ExitStack() as stack:
        rigs = {code: stack.enter_context(pickwell(code)) for code in (None, commit)}
        for rig in rigs.values():
            rig.create("busy", policy=policy)
        runs = {}
        for connections in (64, 1):
            shape = {"connections": connections, "seconds": seconds}
            for code, rig in rigs.items():
                runs["/choose", connections, code] = partial(rig.choose, ["busy"], **shape)
            enough = 2 * max(runs["/choose", connections, code]().requests for code in rigs)
            for code, rig in rigs.items():
                runs["/reward", connections, code] = partial(
                    rig.reward, "busy", most=enough, **shape
                )
        results = alternate(runs, rounds)
        rigs[None].print_audit()

    rows = []
    for (route, connections, code), ours in results.items():
        if code is None:
            theirs = results[route, connections, commit]
            row = [route, str(connections)]
            for figure, form in (("rate", ",.0f"), ("median_ms", ".3f")):
                row += [format(typical(loads, figure), form) for loads in (ours, theirs)]
                row.append(ratio(ours, theirs, figure))
            rows.append(row)
    theirs = [f"at {commit}", "ratio"]
    print_table(["", "connections", "requests/s", *theirs, "median ms", *theirs], rows)


if __name__ == "__main__":
    typer.run(main)
