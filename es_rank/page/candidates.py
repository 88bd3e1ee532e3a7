"""Where promoted documents come from: searches of their own, or the hits just below the page."""

from es_rank.config import Config
from es_rank.model import HEAD, LIFT, NEW_UNTIL, SETTLED
from es_rank.page.compose import MIN_POOL, NEW, TAIL, UNCERTAIN, Candidates, pool_size, tail_quota
from es_rank.page.hit import NOTHING, Hit, Ranked
from es_rank.page.reading import Reader
from es_rank.scoring.body import listed, matching
from es_rank.scoring.boost import Boost, Json

PROMOTABLE = ""  # a name that no business signal can have
NEARBY_PAGES = 2


def full_depth(name: str, config: Config, size: int, end: int) -> int:
    """Enough of a list for any page up to `end`, even if all that is shown or pooled is on it."""
    pool = pool_size(config, size) if config.explore else 0
    return end + {NEW: pool, UNCERTAIN: 2 * pool, TAIL: 2 * pool + tail_quota(config, size) + MIN_POOL}[name]


def first_depths(config: Config, boost: Boost, size: int, end: int) -> dict[str, int]:
    """The exploration pool usually fills the floor too, so the tail is fetched only once it is missed."""
    if config.explore:
        # A query with many settled documents fills its pages with them, and they are on neither list.
        overlap = max(end - len(boost.settled) // 2, end // 4)
        return dict.fromkeys((NEW, UNCERTAIN), full_depth(NEW, config, size, overlap))
    return {TAIL: full_depth(TAIL, config, size, end)} if tail_quota(config, size) else {}


def search(name: str, body: Json, depth: int, config: Config, boost: Boost) -> Json:
    """The user's query, narrowed to one list, in order of relevance."""
    wanted, unwanted = listed(config.promote_filter), []
    if name == TAIL:
        unwanted.append({"term": {HEAD: True}})
    elif boost.settled:
        unwanted.append(boost.model.documents(list(boost.settled)))
    elif not boost.posteriors:
        unwanted.append({"term": {SETTLED: True}})
    if name == NEW:
        wanted.append(_new_documents(boost))
    return {
        "query": {"bool": {"must": matching(body, floor=False), "filter": wanted}},
        # In the query, excluding many documents stops the engine skipping, and takes seven times as long.
        "post_filter": {"bool": {"filter": listed(body.get("post_filter")), "must_not": unwanted}},
        "size": depth,
    }


def _new_documents(boost: Boost) -> Json:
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
                "must_not": {"exists": {"field": LIFT}},
            }
        }
        for index, spans in boost.model.new_spans.items()
    ]
    return {"bool": {"should": [*written_since, {"range": {NEW_UNTIL: {"gt": boost.model.day}}}]}}


def fetched(lists: dict[str, Ranked]) -> Candidates:
    return lambda name, _: lists.get(name, Ranked([], complete=False))


def nearby(organic: list[Hit], size: int, boost: Boost, reader: Reader) -> Candidates:
    def is_candidate(name: str, hit: Hit) -> bool:
        return not hit.head if name == TAIL else boost.is_uncertain(hit.key, hit.settled)

    def candidates(name: str, end: int) -> Ranked:
        if name == NEW:
            return NOTHING
        reach = organic[max(0, end - NEARBY_PAGES * size) : end + NEARBY_PAGES * size]
        hits = [hit for hit in reach if not hit.pinned and is_candidate(name, hit) and reader.passes(hit, PROMOTABLE)]
        return Ranked(sorted(hits, key=lambda hit: -hit.relevance), complete=True)

    return candidates
