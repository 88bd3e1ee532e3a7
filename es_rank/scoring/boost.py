"""Every multiplier for one query: as function_score functions, and as numbers for one hit."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.scoring import business
from es_rank.scoring.borrowing import Lenders, with_borrowed
from es_rank.scoring.evidence import PairSignal
from es_rank.scoring.families import Families, shared
from es_rank.scoring.learned import LearnedMatch, learned_matches
from es_rank.scoring.popularity import Popularity
from es_rank.stored.model import Model
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence
from es_rank.stored.values import NEUTRAL


class Boost:
    """`evidence` is None when the caller named no query, and then `w_query` plays no part."""

    def __init__(
        self,
        config: Config,
        model: Model,
        evidence: QueryEvidence | None,
        learned: Sequence[LearnedMatch] = (),
        families: Families | None = None,
    ) -> None:
        w_query = 0.0 if evidence is None else config.w_query
        self.config, self.model, self.learned, self.families = config, model, learned, families
        self.evidence = evidence or NO_EVIDENCE
        self.popularity = Popularity.of(model.fit, config)
        self.pairs = PairSignal(model.fit, self.evidence, w_query)
        self.ambiguity = self.evidence.ambiguity
        self.cap = (1 + config.w) * (1 + w_query) * math.prod(1 + signal.w for signal in config.business.values())

    @classmethod
    def for_query(cls, config: Config, model: Model, query: str, own: QueryEvidence, lenders: Lenders) -> Boost:
        """From a normalised query's own evidence, and what it can borrow."""
        offers = lenders.offers(query)
        evidence = with_borrowed(own, offers, model.fit)
        return cls(config, model, evidence, learned_matches(query, evidence, offers, model.fit))

    def by_family(self, field: str, family_of: Mapping[str, Hashable]) -> Boost:
        evidence, families = shared(self.evidence, field, family_of)
        return Boost(self.config, self.model, evidence, self.learned, families)

    def documents(self, keys: list[str]) -> Json:
        """A filter for the documents that have the evidence under these logged ids."""
        if not self.families:
            return self.model.documents(keys)
        wanted = set(keys)
        values = [value for value, key in self.families.keys.items() if key in wanted]
        in_families = {"terms": {self.families.field: values}}
        loners = sorted(wanted.difference(self.families.keys.values()))
        return {"bool": {"should": [in_families, self.model.documents(loners)]}} if loners else in_families

    @cached_property
    def with_weights(self) -> Json | None:
        """A filter for the documents whose multiplier for this query is not the neutral one."""
        return self.documents(list(self.pairs.weights)) if self.pairs.weights else None

    @cached_property
    def filters(self) -> dict[str, Json]:
        """Of the business signals that are filters, by name."""
        return {name: signal.filter for name, signal in self.config.business.items() if signal.filter is not None}

    @cached_property
    def document_functions(self) -> list[Json]:
        """All that a document with no evidence for this query gets. Popularity comes first."""
        popularity = self.popularity.function(self.config.w, self.pairs.neutral, self.model.value_fields)
        return [popularity, *map(business.function, self.config.business.values())]

    def wrap(self, query: Json) -> Json:
        """The query, with every multiplier applied to every match."""
        _, *by_business = self.document_functions
        query = _by_first(query, self._by_popularity)
        query = multiplied(query, by_business) if by_business else query
        return _by_first(query, self._weights) if self.with_weights else query

    @cached_property
    def _by_popularity(self) -> list[Json]:
        """The script is the slow part, so a document with no values gets its answer without it."""
        function, w = self.document_functions[0], self.config.w
        neutral = {"weight": self.pairs.neutral * (1 + w * self.popularity(NEUTRAL))}
        return [{"filter": self.model.value_fields.exist(), **function}, neutral] if w else [function]

    @cached_property
    def _weights(self) -> list[Json]:
        """Most matches pass the first filter, and are tested no further."""
        by_weight = sorted(self.pairs.ids_by_weight().items(), reverse=True)
        others = {"filter": {"bool": {"must_not": self.with_weights}}, "weight": 1}
        return [others, *({"filter": self.documents(ids), "weight": weight} for weight, ids in by_weight)]

    def key_among(self, keys: Sequence[Any]) -> str:
        """Of one document's ids, the one that this query has evidence for, or else the first."""
        if len(keys) == 1:
            return str(keys[0])
        return next((key for key in map(str, keys) if key in self.pairs.lifts), str(keys[0]))

    def parts(self, keys: Sequence[Any], lift: float) -> dict[str, float]:
        """One document's multipliers, by signal."""
        weights = self.pairs.weights
        own = [weights[key] for key in map(str, keys) if key in weights]
        weight = max(own) if own else 1.0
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


def _by_first(query: Json, functions: list[Json]) -> Json:
    """Multiplied by the first function whose filter passes."""
    return {"function_score": {"query": query, "functions": functions, "score_mode": "first"}}


def multiplied(query: Json, functions: list[Json]) -> Json:
    return {
        "function_score": {"query": query, "functions": functions, "score_mode": "multiply", "boost_mode": "multiply"}
    }
