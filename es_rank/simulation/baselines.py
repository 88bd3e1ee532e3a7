"""The alternatives to es_rank: a formula over plain counts, with no cap."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from es_rank.scoring.scopes import BORROWED_CLICKS
from es_rank.simulation.collection import Collection
from es_rank.simulation.policy import NO_HIT, PAGE, SCOPES, Day, Logged, Served

USUAL_RATE = 0.3


class Known(NamedTuple):
    """About each query's candidates."""

    relevance: np.ndarray
    all_clicks: np.ndarray  # the product's, on any query
    clicks: np.ndarray
    impressions: np.ndarray
    examinations: np.ndarray


Formula = Callable[[Known], np.ndarray]


@dataclass(frozen=True)
class CorrectedRate:
    """Clicks over expected clicks. `scripts/bench quality --tune-rival` chose the defaults."""

    prior_clicks: float = 3.0
    prior_rate: float = 0.3
    power: float = 3.0

    def __call__(self, known: Known) -> np.ndarray:
        rate = (known.clicks + self.prior_clicks) / (known.examinations + self.prior_clicks / self.prior_rate)
        return np.asarray(known.relevance * rate**self.power)


# The smoothed rate starts each pair from a rate of 3%.
PRIOR_CLICKS, PRIOR_IMPRESSIONS = 0.3, 10
BASELINES: dict[str, Formula] = {
    "BM25": lambda known: known.relevance,
    "Usual recipe": lambda known: known.relevance * np.log10(2 + known.all_clicks),
    "Per-query counts": lambda known: known.relevance + known.clicks,
    "Smoothed rate": lambda known: (
        known.relevance * (known.clicks + PRIOR_CLICKS) / (known.impressions + PRIOR_IMPRESSIONS)
    ),
    "Corrected rate": CorrectedRate(),
}


class Baseline:
    """It is told the true `examination` of each position, and one scope leans on the other as es_rank's do."""

    def __init__(self, collection: Collection, formula: Formula, examination: np.ndarray) -> None:
        self._products, self._relevance = collection.products_by_place, collection.relevance_by_place
        self._formula, self._examination = formula, examination
        self._all_clicks = np.zeros(len(collection.products))
        # Clicks, impressions and examinations, each as scopes × queries × candidates.
        self._counts = np.zeros((3, len(SCOPES), *self._products.shape))

    def serve(self, day: Day) -> Served:
        arrived = day.arrival == day.number
        self._all_clicks[arrived], self._counts[..., arrived[self._products]] = 0, 0
        searches, others = day.searches, self._counts[:, ::-1]
        worth = np.maximum(others[0], USUAL_RATE * others[-1])
        counts = self._counts + others * BORROWED_CLICKS / (BORROWED_CLICKS + worth)
        known = self._pages(day, counts)[searches.scopes, searches.queries]
        unseen = self._pages(day, np.zeros_like(counts))[searches.scopes, searches.queries]
        return Served.plainly(np.where(searches.is_unseen[:, None], unseen, known))

    def learn(self, logged: Logged, write_log: Callable[[], Path]) -> None:
        searches, candidates = logged.day.searches, logged.served.candidates
        np.add.at(self._all_clicks, self._products[searches.queries[:, None], candidates], logged.clicks)
        shown = (searches.scopes[:, None], searches.queries[:, None], candidates)
        for counts, added in zip(self._counts, (logged.clicks, np.ones(PAGE), self._examination), strict=True):
            np.add.at(counts, shown, np.where(searches.is_unseen[:, None], 0.0, added))

    def _pages(self, day: Day, counts: np.ndarray) -> np.ndarray:
        """Scopes × queries × positions."""
        is_listed = (self._products != NO_HIT) & (day.arrival[self._products] <= day.number)
        scores = self._formula(Known(self._relevance, self._all_clicks[self._products], *counts))
        scores = np.broadcast_to(np.where(is_listed, scores, -np.inf), counts.shape[1:])
        best = np.argsort(-scores, kind="stable")[..., :PAGE]
        return np.where(np.take_along_axis(scores, best, axis=-1) > -np.inf, best, NO_HIT)
