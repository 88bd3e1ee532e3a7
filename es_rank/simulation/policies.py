"""The rankings that the simulator compares. Each sees the catalogue and its own logs, and nothing else."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs.files import LogFile
from es_rank.logs.read import read
from es_rank.logs.reduce import reduce
from es_rank.offline.ranking import Learned, Lists, Match, learn, put_catalogue
from es_rank.page.candidates import fetched
from es_rank.page.compose import Composer, seed_for
from es_rank.page.personal import Personal, personalised
from es_rank.signals.weigh import weigh
from es_rank.simulation.collection import Collection
from es_rank.simulation.world import PAGE
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Database, scratch_database


class Day(NamedTuple):
    number: int
    since_1970: int
    arrival: np.ndarray  # of each product, as a day's number
    queries: np.ndarray
    people: np.ndarray


class Served(NamedTuple):
    """Searches × positions."""

    candidates: np.ndarray  # places in the query's matches, or -1
    slots: np.ndarray
    version: str | None = None


class Policy(Protocol):
    def serve(self, day: Day) -> Served: ...

    def learn(self, day: Day, served: Served, clicks: np.ndarray, log: Callable[[], Path]) -> None: ...


# From relevance, the product's clicks, and its clicks and impressions for this query.
Formula = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
BASELINES: dict[str, Formula] = {
    "BM25": lambda relevance, total, clicks, shown: relevance,
    "Usual recipe": lambda relevance, total, clicks, shown: relevance * np.log10(2 + total),
    "Per-query counts": lambda relevance, total, clicks, shown: relevance + clicks,
    "Smoothed rate": lambda relevance, total, clicks, shown: relevance * (clicks + 0.3) / (shown + 10),
}


class Baseline:
    def __init__(self, collection: Collection, formula: Formula) -> None:
        self._matches, self._formula = list(collection.matches.values()), formula
        self._total = np.zeros(len(collection.products))
        self._pairs = np.zeros((2, len(self._matches), max(len(each.products) for each in self._matches) + 1))

    def serve(self, day: Day) -> Served:
        pages = np.full((len(self._matches), PAGE), -1)
        for query, (products, relevance) in enumerate(self._matches):
            scores = self._formula(relevance, self._total[products], *self._pairs[:, query, : len(products)])
            order = np.argsort(-scores, kind="stable")
            best = order[day.arrival[products[order]] <= day.number][:PAGE]
            pages[query, : len(best)] = best
        return Served(pages[day.queries], np.zeros((len(day.queries), PAGE), int))

    def learn(self, day: Day, served: Served, clicks: np.ndarray, log: Callable[[], Path]) -> None:
        cells = (day.queries[:, None], served.candidates)
        np.add.at(self._pairs[0], cells, clicks)
        np.add.at(self._pairs[1], cells, 1)
        self._total[:] = 0
        for query, (products, _) in enumerate(self._matches):
            self._total[products] += self._pairs[0, query, : len(products)]


class Kit:
    """es_rank itself: its log reader, its estimators and its page composer."""

    def __init__(self, collection: Collection, config: Config, database: Database, *, gated: bool = True) -> None:
        self._collection, self._config, self._database, self._gated = collection, config, database, gated
        self._queries = list(collection.matches)
        self._places = [
            {collection.products[product].id: place for place, product in enumerate(matches.products)}
            for matches in collection.matches.values()
        ]
        self._plain = Baseline(collection, BASELINES["BM25"])
        self._first_day = True
        self.learned: Learned | None = None

    def serve(self, day: Day) -> Served:
        served, config = self._plain.serve(day), self._config
        if (learned := self.learned) is None:
            return served
        lists = {query: self._lists(learned, query, day) for query in set(day.queries.tolist())}
        for search, (query, person) in enumerate(zip(day.queries.tolist(), day.people.tolist(), strict=True)):
            boost, organic, candidates = lists[query]
            strength = config.lambda_max * (boost.ambiguity if self._gated else 1)
            if strength and (liked := learned.profiles.get(f"u{person}")):
                organic = personalised(organic, Personal(strength, config.personal_band, liked))
            seed = seed_for(f"{day.number}-{search}", self._queries[query])
            page = Composer(organic, fetched(candidates), config, boost, seed).page(0, PAGE)
            served.candidates[search, : len(page)] = [self._places[query][hit.key] for hit in page]
            served.slots[search, : len(page)] = [SLOTS.index(hit.slot) for hit in page]
        return served._replace(version=learned.model.version)

    def _lists(self, learned: Learned, query: int, day: Day) -> Lists:
        products, relevance = self._collection.matches[self._queries[query]]
        catalogue, since = self._collection.products, max(day.number - self._config.new_days, 0)
        matches = [
            Match(catalogue[product].id, score, catalogue[product].category, arrived > since)
            for product, score, arrived in zip(
                products.tolist(), relevance.tolist(), day.arrival[products].tolist(), strict=True
            )
            if arrived <= day.number
        ]
        return learned.lists(self._config, self._queries[query], matches)

    def learn(self, day: Day, served: Served, clicks: np.ndarray, log: Callable[[], Path]) -> None:
        """The nightly job: roll the day up, and update from all the days so far."""
        history, config = self._database, self._config
        with scratch_database() as today:
            read(today, [LogFile("simulated clicks", log())], config)
            reduce(today, config)
            for table in ("counts", "person_clicks"):
                history.put("today", today.arrow(f"FROM {table}"))
                history.execute(
                    f"CREATE TABLE {table} AS FROM today" if self._first_day else f"INSERT INTO {table} FROM today"
                )
        self._first_day = False
        listed = [
            each for each, arrived in zip(self._collection.products, day.arrival, strict=True) if arrived <= day.number
        ]
        put_catalogue(history, [each.id for each in listed], [each.category for each in listed])
        if not config.category_field:
            history.put("catalogue", history.arrow("SELECT * REPLACE (NULL::VARCHAR AS category) FROM catalogue"))
        with suppress(LogError):  # nobody has clicked yet
            self.learned = learn(history, weigh(history, config, day.since_1970), config)
