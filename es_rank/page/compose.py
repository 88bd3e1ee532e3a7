"""Compose a page from ranked lists: exploration, the tail floor and swaps.

No state is kept between requests. The lists and the seed give one sequence of hits, a block of ten at a time, which
knows nothing of pages. A page is a slice of it. So pages of any sizes, from any servers, neither repeat nor skip.

Hits are promoted only to the first places. After those the sequence is the organic list, except that a hit which has
been promoted leaves its own place to one that was pushed out. So a deep page costs no more for being deeper.
"""

import math
import random
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from es_rank.config import Config
from es_rank.page import explore
from es_rank.page.eligibility import Kind
from es_rank.page.explore import Belief
from es_rank.page.hit import Hit, Ranked
from es_rank.scoring.boost import Boost
from es_rank.stored.queries import normalise_query

BLOCK = 10
REACH = 100  # places
MIN_POOL = 8
# A hit this many times as relevant as its block's last was put there on purpose.
PINNED_RATIO = 10.0
_ROUNDING = 1e-9

# Given a list's kind, the documents that may be promoted, best first.
Candidates = Callable[[Kind], Ranked]
StandIns = dict[Hashable, Hit]  # by the identity of the promoted hit whose place each takes


class ShortListError(Exception):
    """The page cannot be settled without more of one list."""

    def __init__(self, kind: Kind) -> None:
        self.kind = kind


def seed_for(visitor: str, query: str | None) -> str:
    """Not from the body, which may carry the time of the request and so differ from page to page."""
    return f"{visitor}|{normalise_query(query)}"


def promotes(config: Config) -> bool:
    return bool(config.explore or config.tail_floor)


def organic_depth(config: Config, end: int) -> int:
    """How many organic hits a page that ends at `end` is composed from."""
    return math.ceil(end / BLOCK) * BLOCK if promotes(config) and end < REACH else end


def pool_size(config: Config) -> int:
    return max(MIN_POOL, 3 * explore.slots_for(config.explore * BLOCK))


def most_tail_hits(config: Config) -> int:
    """That the floor can ask of one block."""
    return math.ceil(config.tail_floor * BLOCK - _ROUNDING)


@dataclass
class _Block:
    """The hits that one block may still place."""

    guard: float  # the least relevance of a promoted hit
    organic: list[Hit]
    explored: dict[int, Hit]  # by the place that each was drawn for
    spare_tail: list[Hit]


