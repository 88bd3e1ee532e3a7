"""Score a policy's pages against the world's truth."""

from dataclasses import dataclass

import numpy as np

from es_rank.simulation.policy import NO_HIT, PAGE, Day
from es_rank.simulation.world import World

LAST_DAYS = 14
NEWCOMER_DAYS = 10
DISCOUNT = 1 / np.log2(np.arange(2, PAGE + 2))


@dataclass(frozen=True)
class Run:
    """nDCG is against the true click chances. It and coverage are over the last 14 days."""

    ndcg: float
    clicks: float  # a search, over the whole run
    coverage: float
    newcomers: float | None  # of late arrivals good enough for an ideal page, those shown within ten days
    daily_ndcg: list[float]
    query_ndcg: np.ndarray  # the sum over each query's searches
    query_searches: np.ndarray


def ndcg(shown: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Of each search, from the click chances of its page and of all its candidates. With none to show, it is 1."""
    ideal = -np.sort(np.partition(-chances, PAGE - 1, axis=1)[:, :PAGE], axis=1)
    return np.asarray(np.divide(shown @ DISCOUNT, ideal @ DISCOUNT, out=np.ones(len(shown)), where=ideal[:, 0] > 0))


class Scorecard:
    def __init__(self, world: World) -> None:
        self._world, self._scored_from = world, world.scenario.days - LAST_DAYS
        products, queries = len(world.arrival), len(world.queries)
        self._first_shown, self._last_shown = np.full(products, np.inf), np.full(products, -np.inf)
        self._is_good_newcomer = np.zeros(products, bool)
        self._query_ndcg, self._query_searches = np.zeros(queries), np.zeros(queries)
        self._daily_ndcg: list[float] = []
        self._clicks = 0

    def add(self, day: Day, products: np.ndarray, clicks: np.ndarray, search_ndcg: np.ndarray) -> None:
        self._first_shown[day.arrival == day.number] = np.inf  # a relisted product starts again
        shown = products[products != NO_HIT]
        self._first_shown[shown] = np.minimum(self._first_shown[shown], day.number)
        self._last_shown[shown] = day.number
        if day.number > 0:
            self._is_good_newcomer[self._good_arrivals(day.number)] = True
        self._daily_ndcg.append(float(search_ndcg.mean()))
        self._clicks += int(clicks.sum())
        if day.number >= self._scored_from:
            np.add.at(self._query_ndcg, day.searches.queries, search_ndcg)
            np.add.at(self._query_searches, day.searches.queries, 1)

    def result(self) -> Run:
        scenario = self._world.scenario
        waits = (self._first_shown - self._world.arrival)[self._is_good_newcomer]
        return Run(
            ndcg=float(self._query_ndcg.sum() / self._query_searches.sum()),
            clicks=self._clicks / (scenario.days * scenario.searches_per_day),
            coverage=float(np.mean(self._last_shown >= self._scored_from)),
            newcomers=float(np.mean(waits < NEWCOMER_DAYS)) if len(waits) else None,
            daily_ndcg=self._daily_ndcg,
            query_ndcg=self._query_ndcg,
            query_searches=self._query_searches,
        )

    def _good_arrivals(self, day: int) -> np.ndarray:
        """The day's arrivals that belong on some query's ideal page, and not merely to fill it."""
        world = self._world
        chances = world.chances(day, np.arange(len(world.queries)))
        best_left_off = -np.partition(-chances, PAGE, axis=1)[:, [PAGE]]
        deserving = world.products[chances > best_left_off]
        return np.asarray(deserving[world.arrival[deserving] == day])
