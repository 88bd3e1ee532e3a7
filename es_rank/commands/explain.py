"""`explain`: why a document is where it is for a query, on the page or not."""

from dataclasses import dataclass, replace
from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json, listed, with_given_ids
from es_rank.engine import scan
from es_rank.engine.client import Engine
from es_rank.engine.index import describe
from es_rank.errors import EngineError, RefusedError
from es_rank.page.hit import Hit
from es_rank.page.request import Request, Way
from es_rank.page.result import sort_group
from es_rank.publish.settings import settings_for
from es_rank.scoring.body import any_field, with_query
from es_rank.scoring.boost import Boost
from es_rank.scoring.marked import is_learned
from es_rank.scoring.what_it_takes import people_needed
from es_rank.serving import inspection
from es_rank.serving.calls import run
from es_rank.serving.published import Published

DEPTH = 1000  # within which a place is given


@dataclass(frozen=True)
class Evidence:
    """For this query and document, decayed. Clicks include what carts and purchases add, and any that are borrowed."""

    people: float
    clicks: float
    examinations: float
    lift: float  # its rate over that of a usual result


@dataclass(frozen=True)
class Explanation:
    """With no exploration, floor, swaps or personalisation. The fields after `matches` are for one that does."""

    query: str
    doc_id: str
    model_version: str
    page_size: int
    evidence: Evidence | None
    matches: bool
    is_learned: bool = False  # it matches only because people chose it
    position: int | None = None  # its own or its family's, and None past DEPTH
    shown_instead: str | None = None  # another of its family
    is_past_window: bool = False  # of a fused search, so that no multiplier reaches it
    relevance: float | None = None
    signals: dict[str, float] | None = None
    score: float | None = None
    lift: float | None = None  # its rate across all queries, over a usual document's
    is_behind_sort: bool = False  # page one is filled by the fields that the body sorts by first
    score_needed: float | None = None  # for page one, if it is not there
    people_needed: int | None = None  # None too if no popularity could get it there


def explain(
    client: Any,
    index: str,
    query: str,
    doc_id: str,
    *,
    body: Json | None = None,
    scope: str | None = None,
    config: Config | None = None,
) -> Explanation:
    """`doc_id` is the id that your logs use. `body` may hold {{query}}, and its `size` is that of page one."""
    body, doc_id = any_field(query) if body is None else with_query(body, query), str(doc_id)
    describe(Engine(client), index)
    boost = _boost(client, index, query, scope, inspection.unpromoted(settings_for(config, client, index)))
    named = with_given_ids(boost.model.id_field, [doc_id])
    if not scan.count(Engine(client), index, named):
        raise RefusedError(
            f"'{index}' has no document whose {boost.model.id_field or '_id'} is {doc_id!r}. Check the id."
        )

    boost, request = inspection.by_family(client, index, body, boost), Request.of(body, {})
    best = inspection.best_hits(client, index, body, query, boost, DEPTH)
    hit = next((each for each in best if doc_id in each.keys), None)
    if hit is None:
        alone = body | {"post_filter": {"bool": {"filter": [*listed(body.get("post_filter")), named]}}}
        hit = next(iter(inspection.best_hits(client, index, alone, query, boost, 1)), None)
    key = doc_id if hit is None else hit.pair_key
    found = Explanation(query, doc_id, boost.model.version, request.size, _evidence(boost, key), hit is not None)
    if hit is None:
        return found
    if hit not in best and request.way(boost.model) is Way.OWN_WINDOW:
        return replace(found, is_past_window=True)
    return _placed(found, hit, best, boost, body)


def _boost(client: Any, index: str, query: str, scope: str | None, config: Config) -> Boost:
    published = Published(index, config)
    run(published.reload(inspection.SECONDS), client)
    if (model := run(published.model(), client)) is None:
        raise RefusedError(f"'{index}' has no model, so nothing is ranked yet. Run `es-rank update`.")
    if (boost := run(published.boost(model, query, scope), client)) is None:
        raise EngineError(f"Could not read the query's evidence from '{published.side}'. Try again.")
    return boost


def _evidence(boost: Boost, key: str) -> Evidence | None:
    pair = boost.evidence.by_id().get(key)
    return pair and Evidence(pair.people, pair.clicks, pair.examinations, boost.pairs.lifts[key])


def _placed(found: Explanation, hit: Hit, best: list[Hit], boost: Boost, body: Json) -> Explanation:
    in_its_place = next((each for each in best if each.identity == hit.identity), None)
    place = best.index(in_its_place) + 1 if in_its_place else None
    found = replace(
        found,
        is_learned=is_learned(hit.raw),
        position=place,
        shown_instead=in_its_place.key if in_its_place and in_its_place is not hit else None,
        relevance=hit.relevance,
        signals=hit.parts,
        score=hit.score,
        lift=hit.lift,
    )
    if (place and place <= found.page_size) or len(best) < found.page_size:
        return found

    def worth(each: Hit) -> float:
        return each.score / each.parts.get("query", 1)

    group = sort_group(hit, body)
    ahead = next((n for n, each in enumerate(best) if sort_group(each, body) == group), len(best))
    if ahead >= found.page_size:
        return replace(found, is_behind_sort=True)
    rivals: dict[str, float] = {}
    for each in best:
        if each.identity != hit.identity and sort_group(each, body) == group:
            rivals.setdefault(each.pair_key, worth(each))
    people = people_needed(boost, hit.pair_key, worth(hit), rivals, found.page_size - ahead)
    return replace(found, score_needed=best[found.page_size - 1].score, people_needed=people)
