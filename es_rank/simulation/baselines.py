"""The usual alternatives to es_rank: a formula over plain counts."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from es_rank.simulation.collection import Collection
from es_rank.simulation.policy import Day, Served
from es_rank.simulation.world import NO_HIT, PAGE


class Known(NamedTuple):
    """About each of one query's candidates."""

    relevance: np.ndarray
    all_clicks: np.ndarray  # the product's, on any query
    clicks: np.ndarray
    impressions: np.ndarray


Formula = Callable[[Known], np.ndarray]

# The smoothed rate starts each pair from a rate of 3%.
PRIOR_CLICKS, PRIOR_IMPRESSIONS = 0.3, 10
BASELINES: dict[str, Formula] = {
    "BM25": lambda known: known.relevance,
    "Usual recipe": lambda known: known.relevance * np.log10(2 + known.all_clicks),
    "Per-query counts": lambda known: known.relevance + known.clicks,
    "Smoothed rate": lambda known: (
        known.relevance * (known.clicks + PRIOR_CLICKS) / (known.impressions + PRIOR_IMPRESSIONS)
    ),
}


class Baseline:
    def __init__(self, collection: Collection, formula: Formula) -> None:
        self._matches, self._formula = list(collection.matches.values()), formula
        self._all_clicks = np.zeros(len(collection.products))
        # Queries × candidates, with a spare last column that NO_HIT falls in.
        shape = len(self._matches), max(len(each.products) for each in self._matches) + 1
        self._clicks, self._impressions = np.zeros(shape), np.zeros(shape)

    def serve(self, day: Day) -> Served:
        pages = np.full((len(self._matches), PAGE), NO_HIT)
        for query, (products, relevance) in enumerate(self._matches):
            own = np.s_[query, : len(products)]
            known = Known(relevance, self._all_clicks[products], self._clicks[own], self._impressions[own])
            order = np.argsort(-self._formula(known), kind="stable")
            best = order[day.arrival[products[order]] <= day.number][:PAGE]
            pages[query, : len(best)] = best
        return Served(pages[day.queries], np.zeros((len(day.queries), PAGE), int))

    def learn(self, day: Day, served: Served, clicks: np.ndarray, write_log: Callable[[], Path]) -> None:
        shown = (day.queries[:, None], served.candidates)
        np.add.at(self._clicks, shown, clicks)
        np.add.at(self._impressions, shown, 1)
        self._all_clicks[:] = 0
        for query, (products, _) in enumerate(self._matches):
            self._all_clicks[products] += self._clicks[query, : len(products)]
