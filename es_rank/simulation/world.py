"""The simulator's truth: who searches for what, and what they would click. No ranking ever sees it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from es_rank.errors import ConfigError
from es_rank.simulation.collection import Collection

PAGE = 10
NO_HIT = -1  # as an index it is the last column, which is kept empty
NOISE, SIGNAL = 0.02, 0.6
NOISE_ONLY_WANT = 0.2  # in place of grade × appeal, where all products are alike
QUIET_LAST_DAYS = 10  # nothing arrives in them, so that every newcomer has time to be shown
STRANGERS = 10**9  # so many that hardly anyone searches twice
# The chances that a cascade user reads on.
AFTER_CLICK, AFTER_SKIP = 0.3, 0.85
# The chance that a trusting user clicks the first place though they do not want it.
TRUST = 0.25
# With tastes, a product in the person's favourite category is this much more or less appealing.
LIKED, NOT_LIKED = 1.6, 0.3
MAX_DAYS, MAX_SEARCHES_A_DAY = 1000, 1_000_000


@dataclass(frozen=True)
class Scenario:
    """An examined product is clicked with probability 0.02 + 0.6 × grade × appeal, where appeal is Beta(2, 2)."""

    days: int = 60
    searches_per_day: int = 3000  # over Zipf-distributed queries
    late_share: float = 0.3  # of products, which arrive during the run
    position_exponent: float = 1.0  # examination is 1 / position ** this
    users: Literal["position", "cascade", "trust"] = "position"
    drift: float = 0.0  # the share of products whose appeal changes each day
    regulars: int = 0  # above 0, this many people do all the searching, each with a favourite category
    noise_only: bool = False  # every product is as likely to be clicked as any other

    def __post_init__(self) -> None:
        if not (1 <= self.days <= MAX_DAYS and 1 <= self.searches_per_day <= MAX_SEARCHES_A_DAY):
            raise ConfigError(f"Simulate 1 to {MAX_DAYS:,} days of 1 to {MAX_SEARCHES_A_DAY:,} searches.")
        if not (0 <= self.drift <= 1 and 0 <= self.late_share < 1 and self.regulars >= 0):
            raise ConfigError("drift and late_share are shares from 0 to 1, and regulars is a count.")


class Searches(NamedTuple):
    queries: np.ndarray
    people: np.ndarray


class World:
    """Two worlds with one seed hold the same searches and the same luck, whatever is ranked."""

    def __init__(self, collection: Collection, scenario: Scenario, seed: int) -> None:
        self.scenario, self._rng = scenario, np.random.default_rng(seed)
        rng, count = self._rng, len(collection.products)
        self.queries = list(collection.matches)
        frequency = 1 / (1 + rng.permutation(len(self.queries)))
        self._frequency = frequency / frequency.sum()
        self._appeal = rng.beta(2, 2, count)
        late = rng.random(count) < scenario.late_share
        self.arrival = np.where(late, rng.integers(1, max(scenario.days - QUIET_LAST_DAYS, 1) + 1, count), 0)

        # Queries × candidates, with a spare last column that NO_HIT falls in.
        width = max(PAGE, *(len(each.products) for each in collection.matches.values())) + 1
        self.products = np.full((len(self.queries), width), NO_HIT)
        self._grades = np.zeros(self.products.shape)
        for row, (query, matches) in enumerate(collection.matches.items()):
            self.products[row, : len(matches.products)] = matches.products
            graded = [collection.grades[query].get(collection.products[n].id, 0) for n in matches.products]
            self._grades[row, : len(graded)] = graded
        _names, self._categories = np.unique([each.category or "" for each in collection.products], return_inverse=True)
        self._favourites = self._categories[rng.integers(count, size=scenario.regulars)]
        # Nobody's taste matters where there is one right answer.
        self._has_choice = (self._grades == self._grades.max(axis=1, keepdims=True)).sum(axis=1) > 1

    def next_day(self) -> Searches:
        """Appeal drifts, and the day's searches are drawn."""
        rng, scenario = self._rng, self.scenario
        changed = rng.random(len(self._appeal)) < scenario.drift
        self._appeal = np.where(changed, rng.beta(2, 2, len(changed)), self._appeal)
        queries = rng.choice(len(self.queries), scenario.searches_per_day, p=self._frequency)
        return Searches(queries, people=rng.integers(scenario.regulars or STRANGERS, size=len(queries)))

    def available(self, day: int) -> np.ndarray:
        return np.asarray((self.products != NO_HIT) & (self.arrival[self.products] <= day))

    def chances(self, day: int, queries: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
        """For each search, every candidate's chance of a click once it is examined."""
        products = self.products[queries]
        wanted = self._grades[queries] * self._appeal[products]
        if self.scenario.regulars and people is not None:
            liked = self._categories[products] == self._favourites[people][:, None]
            wanted = np.where(self._has_choice[queries][:, None], wanted * np.where(liked, LIKED, NOT_LIKED), wanted)
        if self.scenario.noise_only:
            wanted = np.full(wanted.shape, NOISE_ONLY_WANT)
        return np.asarray((NOISE + SIGNAL * wanted) * self.available(day)[queries])

    def clicks(self, chances: np.ndarray) -> np.ndarray:
        """`chances` is searches × positions."""
        positions = np.arange(1, PAGE + 1)
        luck, patience = self._rng.random((2, *chances.shape))
        if self.scenario.users == "cascade":
            return _cascade(attracted=luck < chances, patience=patience)
        if self.scenario.users == "trust":
            # People also click high places because they are high.
            chances = chances + (chances > 0) * (1 - chances) * TRUST / positions
        return np.asarray(luck < chances / positions**self.scenario.position_exponent)


def _cascade(attracted: np.ndarray, patience: np.ndarray) -> np.ndarray:
    """People read down the page, and give up now and then, or most often after a click."""
    reads_on = patience < np.where(attracted, AFTER_CLICK, AFTER_SKIP)
    reached = np.ones(attracted.shape, bool)
    reached[:, 1:] = np.logical_and.accumulate(reads_on[:, :-1], axis=1)
    return np.asarray(attracted & reached)
