"""/choose with many arms, and beside a dashboard."""

import threading
from functools import partial

import typer

from benchmarks.speed import wrk
from benchmarks.speed.rig import Rig, pickwell
from benchmarks.speed.rounds import Results, alternate, print_table, ratio, typical

app = typer.Typer(help=__doc__)

_CONNECTIONS = 64
_POLL_SECONDS = 0.5


@app.command()
def arms(rounds: int = 5, seconds: int = 3) -> None:
    with pickwell() as rig:
        for policy in ("auto", "ucb"):
            runs = {}
            for count in (10, 100, 1_000):
                rig.create(name := f"{policy}, {count:,} arms", arms=count, policy=policy)
                runs[name] = partial(rig.choose, [name], connections=_CONNECTIONS, seconds=seconds)
            _compare(alternate(runs, rounds))
        rig.print_audit()


@app.command()
def dashboard(rounds: int = 7, seconds: int = 5) -> None:
    """What a dashboard reads, of the experiment under load, twice a second."""
    with pickwell() as rig:
        rig.create("watched")
        alone = partial(rig.choose, ["watched"], connections=_CONNECTIONS, seconds=seconds)
        watched = partial(_while_polling, rig, alone)
        _compare(alternate({"alone": alone, "beside a dashboard": watched}, rounds))


def _while_polling(rig: Rig, run: partial[wrk.Load]) -> wrk.Load:
    done, statuses = threading.Event(), []

    def poll() -> None:
        while not done.wait(_POLL_SECONDS):
            for path in ("", "/watched", "/watched/regret", "/watched/changes"):
                statuses.append(rig.client.get(f"/experiments{path}").status_code)

    poller = threading.Thread(target=poll)
    poller.start()
    try:
        load = run()
    finally:
        done.set()
        poller.join()
    if set(statuses) != {200}:
        raise RuntimeError(f"The dashboard's reads were answered with {set(statuses)}")
    return load


def _compare(results: Results) -> None:
    first = next(iter(results.values()))
    print_table(
        ["", "requests/s", "to the first", "p99 ms", "to the first"],
        [
            [
                name,
                f"{typical(loads, 'rate'):,.0f}",
                ratio(loads, first, "rate"),
                f"{typical(loads, 'p99_ms'):.1f}",
                ratio(loads, first, "p99_ms"),
            ]
            for name, loads in results.items()
        ],
    )


if __name__ == "__main__":
    app()
