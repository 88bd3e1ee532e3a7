"""Where promoted documents come from: searches of their own, or the hits just below the page."""

import math

from es_rank.config import Config
from es_rank.dsl import Json, listed
from es_rank.page.compose import BLOCK, MIN_POOL, NEW, TAIL, UNCERTAIN, Candidates, most_tail_hits, pool_size
from es_rank.page.hit import NOTHING, Hit, Ranked
from es_rank.page.hit_reader import Reader
from es_rank.scoring.body import matching
from es_rank.scoring.boost import Boost

PROMOTABLE = ""  # a name that no business signal can have
NEARBY_HITS = 2 * BLOCK


def full_depth(name: str, config: Config, end: int) -> int:
    """Enough of a list for the blocks up to `end`, even if all that is shown or pooled is on it."""
    pooled = _pooled(config, end)
    return end + {NEW: pooled, UNCERTAIN: 2 * pooled, TAIL: pooled + most_tail_hits(config) + MIN_POOL}[name]


def first_depths(config: Config, boost: Boost, end: int) -> dict[str, int]:
    """The exploration pool usually fills the floor too, so the tail is fetched only once it is missed."""
    if config.explore:
        # A query with many settled documents fills its pages with them, and they are on neither list.
        overlap = max(end - len(boost.settled) // 2, end // 4)
        return dict.fromkeys((NEW, UNCERTAIN), overlap + _pooled(config, end))
    return {TAIL: full_depth(TAIL, config, end)} if config.tail_floor else {}


def _pooled(config: Config, end: int) -> int:
    return pool_size(config) * math.ceil(end / BLOCK) if config.explore else 0


def search(name: str, body: Json, depth: int, boost: Boost) -> Json:
    """The user's query, narrowed to one list, in order of relevance."""
    fields, wanted, unwanted = boost.model.value_fields, listed(boost.config.promote_filter), []
    if name == TAIL:
        unwanted.append(fields.are_true("head"))
    elif boost.settled:
        unwanted.append(boost.model.documents(list(boost.settled)))
    elif not boost.posteriors:
        unwanted.append(fields.are_true("settled"))
    if name == NEW:
        wanted.append(_new_documents(boost))
    return {
        "query": {"bool": {"must": matching(body, floor=0), "filter": wanted}},
        # In the query, excluding many documents stops the engine skipping, and takes seven times as long.
        "post_filter": {"bool": {"filter": listed(body.get("post_filter")), "must_not": unwanted}},
        "size": depth,
    }


def _new_documents(boost: Boost) -> Json:
    fields = boost.model.value_fields
    # Sequence numbers tell when a document was written, with no date field and no update.
    written_since = [
        {
            "bool": {
                "filter": [
                    {"term": {"_index": index}},
                    {
                        "bool": {
                            "should": [{"range": {"_seq_no": {"gt": after, "lte": up_to}}} for after, up_to in spans]
                        }
                    },
                ],
                "must_not": fields.exist(),
            }
        }
        for index, spans in boost.model.new_spans.items()
        if spans
    ]
    return {"bool": {"should": [*written_since, fields.are_above("new_until", boost.model.day)]}}


def fetched(lists: dict[str, Ranked]) -> Candidates:
    return lambda name, _: lists.get(name, Ranked([], complete=False))


def nearby(organic: list[Hit], boost: Boost, reader: Reader) -> Candidates:
    def is_candidate(name: str, hit: Hit) -> bool:
        return not hit.head if name == TAIL else boost.is_uncertain(hit.key, hit.settled)

    def candidates(name: str, end: int) -> Ranked:
        if name == NEW:
            return NOTHING
        reach = organic[max(0, end - NEARBY_HITS) : end + NEARBY_HITS]
        hits = [hit for hit in reach if not hit.pinned and is_candidate(name, hit) and reader.passes(hit, PROMOTABLE)]
        return Ranked(sorted(hits, key=lambda hit: -hit.relevance), complete=True)

    return candidates
