"""How often the report is right about features, attributes and slots.

    python -m benchmarks.context.honesty [--case NAME] [--runs 100]

The report's own statistics are read after each batch of every run.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from benchmarks.parallel import on_all_cores
from benchmarks.regret.cases import parser_for, print_head, print_row
from pickwell.core.domain.options import DEFAULT_TOLERANCE
from pickwell.core.inference.arm_means import ArmMeans
from pickwell.core.inference.cells import Cells, Sum, added_by_pulls, added_by_rewards
from pickwell.core.inference.likely import Likely
from pickwell.core.inference.outcomes import Outcomes
from pickwell.core.inference.standing import Standing
from pickwell.core.model.audience import Audiences
from pickwell.core.model.effects import CHANCE_TO_MATTER
from pickwell.core.model.means import AudienceAdjustedMeans, AudienceAdjustedStanding
from pickwell.core.simulation.catalogue import Catalogue
from pickwell.core.simulation.visitors import Visitors
from pickwell.core.simulation.with_features import FeatureSimulation
from pickwell.reports import figures

DECISIONS, BATCH = 20_000, 1000
BASE_RATES = np.array([0.02, 0.08, 0.25])


@dataclass(frozen=True)
class Shifting:
    """Three devices with very different base rates, whose mix turns round, and an idle feature."""

    factors: tuple[float, ...]  # of each arm
    doubles: bool = False  # Halfway, all rates do.
    by_pair: bool = False  # The base rate also depends on both features together.
    flips: bool = False  # Each device doubles another arm.
    floor: float = 0.0

    in_slots: bool = False  # The device stands for a slot, and two arms favour unlike ones.
    spread: float = 0.0  # between the logs of arms' rates, which then have an idle attribute

    def world(self, rng):
        progress = np.linspace(0, 1, DECISIONS)
        odds = np.stack([0.7 - 0.6 * progress, np.full(DECISIONS, 0.2), 0.1 + 0.6 * progress])
        device = (rng.random(DECISIONS) > odds.cumsum(0)[:2]).sum(0)
        browser = rng.integers(6, size=DECISIONS)
        base = BASE_RATES[device] * np.where(self.doubles & (progress > 0.5), 2, 1)
        base *= np.where(self.by_pair, 0.5 + (device + browser) % 2, 1)
        arms = len(self.factors)
        means = base[:, None] * self.factors * np.exp(rng.normal(0, self.spread, arms))
        means[np.arange(DECISIONS), device % arms] *= 1 + self.flips
        kinds = [{"kind": f"kind {arm % 4}"} for arm in range(arms) if self.spread]
        visitors = Visitors.numbered(["device", "browser"], np.stack([device, browser]), means)
        return visitors, Catalogue(attributes=kinds)


class InUnequalSlots(FeatureSimulation):
    """The site tells the device as the slot, and one arm gets nine tenths of the best."""

    def __post_init__(self):
        devices, browsers = self.visitors.columns
        self.visitors = replace(
            self.visitors, features=self.visitors.features[1:], columns=[browsers]
        )
        super().__post_init__()
        self.slots = devices

    def vectors(self, served, in_use, allowed):
        return np.array([[0.1, 0.9], [0.5, 0.5], [0.9, 0.1]])[self.slots.codes[served]]


CASES = {
    "equal": Shifting((1, 1)),
    "equal-four-arms": Shifting((1, 1, 1, 1)),
    "equal-doubling": Shifting((1, 1), doubles=True),
    "equal-pair": Shifting((1, 1), by_pair=True),
    "equal-slots": Shifting((1, 1), in_slots=True),
    "unequal-twenty": Shifting((1,) * 20, spread=0.3),
    "winner": Shifting((1, 0.6), floor=0.1),
    "flip": Shifting((1, 1, 1), flips=True),
}


def outcomes_of(simulation):
    """As the roll-ups would give them, with a period for each batch."""
    served = slice(simulation.decisions)
    periods, arms = simulation.decisions // BATCH, simulation.visitors.means.shape[1]
    cell = np.arange(simulation.decisions) // BATCH * arms + simulation.arms[served]
    weights, values = 1 / simulation.probabilities[served], simulation.values[served]
    sums = np.zeros((len(Sum), periods * arms))
    added = added_by_pulls(weights) | added_by_rewards(weights, values, values != 0, values * 0)
    for row, amounts in added.items():
        sums[row] = np.bincount(cell, amounts, periods * arms)
    sums[Sum.OFFERED], sums[Sum.EVEN_PULLS] = BATCH, BATCH / arms
    times_ms = simulation.decided_ms[served][::BATCH]
    cells = Cells(
        sums=sums,
        arm=np.tile(np.arange(arms), periods),
        sizes=np.full(periods, arms),
        choice_set=np.zeros(periods, np.int64),
        stratum_period=np.arange(periods),
        starts_ms=times_ms,
        ends_ms=times_ms,
        arm_count=arms,
        silence_is_zero=True,
    )
    return Outcomes(cells, simulation.evidence, int(times_ms[0]))


def reported(case, seed):
    """What the report said at any look, and whether its range held at the last."""
    visitors, catalogue = case.world(np.random.default_rng([seed, 2]))
    kind = InUnequalSlots if case.in_slots else FeatureSimulation
    simulation = kind(visitors=visitors, catalogue=catalogue, seed=seed, floors=case.floor)
    active, said = np.ones(len(case.factors), bool), set()
    for _ in simulation.play(BATCH):
        if not simulation.fit:
            continue
        audiences, outcomes = Audiences(simulation.fit), outcomes_of(simulation)
        chances = {simulation.visitors.features[f].name: c for f, c in audiences.chances.items()}
        if catalogue.attributes:
            chances["attribute"] = audiences.effects.chance_for_attribute("kind")
        said |= {name for name, chance in chances.items() if chance >= CHANCE_TO_MATTER}
        means = AudienceAdjustedMeans(outcomes, audiences)
        if AudienceAdjustedStanding(means, active, DEFAULT_TOLERANCE, audiences).has_winner:
            said.add("winner")
        if Standing(ArmMeans(outcomes), active).has_winner:
            said.add("plain winner")

    earned = visitors.means[np.arange(DECISIONS), simulation.arms].sum()
    truth = visitors.means.sum(0).max() - earned
    regret = figures.RegretCurve(means, Likely(means)).total
    return said | ({"held"} if regret.low <= truth <= regret.high else set())


def share(count, runs):
    return f"{100 * count / runs:.0f} ± {100 * (count * (runs - count) / runs**3) ** 0.5:.0f} %"


def main():
    parser = parser_for(__doc__, CASES)
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    seeds, runs = range(options.seed, options.seed + options.runs), options.runs
    columns = {
        "winner": "a winner",
        "plain winner": "by plain means",
        "device": "device matters",
        "browser": "browser matters",
        "attribute": "idle attribute matters",
        "held": "regret's range held",
    }
    print_head(f"case, {runs} runs", *columns.values())
    for name in options.case or CASES:
        counts = Counter(chain(*on_all_cores(partial(reported, CASES[name]), seeds)))
        print_row(name, *(share(counts[column], runs) for column in columns))


if __name__ == "__main__":
    main()
