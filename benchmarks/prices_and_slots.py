"""Arms with prices, unequal slots and unlike audiences.

python -m benchmarks.prices_and_slots earnings [--runs 200]
python -m benchmarks.prices_and_slots verdict [--runs 100] [--decisions 5000] [--case NAME]
"""

import math
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import typer
from pydantic import TypeAdapter

from benchmarks.parallel import print_each
from benchmarks.regret.cases import print_head, print_row
from pickwell.core.domain.changes import ArmPatch
from pickwell.core.domain.requests import ChooseBatch
from pickwell.core.estimation.rules import Rules
from pickwell.core.policies import Policy
from pickwell.core.simulation.run import Simulation
from pickwell.core.simulation.world import World
from tests.support.clock import stopped_clock
from tests.support.deployment import deployed
from tests.support.redis_server import RedisServer

app = typer.Typer(add_completion=False)

RATE = 0.3  # of clicks in the best slot and audience: high, so that a bias soon shows
SLOTS = (1.0, 0.6, 0.4, 0.25, 0.15)
KEENNESS = np.array([1.0, 0.15, 0.5, 0.3, 0.8, 0.2, 0.1, 0.4])  # by country
LOOKS, PAGES_AT_ONCE = 5, 50


def with_error(samples):
    samples = 100 * np.array(samples, float)
    return f"{samples.mean():.1f} ± {samples.std(ddof=1) / math.sqrt(len(samples)):.1f} %"


@app.command()
def earnings(runs: int = 200) -> None:
    """The share of what the best arm would earn, with rates of 1 to 5 % and prices of 0.1 to 1."""
    policies = {"auto": "auto", "thompson": "thompson", "auto, not told the prices": "auto"}
    print_head("arms", "decisions", *policies)
    for arms, decisions in ((5, 20_000), (10, 50_000), (50, 200_000)):
        prices = np.linspace(0.1, 1, arms)
        rates = np.random.default_rng(arms).uniform(0.01, 0.05, (runs, arms))
        shares = []
        for label, policy in policies.items():
            rules = Rules(values=tuple(prices) if label == policy else ())
            policy = TypeAdapter(Policy).validate_python(policy)
            played = Simulation(
                policy, World(means=rates), runs=runs, seed=1, rules=rules, reuse=True
            )
            earned = sum(
                np.take_along_axis(rates * prices, batch.arms, 1).sum(1)
                for batch in played.play(decisions, decisions // 400)
            )
            shares.append(with_error(earned / decisions / (rates * prices).max(1)))
        print_row(arms, f"{decisions:,}", *shares)


@contextmanager
def service():
    """The service's own code in this process, on Redis and SQLite."""
    with (
        RedisServer("--appendonly", "no") as redis,
        tempfile.TemporaryDirectory() as folder,
        stopped_clock() as clock,
        deployed(redis.url, f"sqlite:///{folder}/log.db", clock=clock) as pickwell,
    ):
        yield pickwell


def anyone(_arm, _rng):
    return None


def own_country(arm, _rng):
    """Half of the arms are for everyone, and each of the rest is for one country."""
    return {"geo.country": [arm // 2]} if arm % 2 == 0 else None


def some_countries_and_ages(arm, rng):
    """Too many different offers for the report to keep apart."""
    least = int(rng.integers(18, 50))
    countries = rng.choice(len(KEENNESS), 3, replace=False).tolist()
    return {"geo.country": countries, "age": {"min": least, "max": least + 30}} if arm else None


@dataclass(frozen=True)
class Case:
    """In the same slot and for the same visitor, every arm earns the same."""

    arms: int
    slots: int = 1
    only_if: Callable = anyone
    has_prices: bool = False  # A dearer arm is clicked that much less.
    is_repriced: bool = False  # All prices double halfway.


CASES = {
    "3 arms in 2 slots": Case(3, slots=2),
    "20 arms in 5 slots": Case(20, slots=5),
    "4 arms, 2 targeted": Case(4, only_if=own_country),
    "60 arms, varied targeting": Case(60, only_if=some_countries_and_ages),
    "3 prices, which double": Case(3, has_prices=True, is_repriced=True),
    "6 prices, 2 slots, targeted": Case(6, slots=2, only_if=own_country, has_prices=True),
}


def reports_of(pickwell, name, case, decisions, rng):
    """Serves a run, through Redis and the log, and gives its report at each look."""
    prices = np.linspace(0.1, 1, case.arms) if case.has_prices else np.full(case.arms, 0.1)
    arms = [
        {"name": str(arm), "value": price if case.has_prices else None}
        | {"only_if": case.only_if(arm, rng)}
        for arm, price in enumerate(prices)
    ]
    pickwell.create(name, arms)
    rounds = max(decisions // (LOOKS * PAGES_AT_ONCE * case.slots), 1)
    for look in range(LOOKS):
        if case.is_repriced and look == LOOKS // 2:
            for arm, price in enumerate(prices):
                pickwell.manager.change_arm(name, str(arm), ArmPatch(value=2 * price))
        for _ in range(rounds):
            serve_pages(pickwell, name, case, RATE * prices.min() / prices, rng)
        pickwell.learn()
        yield pickwell.report(name)
    pickwell.manager.delete(name)


def serve_pages(pickwell, name, case, rates, rng):
    countries = rng.integers(len(KEENNESS), size=PAGES_AT_ONCE).tolist()
    contexts = [{"geo": {"country": each}, "age": int(rng.integers(18, 80))} for each in countries]
    batches = (
        ChooseBatch(items=[{"experiment": name, "context": context}] * case.slots, distinct=True)
        for context in contexts
    )
    decisions = pickwell.worker.services.decisions
    pages = pickwell.worker.together(decisions.choose_batch(batch, "") for batch in batches)
    clicked = [
        choice
        for country, page in zip(countries, pages, strict=True)
        for choice, attention in zip(page, SLOTS, strict=False)
        if rng.random() < rates[int(choice["arm"])] * attention * KEENNESS[country]
    ]
    pickwell.reward(clicked)
    pickwell.clock.advance(10)


@app.command()
def verdict(runs: int = 100, decisions: int = 5_000, case: list[str] | None = None) -> None:
    """How often arms that earn the same get a winner, a beaten arm or a gain beyond luck."""
    print_head("equal arms", "a winner, ever", "a beaten arm, ever", "a gain beyond luck, at last")

    def print_case(label):
        with service() as pickwell:
            rows = []
            for run in range(runs):
                rng = np.random.default_rng(run)
                reports = list(reports_of(pickwell, f"run {run}", CASES[label], decisions, rng))
                has_won = any(report.verdict.winner for report in reports)
                has_lost = any(arm.beaten for report in reports for arm in report.arms)
                gain = reports[-1].gain_over_even_split
                rows.append((has_won, has_lost, bool(gain.estimate) and not gain.could_be_luck))
        print_row(label, *map(with_error, zip(*rows, strict=True)))

    print_each(print_case, case or CASES)


if __name__ == "__main__":
    app()
