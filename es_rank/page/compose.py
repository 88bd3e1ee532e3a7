"""Compose a page from ranked lists: exploration, the tail floor and swaps.

No state is kept between requests. Every page up to the wanted one is composed again from the same lists and
the same seed, so a later page knows what the earlier ones showed.
"""

import random
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from itertools import islice

from es_rank.config import Config
from es_rank.model import normalise_query
from es_rank.page import explore
from es_rank.page.explore import Belief
from es_rank.page.hit import Hit, Ranked
from es_rank.scoring.boost import Boost

MIN_POOL = 6
# A hit this many times as relevant as the page's last was put there on purpose.
PINNED_RATIO = 10.0
UNCERTAIN, NEW, TAIL = "uncertain", "new", "tail"

# Given a list's name and the depth of a page's end, the documents that page may promote, best first.
Candidates = Callable[[str, int], Ranked]


class ShortListError(Exception):
    """The page cannot be settled without more of one list."""

    def __init__(self, name: str) -> None:
        self.name = name


def seed_for(visitor: str, query: str | None) -> str:
    """Not from the body, which may carry the time of the request and so differ from page to page."""
    return f"{visitor}|{normalise_query(query)}"


def pool_size(config: Config, size: int) -> int:
    return max(MIN_POOL, 3 * explore.slots_for(config.explore * size))


def tail_quota(config: Config, size: int) -> int:
    return int(config.tail_floor * size + 1e-9)


class Composer:
    def __init__(self, organic: list[Hit], candidates: Candidates, config: Config, boost: Boost, seed: str) -> None:
        self._organic, self._candidates = deque(organic), candidates
        self._config, self._boost, self._rng = config, boost, random.Random(seed)
        self._shown: set[Hashable] = set()
        self._spent: dict[str, tuple[list[Hit], int]] = {}
        self.depths = dict.fromkeys((UNCERTAIN, NEW, TAIL), 0)  # how much of each list was needed

    def page(self, start: int, size: int) -> list[Hit]:
        # An odd offset is taken to follow a shorter first page.
        page: list[Hit] = []
        for end in range(start % size or size, start + size + 1, size):
            page = self._next_page(min(size, end), end)
        return page

    def _next_page(self, size: int, end: int) -> list[Hit]:
        organic = list(islice(self._unshown_organic(), size))
        page = list(organic)
        fixed = self._pinned(page)
        if len(page) == size and max(fixed, 1) < size:
            self._promote(page, max(fixed, 1), end)
        self._swap(page, fixed)
        self._shown.update(hit.identity for hit in page)
        self._organic.extendleft(hit for hit in reversed(organic) if hit.identity not in self._shown)
        return page

    def _unshown_organic(self) -> Iterator[Hit]:
        while self._organic:
            if (hit := self._organic.popleft()).identity not in self._shown:
                yield hit

    @staticmethod
    def _pinned(page: list[Hit]) -> int:
        """How many leading places nothing may disturb."""
        limit = PINNED_RATIO * page[-1].relevance if page else 0
        return max((n for n, hit in enumerate(page, 1) if hit.pinned or hit.relevance > limit), default=0)

    def _promote(self, page: list[Hit], fixed: int, end: int) -> None:
        config, size = self._config, len(page)
        guard = config.relevance_guard * page[-1].relevance
        taken = {hit.identity for hit in page}

        def take(name: str, count: int) -> list[Hit]:
            hits = self._take(name, end, count, guard, taken)
            taken.update(hit.identity for hit in hits)
            return hits

        pool: list[Hit] = []
        explored: list[Hit] = []
        quota = tail_quota(config, size)
        # Where a page is too small for both, the floor comes before exploration.
        room = size - fixed - max(quota - sum(not hit.head for hit in page[:fixed]), 0)
        if (expected := min(config.explore * size, room)) > 0:
            new = take(NEW, pool_size(config, size))
            pool = new + take(UNCERTAIN, pool_size(config, size))
            beliefs = [self._belief(hit, is_new=n < len(new)) for n, hit in enumerate(pool)]
            for index, propensity in explore.pick(beliefs, expected, self._rng):
                explored.append(replace(pool[index], slot="explore", propensity=propensity))

        # Tail hits that earned their place are the last to make way, since the floor would only bring them back.
        needed = quota - sum(not hit.head for hit in (*page[:fixed], *explored))
        earned = [hit for hit in page[fixed:] if not hit.head][: max(needed, 0)]
        keep = {hit.identity for hit in earned}
        movable = earned + [hit for hit in page[fixed:] if hit.identity not in keep]
        lifted: list[Hit] = []
        if (short := min(needed - len(earned), size - fixed - len(explored) - len(earned))) > 0:
            picked = {hit.identity for hit in explored}
            spare = [hit for hit in pool if not hit.head and hit.identity not in picked]
            if len(spare) < short:
                spare += take(TAIL, short + MIN_POOL)
            lifted = [replace(hit, slot="tail") for hit in sorted(spare, key=lambda hit: -hit.score)[:short]]

        staying = {hit.identity for hit in movable[: len(movable) - len(explored) - len(lifted)]}
        page[fixed:] = [hit for hit in page[fixed:] if hit.identity in staying] + lifted
        for hit in explored:
            # Anywhere in the lower half: the very last place would teach little.
            page.insert(self._rng.randint(min(max(fixed, size // 2), len(page)), len(page)), hit)

    def _take(self, name: str, end: int, count: int, guard: float, taken: set[Hashable]) -> list[Hit]:
        """The first `count` of a list that are not yet placed and pass the relevance guard."""
        hits, complete = self._candidates(name, end)
        # Skipping what earlier pages used up keeps deep pages linear.
        spent = self._spent[name][1] if self._spent.get(name, (None,))[0] is hits else 0
        while spent < len(hits) and hits[spent].identity in self._shown:
            spent += 1
        self._spent[name] = hits, spent
        found: list[Hit] = []
        for depth in range(spent, len(hits)):
            self.depths[name] = max(self.depths[name], depth + 1)
            if (hit := hits[depth]).relevance < guard:
                return found
            if hit.identity not in self._shown and hit.identity not in taken:
                found.append(hit)
                if len(found) == count:
                    return found
        if not complete:
            raise ShortListError(name)
        return found

    def _belief(self, hit: Hit, *, is_new: bool) -> Belief:
        shape, rate = self._boost.posteriors.get(hit.key, self._boost.pair_prior)
        worth = hit.relevance * hit.parts["popularity"] * (explore.NEW_ALLOWANCE if is_new else 1)
        return Belief(shape, worth / rate)

    def _swap(self, page: list[Hit], fixed: int) -> None:
        # Both numbers are always drawn, so that the pages after this one do not depend on the outcome.
        chance, place = self._rng.random(), self._rng.random()
        upper = int(place * (len(page) - 1))
        if chance >= self._config.swap or upper < fixed or len(page) < 2:
            return
        if upper > 0 or page[1].slot == "organic":
            page[upper : upper + 2] = (replace(hit, swapped=True) for hit in (page[upper + 1], page[upper]))
