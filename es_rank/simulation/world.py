"""The simulator's truth: who searches for what, and what they would click. No ranking ever sees it."""

import numpy as np

from es_rank.simulation.collection import Collection
from es_rank.simulation.policy import NO_HIT, PAGE, Searches
from es_rank.simulation.scenario import Scenario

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
VIRAL_APPEAL, VIRAL_DAYS = 1.5, 10
USUAL_CHANCE, TRIAL_SEARCHES = 0.3, 200_000


class World:
    """Two worlds with one seed hold the same searches and the same luck, whatever is ranked."""

    def __init__(self, collection: Collection, scenario: Scenario, seed: int) -> None:
        self.scenario, self._rng = scenario, np.random.default_rng(seed)
        # For scopes, unseen queries and the day's events, so that those change nothing else about a seed's world.
        self._events_rng = np.random.default_rng([seed, 2])
        rng, count = self._rng, len(collection.products)
        self.queries, self.ids = list(collection.matches), [each.id for each in collection.products]
        frequency = 1 / (1 + rng.permutation(len(self.queries)))
        self.frequency = frequency / frequency.sum()
        self._appeal = rng.beta(2, 2, count)
        late = rng.random(count) < scenario.late_share
        self.arrival = np.where(late, rng.integers(1, max(scenario.days - QUIET_LAST_DAYS, 1) + 1, count), 0)
        self._viral_until = np.zeros(count, int)
        self._differs_by_scope = self._events_rng.random(count) < 0.5
        self._small_scope_appeal = self._events_rng.beta(2, 2, count)

        self.products = collection.products_by_place
        self._grades = np.zeros(self.products.shape)
        for row, (query, matches) in enumerate(collection.matches.items()):
            graded = [collection.grades[query].get(collection.products[n].id, 0) for n in matches.products]
            self._grades[row, : len(graded)] = graded
        _names, self._categories = np.unique([each.category or "" for each in collection.products], return_inverse=True)
        self._favourites = self._categories[rng.integers(count, size=scenario.regulars)]
        self._is_right = self._grades == self._grades.max(axis=1, keepdims=True)
        # Nobody's taste matters where there is one right answer.
        self._has_choice = np.count_nonzero(self._is_right, axis=1) > 1

    def next_day(self, day: int) -> Searches:
        """The products change, and the day's searches are drawn."""
        rng, scenario = self._rng, self.scenario
        changed = rng.random(len(self._appeal)) < scenario.drift
        self._appeal = np.where(changed, rng.beta(2, 2, len(changed)), self._appeal)
        if scenario.viral:
            self._take_off(day)
        if scenario.relisted and day:
            self._relist(day)
        queries = rng.choice(len(self.queries), scenario.searches_per_day, p=self.frequency)
        return Searches(
            queries,
            people=rng.integers(scenario.regulars or STRANGERS, size=len(queries)),
            scopes=(self._events_rng.random(len(queries)) < scenario.small_scope_share).astype(int),
            is_unseen=self._events_rng.random(len(queries)) < scenario.unseen_share,
        )

    def available(self, day: int) -> np.ndarray:
        return np.asarray((self.products != NO_HIT) & (self.arrival[self.products] <= day))

    def chances(self, day: int, queries: np.ndarray, searches: Searches | None = None) -> np.ndarray:
        """For each query, every candidate's chance of a click once it is examined. `searches` says by whom."""
        products = self.products[queries]
        appeal = np.where(day < self._viral_until, VIRAL_APPEAL, self._appeal)[products]
        if searches and searches.scopes.any():
            differs = (searches.scopes[:, None] > 0) & self._differs_by_scope[products]
            appeal = np.where(differs, self._small_scope_appeal[products], appeal)
        wanted = self._grades[queries] * appeal
        if searches and self.scenario.regulars:
            liked = self._categories[products] == self._favourites[searches.people][:, None]
            wanted = np.where(self._has_choice[queries][:, None], wanted * np.where(liked, LIKED, NOT_LIKED), wanted)
        if self.scenario.noise_only:
            wanted = np.full(wanted.shape, NOISE_ONLY_WANT)
        return np.asarray((NOISE + SIGNAL * wanted) * self.available(day)[queries])

    def clicks(self, chances: np.ndarray) -> np.ndarray:
        """`chances` is searches × positions."""
        return _clicks(chances, self.scenario, self._rng)

    def _some_query(self) -> int:
        return int(self._events_rng.choice(len(self.queries), p=self.frequency))

    def _take_off(self, day: int) -> None:
        query = self._some_query()
        if len(answers := self.products[query, self._is_right[query] & self.available(day)[query]]):
            self._viral_until[self._events_rng.choice(answers)] = day + VIRAL_DAYS

    def _relist(self, day: int) -> None:
        query = self._some_query()
        if (chances := self.chances(day, np.array([query]))[0]).any():
            product = self.products[query, chances.argmax()]
            self.ids[product], self.arrival[product] = f"{self.ids[product]}-{day}", day


def true_examination(scenario: Scenario) -> np.ndarray:
    """What a long trial of equally good results would measure."""
    clicks = _clicks(np.full((TRIAL_SEARCHES, PAGE), USUAL_CHANCE), scenario, np.random.default_rng(0)).sum(axis=0)
    return np.asarray(clicks / clicks[0])


def _clicks(chances: np.ndarray, scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    positions = np.arange(1, PAGE + 1)
    luck, patience = rng.random((2, *chances.shape))
    if scenario.users == "cascade":
        return _cascade(attracted=luck < chances, patience=patience)
    if scenario.users == "trust":
        # People also click high places because they are high.
        chances = chances + (chances > 0) * (1 - chances) * TRUST / positions
    return np.asarray(luck < chances / positions**scenario.position_exponent)


def _cascade(attracted: np.ndarray, patience: np.ndarray) -> np.ndarray:
    """People read down the page, and give up now and then, or most often after a click."""
    reads_on = patience < np.where(attracted, AFTER_CLICK, AFTER_SKIP)
    reached = np.ones(attracted.shape, bool)
    reached[:, 1:] = np.logical_and.accumulate(reads_on[:, :-1], axis=1)
    return np.asarray(attracted & reached)
