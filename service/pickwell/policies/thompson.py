"""Thompson (1933), with the probabilities worked out instead of sampled."""

from typing import ClassVar, Literal

from pickwell.policies.base import BasePolicy
from pickwell.statistics.arrays import Bools, Floats
from pickwell.statistics.best_arm import SERVING_CELLS, chance_of_best
from pickwell.statistics.evidence import Evidence
from pickwell.statistics.posterior import plain_posterior
from pickwell.statistics.priors import with_priors


class Thompson(BasePolicy):
    """Each arm as often as it is likely to be the best."""

    reusable: ClassVar[bool] = True

    type: Literal["thompson"] = "thompson"

    def vector(self, evidence: Evidence, allowed: Bools) -> Floats:
        posterior = plain_posterior(with_priors(evidence), allowed)
        return chance_of_best(posterior, allowed, SERVING_CELLS)