class Composer:
    def __init__(self, organic: list[Hit], candidates: Candidates, boost: Boost, seed: str, reach: int = REACH) -> None:
        self._organic, self._past_reach, self._reach = organic[:reach], organic[reach:], reach
        self._unshown = deque(self._organic)
        self._sequence: list[Hit] = []
        self._candidates, self._config, self._boost, self._rng = candidates, boost.config, boost, random.Random(seed)
        self._shown: set[Hashable] = set()
        self._pooled: set[Hashable] = set()
        self._pinned: set[Hashable] = set()
        # The most by which any run of hits that ends here is short of the floor. It is kept below one hit.
        self._tail_owed = 0.0
        self.depths = dict.fromkeys(Kind, 0)  # how much of each list was needed

    def page(self, start: int, size: int) -> list[Hit]:
        sequence, end = self._sequence, start + size
        while len(sequence) < min(end, self._reach) and (block := self._next_block(len(sequence))):
            sequence += block
        page = self._arranged(sequence[start:end], start)
        if end > self._reach:
            stand_ins, rest = self.stand_ins(), self._past_reach[max(start - self._reach, 0) : end - self._reach]
            page += [stand_ins.get(hit.identity, hit) for hit in rest]
        self._swap(page)
        return page

    def stand_ins(self) -> StandIns:
        """Once a page has reached the last promoted place."""
        within = {hit.identity for hit in self._organic}
        promoted = [hit.identity for hit in self._sequence if hit.identity not in within]
        pushed_out = [hit for hit in self._organic if hit.identity not in self._shown]
        return dict(zip(promoted, pushed_out, strict=False))

    def _next_block(self, start: int) -> list[Hit]:
        organic = list(islice(self._unshown_organic(), BLOCK))
        if not organic:
            return []
        limit = PINNED_RATIO * organic[-1].relevance
        pinned = max((n for n, hit in enumerate(organic, 1) if hit.pinned or hit.relevance > limit), default=0)
        self._pinned.update(hit.identity for hit in organic[:pinned])
        fixed = max(pinned, 1) if start == 0 else pinned  # nothing is promoted to the very first place

        block = _Block(self._config.relevance_guard * organic[-1].relevance, list(organic), {}, [])
        if len(organic) == BLOCK:
            self._draw_explored(block, fixed)
        placed = []
        for place in range(len(organic)):
            self._tail_owed += self._config.tail_floor
            hit = block.organic.pop(0) if place < fixed else self._hit_for(block, place)
            self._tail_owed = min(self._tail_owed, 1) if hit.head else max(self._tail_owed - 1, 0)
            self._shown.add(hit.identity)
            placed.append(hit)
        self._unshown.extendleft(reversed(block.organic))
        return placed

    def _unshown_organic(self) -> Iterator[Hit]:
        while self._unshown:
            if (hit := self._unshown.popleft()).identity not in self._shown:
                yield hit

    def _draw_explored(self, block: _Block, fixed: int) -> None:
        config = self._config
        # The floor comes before exploration, and may need the last place.
        places = range(fixed, BLOCK - bool(config.tail_floor))
        if (expected := min(config.explore * BLOCK, BLOCK - fixed - most_tail_hits(config))) <= 0:
            return
        # A document is in one block's pool only, so it has one way onto the page, and its propensity is exact.
        favoured = self._take(Kind.FAVOURED, block, pool_size(config), self._pooled)
        self._pooled.update(hit.identity for hit in favoured)
        pool = favoured + self._take(Kind.UNCERTAIN, block, pool_size(config), self._pooled)
        self._pooled.update(hit.identity for hit in pool)
        contenders = self._boost.pairs.contenders
        beliefs = [self._belief(hit, is_new=hit in favoured and hit.pair_key not in contenders) for hit in pool]
        picks = dict(explore.pick(beliefs, expected, self._rng))
        for place, (n, propensity) in zip(self._rng.sample(places, len(picks)), picks.items(), strict=True):
            block.explored[place] = replace(pool[n], slot="explore", propensity=propensity)
        block.spare_tail = [hit for n, hit in enumerate(pool) if not hit.head and n not in picks]

    def _hit_for(self, block: _Block, place: int) -> Hit:
        due = min((drawn for drawn in block.explored if drawn <= place), default=None)
        explored_is_tail = due is not None and not block.explored[due].head
        if self._tail_owed >= 1 - _ROUNDING and not explored_is_tail and (tail := self._tail_hit(block)):
            return tail
        return block.organic.pop(0) if due is None else block.explored.pop(due)

    def _tail_hit(self, block: _Block) -> Hit | None:
        """One that the block would show anyway, or else the best that may be promoted."""
        for n, hit in enumerate(block.organic):
            if not hit.head:
                return replace(block.organic.pop(n), slot="tail") if n else block.organic.pop(0)
        for drawn, hit in block.explored.items():
            if not hit.head:
                return block.explored.pop(drawn)
        block.spare_tail = block.spare_tail or self._take(Kind.TAIL, block, MIN_POOL + 1, set())
        if not block.spare_tail:
            return None
        best = max(block.spare_tail, key=lambda hit: hit.score)
        block.spare_tail.remove(best)
        return replace(best, slot="tail")

    def _take(self, kind: Kind, block: _Block, count: int, unwanted: set[Hashable]) -> list[Hit]:
        """The first `count` of a list that have no place yet, and pass the relevance guard."""
        hits, complete = self._candidates(kind)
        taken = {hit.identity for hit in (*block.organic, *block.explored.values())}
        found: list[Hit] = []
        for depth, hit in enumerate(hits):
            self.depths[kind] = max(self.depths[kind], depth + 1)
            if hit.relevance < block.guard:
                return found
            if not (hit.identity in self._shown or hit.identity in taken or hit.identity in unwanted):
                taken.add(hit.identity)  # a list may hold several of one family
                found.append(hit)
                if len(found) == count:
                    return found
        if not complete:
            raise ShortListError(kind)
        return found

    def _belief(self, hit: Hit, *, is_new: bool) -> Belief:
        shape, rate = self._boost.pairs.belief(hit.pair_key)
        worth = hit.relevance * hit.parts["popularity"] * (explore.NEW_ALLOWANCE if is_new else 1)
        return Belief(shape, worth / rate)

    def _arranged(self, hits: list[Hit], start: int) -> list[Hit]:
        """The page's own hits in order of score, then the floor's, with the explored ones among them."""
        end = start + len(hits)
        placed = {hit.identity for hit in hits if hit.slot != "explore"}
        page = [hit for hit in self._organic[:end] if hit.identity in placed]
        earned = {hit.identity for hit in page}
        page += [hit for hit in hits if hit.slot == "tail" and hit.identity not in earned]
        fixed = max(self._pinned_places(page), 1)
        for place, hit in enumerate(hits, start):
            if hit.slot == "explore":
                # Anywhere in the lower half of its block's part of the page: the very last place would teach little.
                block_start = place - place % BLOCK
                top, bottom = max(block_start, start) - start, min(block_start + BLOCK, end) - start
                lowest = min(max(bottom - 1, fixed), len(page))
                page.insert(self._rng.randint(min(max((top + bottom) // 2, fixed), lowest), lowest), hit)
        return page

    def _pinned_places(self, page: list[Hit]) -> int:
        """How many leading places nothing may disturb."""
        return max((n for n, hit in enumerate(page, 1) if hit.identity in self._pinned), default=0)

    def _swap(self, page: list[Hit]) -> None:
        if len(page) < 2 or self._rng.random() >= self._config.swap:
            return
        upper = self._rng.randrange(len(page) - 1)
        if upper >= self._pinned_places(page) and (upper > 0 or page[1].slot == "organic"):
            page[upper : upper + 2] = (replace(hit, swapped=True) for hit in (page[upper + 1], page[upper]))
