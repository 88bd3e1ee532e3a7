"""Where promoted documents come from: searches of their own, or a window of hits."""

import math
from functools import cache

from es_rank.config import Config
from es_rank.dsl import Json, listed
from es_rank.page.compose import BLOCK, MIN_POOL, Candidates, most_tail_hits, pool_size
from es_rank.page.eligibility import Kind, eligible, favoured, rule_for
from es_rank.page.hit import Hit, Ranked
from es_rank.page.hit_reader import HitReader
from es_rank.scoring.body import matching
from es_rank.scoring.boost import Boost

PROMOTABLE = ""  # a name that no business signal can have
_NOT_SEARCHED = Ranked([], complete=False)


def full_depth(kind: Kind, config: Config, end: int) -> int:
    """Enough of a list for the blocks up to `end`, even if all that is shown or pooled is on it."""
    pooled = _pooled(config, end)
    extra = {Kind.FAVOURED: pooled, Kind.UNCERTAIN: 2 * pooled, Kind.TAIL: pooled + most_tail_hits(config) + MIN_POOL}
    return end + extra[kind]


def first_depths(boost: Boost, end: int) -> dict[Kind, int]:
    """A guess at what a page will need. A list that falls short costs a round trip."""
    config, pairs = boost.config, boost.pairs
    if not config.explore:
        return {Kind.TAIL: full_depth(Kind.TAIL, config, end)} if config.tail_floor else {}
    # A page that needs this list has few of the tail itself.
    tail = {Kind.TAIL: MIN_POOL + 1 + 2 * most_tail_hits(config) * math.ceil(end / BLOCK)} if config.tail_floor else {}
    # Any of the page's own hits may be on a list, and the contenders are on both.
    depth = end + _pooled(config, end) + len(pairs.contenders)
    # The exploration pool fills the floor too, unless the query's clicked results crowd it.
    is_crowded = len(pairs.lifts) - len(pairs.settled) > MIN_POOL
    return dict.fromkeys((Kind.FAVOURED, Kind.UNCERTAIN), depth) | (tail if is_crowded else {})


def search(kind: Kind, body: Json, depth: int, boost: Boost) -> Json:
    """The user's query, narrowed to one list, in order of relevance."""
    wanted = listed(boost.config.promote_filter) + ([favoured(boost)] if kind is Kind.FAVOURED else [])
    return {
        "query": {"bool": {"must": matching(body, floor=0), "filter": wanted}},
        # In the query, excluding many documents stops the engine skipping, and takes seven times as long.
        "post_filter": {"bool": {"filter": listed(body.get("post_filter")), "must_not": rule_for(kind, boost).filters}},
        "size": depth,
    }


def from_lists(lists: dict[Kind, Ranked]) -> Candidates:
    return lambda kind: lists.get(kind, _NOT_SEARCHED)


def among(window: list[Hit], boost: Boost, reader: HitReader) -> Candidates:
    @cache
    def candidates(kind: Kind) -> Ranked:
        hits = [hit for hit in eligible(kind, window, boost) if reader.passes(hit, PROMOTABLE)]
        return Ranked(sorted(hits, key=lambda hit: -hit.relevance), complete=True)

    return candidates


def _pooled(config: Config, end: int) -> int:
    return pool_size(config) * math.ceil(end / BLOCK) if config.explore else 0
