"""Every multiplier for one query: as function_score functions, and as numbers for one hit."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.scoring import business
from es_rank.scoring.borrowing import Lenders, with_borrowed
from es_rank.scoring.evidence import PairSignal
from es_rank.scoring.learned import LearnedMatch, learned_matches
from es_rank.scoring.popularity import Popularity
from es_rank.stored.model import Model
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence


class Boost:
    """`evidence` is None when the caller named no query, and then `w_query` plays no part."""

    def __init__(
        self, config: Config, model: Model, evidence: QueryEvidence | None, learned: Sequence[LearnedMatch] = ()
    ) -> None:
        w_query = 0.0 if evidence is None else config.w_query
        self.config, self.model, self.learned = config, model, learned
        self.popularity = Popularity.of(model.fit, config)
        self.pairs = PairSignal(model.fit, evidence or NO_EVIDENCE, w_query)
        self.ambiguity = (evidence or NO_EVIDENCE).ambiguity
        self.cap = (1 + config.w) * (1 + w_query) * math.prod(1 + signal.w for signal in config.business.values())

    @classmethod
    def for_query(cls, config: Config, model: Model, query: str, own: QueryEvidence, lenders: Lenders) -> Boost:
        """From a normalised query's own evidence, and what it can borrow."""
        offers = lenders.offers(query)
        evidence = with_borrowed(own, offers, model.fit)
        return cls(config, model, evidence, learned_matches(query, evidence, offers, model.fit))

    @cached_property
    def filters(self) -> dict[str, Json]:
        """Of the business signals that are filters, by name."""
        return {name: signal.filter for name, signal in self.config.business.items() if signal.filter is not None}

    @cached_property
    def document_functions(self) -> list[Json]:
        """All that a document with no evidence for this query gets. Popularity comes first."""
        popularity = self.popularity.function(self.config.w, self.pairs.neutral, self.model.value_fields)
        return [popularity, *map(business.function, self.config.business.values())]

    @cached_property
    def functions(self) -> list[Json]:
        by_weight = self.pairs.ids_by_weight().items()
        return self.document_functions + [{"filter": self.model.documents(ids), "weight": w} for w, ids in by_weight]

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

    def key_among(self, keys: Sequence[Any]) -> str:
        """Of one document's ids, the one that this query has evidence for, or else the first."""
        if len(keys) == 1:
            return str(keys[0])
        return next((key for key in map(str, keys) if key in self.pairs.lifts), str(keys[0]))

    def parts(self, keys: Sequence[Any], lift: float) -> dict[str, float]:
        """One document's multipliers, by signal."""
        weight = 1.0
        for key in keys:
            weight *= self.pairs.weights.get(str(key), 1.0)
        return {"popularity": 1 + self.config.w * self.popularity(lift), "query": self.pairs.neutral * weight}

    def multiplier(self, parts: dict[str, float]) -> float:
        return min(self.cap, math.prod(parts.values()))

    def most(self, lift: float = math.inf) -> float:
        """The largest multiplier up to `lift`, for a document with no pair evidence and no business filter."""
        by_field = math.prod(1 + signal.w for signal in self.config.business.values() if signal.field)
        return (
            self.pairs.neutral * by_field * (1 + self.config.w * (1.0 if lift == math.inf else self.popularity(lift)))
        )

    def lift_needed(self, multiplier: float) -> float:
        """The lift below which such a document cannot reach `multiplier`."""
        if multiplier >= self.most():
            return math.inf
        if multiplier <= self.most(0):
            return 0.0
        return self.popularity.lift_at((multiplier / self.most(0) - 1) / self.config.w)
