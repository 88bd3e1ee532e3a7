"""es_rank itself as a policy: its log reader, its estimators and its page composer."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs.files import LogFile
from es_rank.logs.sources import Counts, count_files
from es_rank.offline.ranking import Learned, Lists, Match, learn
from es_rank.page.candidates import from_lists
from es_rank.page.compose import Composer, seed_for
from es_rank.page.hit import Hit
from es_rank.page.personal import Personal, personalised
from es_rank.signals.weigh import weigh_until
from es_rank.simulation.baselines import BASELINES, Baseline
from es_rank.simulation.collection import Collection
from es_rank.simulation.policy import PAGE, Day, Logged, Served
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Database, Table


@dataclass(frozen=True)
class History:
    """The counts of all the days so far, as their rollups would give them."""

    daily: Table
    person_clicks: Table

    @classmethod
    def shaped_like(cls, counts: Counts) -> History:
        database = counts.daily.database
        return cls(
            database.create("daily_history", f"FROM {counts.daily} LIMIT 0"),
            database.create("click_history", f"FROM {counts.person_clicks} LIMIT 0"),
        )

    def add(self, counts: Counts) -> None:
        self.daily.database.execute(f"INSERT INTO {self.daily} FROM {counts.daily}")
        self.daily.database.execute(f"INSERT INTO {self.person_clicks} FROM {counts.person_clicks}")


class Kit:
    """Without `gated`, every query is personalised in full, whatever its click entropy."""

    def __init__(self, collection: Collection, config: Config, database: Database, *, gated: bool = True) -> None:
        self._collection, self._config, self._database, self._gated = collection, config, database, gated
        self._queries = list(collection.matches)
        self._plain = Baseline(collection, BASELINES["BM25"], examination=np.ones(PAGE))
        self.history: History | None = None
        self.learned: Learned | None = None

    def serve(self, day: Day) -> Served:
        """The text ranking, until something has been learned."""
        served = self._plain.serve(day)
        if (learned := self.learned) is None:
            return served
        matches = cache(partial(self._matches, day))
        places = cache(lambda query: {match.id: place for place, match in matches(query).items()})
        lists = cache(lambda query, text, scope: learned.lists(self._config, text, matches(query).values(), scope))
        for search, query in enumerate(day.searches.queries.tolist()):
            typed, affinities = day.typed(search, self._queries[query]), learned.profiles.get(day.user_id(search), {})
            own_lists = lists(query, typed, day.scope(search))
            page, shown = self._page(own_lists, affinities, seed_for(day.search_id(search), typed)), places(query)
            served.candidates[search, : len(page)] = [shown[hit.key] for hit in page]
            for place, hit in enumerate(page):
                if hit.slot != "organic" or hit.swapped:
                    served.slots[search, place] = SLOTS.index(hit.slot)
                    served.swapped[search, place], served.propensities[search, place] = hit.swapped, hit.propensity
        return served._replace(version=learned.model.version)

    def learn(self, logged: Logged, write_log: Callable[[], Path]) -> None:
        """The nightly job: roll the day up, and update from all the days so far."""
        database, config, day = self._database, self._config, logged.day
        with database.dropping_new_tables() as kept:
            counts = count_files(database, [LogFile("simulated clicks", write_log())], config)
            if self.history is None:
                self.history = History.shaped_like(counts)
                kept.update((self.history.daily, self.history.person_clicks))
            self.history.add(counts)
            with suppress(LogError):  # nobody has clicked yet
                weighed = weigh_until(self.history.daily, config, day.since_1970)
                self.learned = learn(weighed, self._catalogue(day), config, self.history.person_clicks)

    def _catalogue(self, day: Day) -> Catalogue:
        arrived = np.flatnonzero(day.arrival <= day.number).tolist()
        return Catalogue.listed(
            self._database,
            [day.ids[product] for product in arrived],
            [self._collection.products[product].category for product in arrived],
            category_priors=self._config.category_field is not None,
        )

    def _matches(self, day: Day, query: int) -> dict[int, Match]:
        """Those that have arrived, by their place in the query's matches."""
        found, products = self._collection.matches[self._queries[query]], self._collection.products
        # What was there on the first day is not new.
        new_after = max(day.number - self._config.new_days, 0)
        rows = zip(found.products.tolist(), found.relevance.tolist(), day.arrival[found.products].tolist(), strict=True)
        return {
            place: Match(day.ids[product], relevance, products[product].category, is_new=arrived > new_after)
            for place, (product, relevance, arrived) in enumerate(rows)
            if arrived <= day.number
        }

    def _page(self, lists: Lists, affinities: dict[str, float], seed: str) -> list[Hit]:
        config, organic = self._config, lists.organic
        strength = config.lambda_max * lists.boost.ambiguity if self._gated else config.lambda_max
        if strength and affinities:
            organic = personalised(organic, Personal(strength, config.personal_band, affinities))
        return Composer(organic, from_lists(lists.candidates), lists.boost, seed).page(0, PAGE)
