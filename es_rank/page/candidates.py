"""Where promoted documents come from: searches of their own, or the hits just below the page."""

import math

from es_rank.config import Config
from es_rank.dsl import Json, listed
from es_rank.page.compose import BLOCK, MIN_POOL, Candidates, most_tail_hits, pool_size
from es_rank.page.eligibility import Kind, eligible, favoured, rule_for
from es_rank.page.hit import Hit, Ranked
from es_rank.page.hit_reader import HitReader
from es_rank.scoring.body import matching
from es_rank.scoring.boost import Boost

PROMOTABLE = ""  # a name that no business signal can have
NEARBY_HITS = 2 * BLOCK
_NOT_SEARCHED = Ranked([], complete=False)


def full_depth(kind: Kind, config: Config, end: int) -> int:
    """Enough of a list for the blocks up to `end`, even if all that is shown or pooled is on it."""
    pooled = _pooled(config, end)
    extra = {Kind.FAVOURED: pooled, Kind.UNCERTAIN: 2 * pooled, Kind.TAIL: pooled + most_tail_hits(config) + MIN_POOL}
    return end + extra[kind]


def first_depths(boost: Boost, end: int) -> dict[Kind, int]:
    """The exploration pool usually fills the floor too, so the tail is searched only once it is missed."""
    config = boost.config
    if config.explore:
        # A query with many settled documents fills its pages with them, and they are on neither list.
        overlap = max(end - len(boost.pairs.settled) // 2, end // 4)
        return dict.fromkeys((Kind.FAVOURED, Kind.UNCERTAIN), overlap + _pooled(config, end))
    return {Kind.TAIL: full_depth(Kind.TAIL, config, end)} if config.tail_floor else {}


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
    return lambda kind, _: lists.get(kind, _NOT_SEARCHED)


def nearby(organic: list[Hit], boost: Boost, reader: HitReader) -> Candidates:
    def candidates(kind: Kind, end: int) -> Ranked:
        reach = organic[max(0, end - NEARBY_HITS) : end + NEARBY_HITS]
        hits = [hit for hit in eligible(kind, reach, boost) if reader.passes(hit, PROMOTABLE)]
        return Ranked(sorted(hits, key=lambda hit: -hit.relevance), complete=True)

    return candidates


def _pooled(config: Config, end: int) -> int:
    return pool_size(config) * math.ceil(end / BLOCK) if config.explore else 0
