"""What one query's clicks say about its documents, as multipliers."""

import math
from collections import defaultdict

from es_rank.stored.model import Fit, Posterior
from es_rank.stored.queries import QueryEvidence
from es_rank.stored.values import NEUTRAL

# What a query-document pair with no evidence earns of `w_query`.
NEUTRAL_POP = 0.1
# A query's best pair earns all of `w_query`, once its lift is at least this.
MIN_TOP_LIFT = 3.0
# The engine takes one filter for each distinct multiplier, so they are rounded to this many steps.
PAIR_STEPS = 32
# A pair is settled once an average document would have earned this many clicks in its place.
SETTLED_CLICKS = 0.5


def query_pop(lift: float, top: float) -> float:
    """From 0, through one neutral value, to 1 at `top`. Squared, so that it is steepest among the best pairs."""
    if lift <= NEUTRAL:
        return NEUTRAL_POP * lift**2
    return NEUTRAL_POP + (1 - NEUTRAL_POP) * (lift**2 - 1) / (top**2 - 1)


class PairSignal:
    """A pair's multiplier is `neutral` times its weight. All is by logged id."""

    def __init__(self, fit: Fit, evidence: QueryEvidence, w_query: float) -> None:
        self._w_query, self._prior = w_query, fit.pair_posterior(0.0, 0.0)
        self.neutral = 1 + w_query * NEUTRAL_POP
        self.posteriors = {
            key: fit.pair_posterior(clicks, examinations)
            for key, clicks, examinations in zip(evidence.ids, evidence.clicks, evidence.examinations, strict=True)
        }
        self.settled = [
            key
            for key, examinations in zip(evidence.ids, evidence.examinations, strict=True)
            if examinations * fit.pair_prior >= SETTLED_CLICKS
        ]
        self.weights = self._weights() if w_query else {}  # where they are not 1

    def posterior(self, key: str) -> Posterior[float]:
        return self.posteriors.get(key, self._prior)

    def ids_by_weight(self) -> dict[float, list[str]]:
        groups = defaultdict(list)
        for key, weight in self.weights.items():
            groups[weight].append(key)
        return groups

    def _weights(self) -> dict[str, float]:
        lifts = {key: posterior.mean for key, posterior in self.posteriors.items()}
        top = max([MIN_TOP_LIFT, *lifts.values()])
        weights = {key: self._weight(query_pop(lift, top)) for key, lift in lifts.items()}
        return {key: weight for key, weight in weights.items() if weight != 1}

    def _weight(self, pop: float) -> float:
        """Rounded on a log scale, and kept so that the multiplier stays between 1 and its cap."""
        step = math.log1p(self._w_query) / PAIR_STEPS
        steps = round(math.log((1 + self._w_query * pop) / self.neutral) / step)
        return max(1 / self.neutral, min((1 + self._w_query) / self.neutral, math.exp(steps * step)))
