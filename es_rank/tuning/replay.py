"""Rank each search's candidates under any setting, without the engine. Arrays here are searches × candidates."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.offline.ranking import Learned, Match, learn
from es_rank.scoring.popularity import Popularity
from es_rank.signals.weigh import weigh_until
from es_rank.tables.database import Table
from es_rank.tuning.querying import Matches, Search

TOP = 10
# The values to try, beside the current ones.
WS = (0.0, 0.15, 0.3, 0.6, 1.0)
K_FACTORS = (0.5, 2.0)
W_QUERIES = (0.0, 1.0, 3.0, 7.0, 15.0, 31.0)
HALF_LIVES = (7.0, 30.0, 90.0)


class Setting(NamedTuple):
    w: float
    k: float | None  # None is the fitted one
    w_query: float
    half_life_days: float

    @classmethod
    def of(cls, config: Config) -> Setting:
        return cls(config.w, config.k, config.w_query, config.half_life_days)


class Replay:
    """`learned` is by half-life. `current` is the user's own setting."""

    def __init__(
        self, matches: Matches, learned: Mapping[float, Learned], config: Config, searches: Sequence[Search]
    ) -> None:
        self.searches, self._matches, self._learned, self._config = searches, matches, learned, config
        self.current = Setting.of(config)
        self.currently_learned = learned[config.half_life_days]
        self.width = max(TOP, *map(len, matches.values()))
        self._examined = self.currently_learned.curve.at(np.arange(1, TOP + 1))
        self._relevance = self.tabulate(lambda _, match: match.relevance)

        # From 1, because 0 fills the rows of queries with few candidates.
        ids = dict.fromkeys(match.id for search in searches for match in matches[search.query])
        numbers = {doc_id: number for number, doc_id in enumerate(ids, 1)}
        self._documents, self._document_count = self.tabulate(lambda _, match: numbers[match.id]), len(numbers)

        # Many settings share each of these.
        self._popularity = cache(self._work_out_popularity)
        self._query_multipliers = cache(self._work_out_query_multipliers)

    @classmethod
    def learned_until(
        cls,
        last_day: int,
        daily: Table,
        catalogue: Catalogue,
        matches: Matches,
        config: Config,
        searches: Sequence[Search] = (),
        served: Setting | None = None,
    ) -> Replay:
        """With no `searches`, each query is replayed once, with no scope."""
        learned = {}
        for half_life in {*HALF_LIVES, config.half_life_days, (served or config).half_life_days}:
            tried = config.replace(half_life_days=half_life)
            with daily.database.dropping_new_tables():
                learned[half_life] = learn(weigh_until(daily, tried, last_day), catalogue, tried)
        return cls(matches, learned, config, searches or [Search(query, None) for query in matches])

    def tabulate(self, value_of: Callable[[Search, Match], float]) -> np.ndarray:
        """A value for each search and candidate, and 0 past the end of a search's candidates."""
        values = np.zeros((len(self.searches), self.width))
        for row, search in enumerate(self.searches):
            matches = self._matches[search.query]
            values[row, : len(matches)] = [value_of(search, match) for match in matches]
        return values

    def earlier_lifts(self) -> np.ndarray:
        """Each pair's posterior mean, and 0 for a pair that the days which it learned from did not show."""
        lifts = {search: self.currently_learned.boost(self._config, *search).pairs.lifts for search in self.searches}
        return self.tabulate(lambda search, match: lifts[search].get(match.id, 0))

    def settings(self) -> list[Setting]:
        current = self.current
        k_in_use = current.k or self.currently_learned.model.fit.k
        ks = [current.k, *(float(f"{k_in_use * factor:.3g}") for factor in K_FACTORS)]
        grid = itertools.product(
            sorted({*WS, current.w}), ks, sorted({*W_QUERIES, current.w_query}), sorted(self._learned)
        )
        # Where w is 0, k makes no difference.
        return [Setting(w, k, w_query, half_life) for w, k, w_query, half_life in grid if w or k == current.k]

    def attention(self, setting: Setting) -> np.ndarray:
        """How much each candidate would be examined."""
        w, k, w_query, half_life = setting
        popularity, for_query = self._popularity(k, half_life), self._query_multipliers(w_query, half_life)
        scores = self._relevance * (1 + w * popularity) * for_query
        top = np.argsort(-scores, axis=1, kind="stable")[:, :TOP]
        attention = np.zeros(scores.shape)
        np.put_along_axis(attention, top, self._examined, axis=1)
        return np.where(self._documents > 0, attention, 0)

    def coverage(self, attention: np.ndarray) -> float:
        """The share of all candidates that reach some query's top ten."""
        return len(np.unique(self._documents[attention > 0])) / self._document_count

    def _work_out_popularity(self, k: float | None, half_life: float) -> np.ndarray:
        learned = self._learned[half_life]
        popularity = Popularity.of(learned.model.fit, self._config.replace(k=k))
        return self.tabulate(lambda _, match: popularity(learned.values(match).lift))

    def _work_out_query_multipliers(self, w_query: float, half_life: float) -> np.ndarray:
        learned, config = self._learned[half_life], self._config.replace(w_query=w_query)
        weights = {search: learned.boost(config, *search).pairs.weights for search in self.searches}
        return self.tabulate(lambda search, match: weights[search].get(match.id, 1))
