"""The headline benchmark: /choose and /reward on real traffic, beside an empty FastAPI route."""

import shlex
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import product
from statistics import fmean
from typing import Annotated, NamedTuple

import psutil
import typer

from benchmarks.speed import contenders
from benchmarks.speed.rounds import Results, alternate, print_table, ratio, typical
from benchmarks.speed.traffic import SPREADS, Site, Variant, catalogue, site
from benchmarks.speed.wrk import Load

_FEATURES = {"features": ["device", "country", "age"]}
# To learn what a feature costs, add a line here and run with `--variant NAME`.
VARIANTS = {
    "plain": Variant(),
    "floors": Variant(arm={"min_share": 0.05}),
    "eligible": Variant(request={"eligible": ["arm-0", "arm-2", "arm-3"]}),
    "half-life": Variant(experiment={"half_life_seconds": 7 * 86_400}),
    "flights": Variant(arm={"ends_at": "2100-01-01T00:00:00Z", "max_pulls": 10**9}),
    "frequency": Variant(arm={"frequency_cap": {"pulls": 3, "seconds": 86_400}}),
    "features": Variant(
        experiment={"features": ["device", "country", {"name": "age", "edges": [25, 45]}]}
    ),
    # So small a tolerance keeps each under watch, and lets none conclude and stop counting.
    "rules": Variant(experiment={"conclude": {"when_safe": True}, "tolerance": 1e-300}),
    # Measure these with `--experiments 1 --days 0`.
    "200-ads": Variant(experiment=_FEATURES, catalogue=catalogue(200)),
    "1000-ads": Variant(experiment=_FEATURES, catalogue=catalogue(1_000)),
    "1000-sold-ads": Variant(experiment=_FEATURES, catalogue=catalogue(1_000, is_sold=True)),
    "ucb": Variant(experiment={"policy": "ucb"}),
}


class Traffic(NamedTuple):
    spread: str
    slots: int  # With more than one, each visitor asks /choose/batch for a page.

    def __str__(self) -> str:
        return self.spread if self.slots == 1 else f"{self.spread} pages of {self.slots}"


def main(
    experiments: Annotated[
        list[int] | None, typer.Option(help="200 unless told. Repeat it to compare.")
    ] = None,
    variant: Annotated[
        list[str] | None, typer.Option(help=f"Also measure one of: {', '.join(VARIANTS)}.")
    ] = None,
    commit: Annotated[str | None, typer.Option(help="Also measure this commit's code.")] = None,
    spread: Annotated[list[str] | None, typer.Option(help="even or Zipf; else both.")] = None,
    slots: Annotated[
        list[int] | None, typer.Option(min=1, help="In each request: 1 and 5 unless told.")
    ] = None,
    days: Annotated[int, typer.Option(min=0, help="Of history.")] = 30,
    postgresql: bool = False,
    connections: int = 64,
    rounds: int = 9,
    seconds: int = 3,
    quick: Annotated[bool, typer.Option(help="Two rounds of 2 s, and no `verify`.")] = False,
    attach: Annotated[
        str | None,
        typer.Option(
            help="Measure nothing, and keep up the load while this command runs. In it, {worker},"
            " {writer} and {Redis} are process ids: 'py-spy record -d 10 -o out.svg -p {worker}'."
        ),
    ] = None,
) -> None:
    variants = ["plain", *_checked(variant or [], VARIANTS)]
    spreads = _checked(spread or list(SPREADS), SPREADS)
    traffic = [Traffic(*each) for each in product(spreads, slots or [1, 5])]
    rounds, seconds = (2, 2) if quick else (rounds, seconds)
    shape = {"connections": connections, "seconds": seconds}
    with ExitStack() as stack:
        sites = {}
        for number, name, code in product(experiments or [200], variants, _codes(commit)):
            label = ", ".join(filter(None, (f"{number:,}", name != "plain" and name, code)))
            options = {"days": days, "postgresql": postgresql, "commit": code}
            sites[label] = stack.enter_context(site(number, VARIANTS[name], **options))
            sites[label].measure(spreads[0], connections=connections, seconds=1)
        if attach:
            _keep_loaded([*sites.values()][-1], attach, traffic[0], shape)
            return
        first, empty = next(iter(sites.values())), stack.enter_context(contenders.serving("empty"))
        bodies = first.visitors.bodies(spreads[0])
        runs = {"empty": partial(first.visitors.send, empty, first.rig.app_key, bodies, **shape)}
        for kind, (label, each) in product(traffic, sites.items()):
            runs[f"{kind}, {label}"] = partial(each.measure, *kind, **shape)
        for name, run in runs.items():
            others = [each for label, each in sites.items() if not name.endswith(f", {label}")]
            runs[name] = partial(_undisturbed, run, others)
        _print(alternate(runs, rounds), sites, traffic)
        if not quick:
            for each in sites.values():
                each.rig.verify()


def _undisturbed(run: Callable[[], Load], others: list[Site]) -> Load:
    """A caretaker works without traffic too, and would slow down the sites it is compared with."""
    with ExitStack() as stack:
        for each in others:
            for caretaker in map(psutil.Process, each.rig.service.pids("caretaker")):
                caretaker.suspend()
                stack.callback(caretaker.resume)
        return run()


def _codes(commit: str | None) -> list[str | None]:
    return [None, commit] if commit else [None]


def _checked(names: list[str], known: dict) -> list[str]:
    if unknown := set(names) - set(known):
        raise typer.BadParameter(f"{unknown.pop()!r} is not one of: {', '.join(known)}")
    return names


def _keep_loaded(loaded: Site, command: str, kind: Traffic, shape: dict[str, int]) -> None:
    rig, bodies = loaded.rig, loaded.visitors.bodies(*kind)
    with subprocess.Popen(shlex.split(command.format(**loaded.pids))) as process:
        while process.poll() is None:
            loaded.visitors.send(rig.service.url, rig.app_key, bodies, kind.slots, **shape)


def _print(results: Results, sites: dict[str, Site], traffic: list[Traffic]) -> None:
    empty, first_label = results["empty"], next(iter(sites))
    speeds = [["empty", f"{typical(empty, 'rate'):,.0f}", "", "", _p99(empty), ""]]
    costs = []
    for kind, (label, each) in product(traffic, sites.items()):
        loads, first = results[name := f"{kind}, {label}"], results[f"{kind}, {first_label}"]
        rate = "rate" if kind.slots == 1 else "decision_rate"
        to_first = "" if loads is first else ratio(loads, first, rate)
        rates = [f"{typical(loads, rate):,.0f}", ratio(loads, empty, rate, "rate"), to_first]
        speeds.append([name, *rates, _p99(loads), ratio(loads, empty, "p99_ms")])
        # A mean, since some work comes only now and then.
        busy = [f"{fmean(load.busy_us[process] for load in loads):.0f}" for process in each.pids]
        lag = f"{max(load.lag_seconds for load in loads):.2f}"
        costs.append([name, *busy, lag, f"{each.rig.resident_mb('worker'):.0f}"])
    rows = "traffic, experiments"
    rate = "requests/s; for pages, decisions/s"
    print_table([rows, rate, "to empty", f"to {first_label}", "p99 ms", "to empty"], speeds)
    processes = (f"{process} µs" for process in sites[first_label].pids)
    print_table([rows, *processes, "log's worst lag, s", "worker MB"], costs)


def _p99(loads: list) -> str:
    return f"{typical(loads, 'p99_ms'):.1f}"


if __name__ == "__main__":
    typer.run(main)
