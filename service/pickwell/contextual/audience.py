"""What each arm would earn from visitors that it was not shown to.

With features, each arm has an audience of its own, so the plain means of two arms do not compare.
"""

from functools import cached_property

import numpy as np

from pickwell.contextual.fit import BASE_VARIANCE, Fit
from pickwell.statistics.arrays import Floats
from pickwell.statistics.cells import ratio


class Audiences:
    """Arms are the columns of the counts, and lie along the last axis."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        cells = fit.counts.mix.cells.astype(np.int64)
        self._served, self._slots, self._weights = cells[0], cells[1:], fit.counts.mix.weights
        # By cell of the mix, and the arm that it might have had.
        self._means = fit.scale.at(fit.scores(self._slots[..., None], np.arange(len(fit.arms))))[0]

    @cached_property
    def for_everyone(self) -> Floats:
        """Each arm's mean, had it been shown to all visitors."""
        means: Floats = self._weights @ self._means / self._weights.sum()
        return means

    @cached_property
    def for_own(self) -> Floats:
        """Each arm's mean among the visitors that it was shown to."""
        arms = len(self._fit.arms)
        earned = self._weights * self._means[np.arange(len(self._served)), self._served]
        weight = np.bincount(self._served, self._weights, arms).astype(float)
        totals = np.bincount(self._served, earned, arms).astype(float)
        return np.where(weight > 0, ratio(totals, weight), self.for_everyone)

    def by_value(self, feature: int) -> Floats:
        """By slot: each arm's mean, had it been shown to all with that value. NaN if none had."""
        size = len(self._fit.counts.vocabularies[feature])
        weights = (self._slots[feature] == np.arange(size)[:, None]) * self._weights
        return ratio(weights @ self._means, weights.sum(1, keepdims=True), otherwise=np.nan)

    @cached_property
    def doubt(self) -> Floats:
        """The variance of the step from `for_own` to `for_everyone`, as a score.

        Each value's effects count by how far the arm's share of that value is from everyone's.
        """
        doubt = np.zeros(len(self._fit.arms))
        for effects, table in zip(self._fit.effects, self._fit.tables, strict=True):
            everyone = ratio(table.tried.sum(1, keepdims=True), table.tried.sum())
            apart = everyone - ratio(table.settled, table.settled.sum(0))
            of_base = 1 / (effects.information.sum(1, keepdims=True) + 1 / BASE_VARIANCE)
            doubt += (apart**2 * (effects.variance_at(effects.information) + of_base)).sum(0)
        return doubt
