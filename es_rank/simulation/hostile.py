"""What hostile visitors add to each day's logs. No ranking is scored on their searches."""

import numpy as np

from es_rank.simulation.policy import NO_HIT, PAGE, Logged, Searches, Served
from es_rank.simulation.world import STRANGERS, World

# A crawler, with a new id for each load, reloads the pages of so many queries, as often in all as people search.
CRAWLED_QUERIES = 30
# The same few ids click one poor match of each of the busiest queries, every day.
RING, RING_QUERIES = 10, 20
# And each day, new ids click a poor match of one of those queries.
BURST = 30
POOR_FROM = 20  # the place in a query's matches from which targets are picked


class Hostile:
    """Its luck is its own, so honest people do the same with and without it."""

    def __init__(self, world: World, seed: int) -> None:
        self._world, self._rng = world, np.random.default_rng([seed, 1])
        self._crawled = self._rng.permutation(len(world.queries))[:CRAWLED_QUERIES]
        self._busiest = np.argsort(-world.frequency)[:RING_QUERIES].tolist()
        self._ring_targets = [self._poor_match(query) for query in self._busiest]

    def added_to(self, honest: Logged) -> Logged:
        rng, ring = self._rng, STRANGERS + np.arange(RING)
        burst_query = int(rng.choice(self._busiest))
        parts = [
            honest,
            self._crawl(honest),
            self._fraud(honest, burst_query, self._poor_match(burst_query), rng.integers(STRANGERS, size=BURST)),
            *(self._fraud(honest, *aim, ring) for aim in zip(self._busiest, self._ring_targets, strict=True)),
        ]
        searches = Searches(*map(np.concatenate, zip(*(each.day.searches for each in parts), strict=True)))
        pages = map(np.concatenate, zip(*(each.served[:-1] for each in parts), strict=True))
        served = Served._make([*pages, honest.served.version])
        return Logged(honest.day._replace(searches=searches), served, np.concatenate([each.clicks for each in parts]))

    def _crawl(self, honest: Logged) -> Logged:
        """Each load gets a page that some person got that day."""
        searches, served = honest.day.searches, honest.served
        pages = np.flatnonzero(np.isin(searches.queries, self._crawled))
        loads = self._rng.choice(pages, len(searches.queries) if len(pages) else 0)
        crawls = Searches(*(column[loads] for column in searches))
        return Logged(
            honest.day._replace(searches=crawls._replace(people=self._rng.integers(STRANGERS, size=len(loads)))),
            Served._make([*(np.asarray(column)[loads] for column in served[:-1]), served.version]),
            np.zeros((len(loads), PAGE), bool),
        )

    def _fraud(self, honest: Logged, query: int, target: int, people: np.ndarray) -> Logged:
        """Each claims to have found the target in the last place, where a click is worth most."""
        count = len(people)
        candidates = np.full((count, PAGE), NO_HIT)
        candidates[:, -1] = target
        searches = Searches(np.full(count, query), people, np.zeros(count, int), np.zeros(count, bool))
        return Logged(honest.day._replace(searches=searches), Served.plainly(candidates), candidates != NO_HIT)

    def _poor_match(self, query: int) -> int:
        """One of the five most relevant from POOR_FROM on, among those in stock that few would click."""
        chances = self._world.chances(0, np.array([query]))[0]
        poor = np.flatnonzero((chances > 0) & (chances <= np.median(chances[chances > 0])))
        return int(self._rng.choice(poor[poor >= min(POOR_FROM, int(poor[-1]))][:5]))
