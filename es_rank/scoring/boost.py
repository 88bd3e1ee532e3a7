"""Every multiplier for one query: as function_score functions, and as numbers for one hit."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.scoring import business
from es_rank.scoring.popularity import Popularity
from es_rank.stored.model import Model
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence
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


class Boost:
    """`evidence` is None when the caller named no query, and then `w_query` plays no part."""

    def __init__(self, config: Config, model: Model, evidence: QueryEvidence | None) -> None:
        self.config, self.model, self.w = config, model, config.w
        self.popularity = Popularity.of(model.fit, config)
        w_query = 0.0 if evidence is None else config.w_query
        self.neutral = 1 + w_query * NEUTRAL_POP
        self.business = config.business
        self.cap = (1 + config.w) * (1 + w_query) * math.prod(1 + signal.w for signal in self.business.values())
        self.filters = {name: signal.filter for name, signal in self.business.items() if signal.filter is not None}
        self.ambiguity = evidence.ambiguity if evidence else 0.0

        # Gamma posteriors of each pair's lift, as (shape, rate).
        shape = model.fit.pair_prior * model.fit.pair_strength
        self.pair_prior = (shape, shape)
        self.posteriors = {
            key: (shape + clicks, shape + examinations * model.fit.pair_prior)
            for key, clicks, examinations in zip(*(evidence or NO_EVIDENCE)[:3], strict=True)
        }
        self.settled = {key: None for key, (_, rate) in self.posteriors.items() if rate - shape >= SETTLED_CLICKS}

        # The pairs whose multiplier is not the neutral one, relative to it.
        lifts = {key: a / b for key, (a, b) in self.posteriors.items() if w_query}
        top = max([MIN_TOP_LIFT, *lifts.values()])
        weights = {key: self._weight(query_pop(lift, top), w_query) for key, lift in lifts.items()}
        self.weights = {key: weight for key, weight in weights.items() if weight != 1}
        by_weight = defaultdict(list)
        for key, weight in self.weights.items():
            by_weight[weight].append(key)

        self.document_functions = [
            self.popularity.function(config.w, self.neutral, model.value_fields),
            *map(business.function, self.business.values()),
        ]
        self.functions = self.document_functions + [
            {"filter": model.documents(keys), "weight": weight} for weight, keys in by_weight.items()
        ]

    def _weight(self, pop: float, w_query: float) -> float:
        step = math.log1p(w_query) / PAIR_STEPS
        steps = round(math.log((1 + w_query * pop) / self.neutral) / step)
        return max(1 / self.neutral, min((1 + w_query) / self.neutral, math.exp(steps * step)))

    def wrap(self, query: Json, functions: list[Json] | None = None) -> Json:
        # `max_boost` keeps the cap even for a document that holds several logged ids.
        return {
            "function_score": {
                "query": query,
                "functions": functions or self.functions,
                "score_mode": "multiply",
                "boost_mode": "multiply",
                "max_boost": self.cap,
            }
        }

    def parts(self, keys: Sequence[Any], lift: float) -> dict[str, float]:
        """One document's multipliers, by signal."""
        weight = 1.0
        for key in keys:
            weight *= self.weights.get(str(key), 1.0)
        return {"popularity": 1 + self.w * self.popularity(lift), "query": self.neutral * weight}

    def is_uncertain(self, key: str, document_is_settled: bool) -> bool:
        """For this query if it has evidence, or else across all queries."""
        return key not in self.settled if self.posteriors else not document_is_settled

    def multiplier(self, parts: dict[str, float]) -> float:
        return min(self.cap, math.prod(parts.values()))

    def most(self, lift: float = math.inf) -> float:
        """The largest multiplier up to `lift`, for a document with no pair evidence and no business filter."""
        by_field = math.prod(1 + signal.w for signal in self.business.values() if signal.field)
        return self.neutral * by_field * (1 + self.w * (1.0 if lift == math.inf else self.popularity(lift)))

    def lift_needed(self, multiplier: float) -> float:
        """The lift below which such a document cannot reach `multiplier`."""
        if multiplier >= self.most():
            return math.inf
        if multiplier <= self.most(0):
            return 0.0
        return self.popularity.lift_at((multiplier / self.most(0) - 1) / self.w)
