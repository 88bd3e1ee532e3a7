"""A page from hits that the caller fetched or fused. One search reads their documents' values."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

from es_rank.dsl import MAX_DEPTH, Json, address_of
from es_rank.errors import BodyError
from es_rank.page import fused
from es_rank.page.personal import Personal
from es_rank.page.request import Request
from es_rank.page.source import MAIN, Found, Step
from es_rank.page.window import composed, window_reader
from es_rank.scoring.boost import Boost


def checked(hits: Iterable[Any]) -> list[Json]:
    """Each document once, where it first comes, and by score if all have one."""
    by_document: dict[Hashable, Json] = {}
    for place, hit in enumerate(hits):
        if not isinstance(hit, Mapping) or hit.get("_id") is None or not _is_number(hit.get("_score") or 0):
            raise BodyError(
                f"Hit {place} is {hit!r:.80}. Give a list like `response['hits']['hits']`: "
                "dicts with an `_id`, and a number as `_score` if they have one."
            )
        if place == MAX_DEPTH:
            raise BodyError(f"There are over {MAX_DEPTH:,} hits. Give the best of them.")
        by_document.setdefault(address_of(hit), dict(hit))
    hits = list(by_document.values())
    return hits if any(hit.get("_score") is None for hit in hits) else sorted(hits, key=lambda hit: -hit["_score"])


def _is_number(score: object) -> bool:
    return isinstance(score, Real) and math.isfinite(score)


def as_they_came(hits: list[Json], request: Request) -> Json:
    return _response(copy.deepcopy(hits[request.start : request.end]), len(hits))


def reranked(hits: list[Json], request: Request, boost: Boost, seed: str, personal: Personal | None) -> Step[Found]:
    model, reader = boost.model, window_reader(request, boost, personal, is_own=True)
    lookup = {"query": {"ids": {"values": [str(hit["_id"]) for hit in hits]}}, "_source": False}
    # An id may be on each shard of each index.
    replies = yield {MAIN: reader.asking(lookup | {"size": min(len(hits) * model.shards, model.max_window)})}
    found = replies[MAIN]["hits"]["hits"]
    by_address, by_id = {address_of(raw): raw for raw in found}, {raw["_id"]: raw for raw in found}

    given_as: dict[Hashable, Json] = {address_of(hit): hit for hit in hits}
    window = []
    for given in hits:
        # The caller may have named an alias, or no index or routing at all.
        identity, key, score = address_of(given), str(given["_id"]), given.get("_score")
        document = by_address.get(identity) or by_id.get(key) or {"_index": None, "_id": key}
        hit = reader.hit(document | {"_score": score and float(score)}, boosted=False)
        hit.identity = identity
        window.append(hit)
    ranked = fused.multiplied(window, reader)
    page = composed(ranked, [], boost, reader, seed, personal).page(request.start, request.size)
    for hit in page:
        hit.relevance, hit.score = reader.shown(hit.relevance), reader.shown(hit.score)
        hit.raw = copy.deepcopy(given_as[hit.identity]) | {"_score": hit.score}
    return Found(_response([hit.raw for hit in page], len(hits)), page)


def _response(page: list[Json], total: int) -> Json:
    return {"hits": {"total": {"value": total, "relation": "eq"}, "hits": page}}
