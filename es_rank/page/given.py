"""A page from hits that the caller fetched or fused. One search reads their documents' values."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

from es_rank.dsl import MAX_DEPTH, Json
from es_rank.errors import BodyError
from es_rank.page import fused
from es_rank.page.personal import Personal
from es_rank.page.request import Request
from es_rank.page.source import MAIN, Found, Step
from es_rank.page.window import composed, window_reader
from es_rank.scoring.boost import Boost


def checked(hits: Iterable[Any]) -> list[Json]:
    """Each document once, where it first comes, and by score if all have one."""
    by_document: dict[tuple[str | None, str], Json] = {}
    for place, hit in enumerate(hits):
        if not isinstance(hit, Mapping) or hit.get("_id") is None or not _is_number(hit.get("_score") or 0):
            raise BodyError(
                f"Hit {place} is {hit!r:.80}. Give a list like `response['hits']['hits']`: "
                "dicts with an `_id`, and a number as `_score` if they have one."
            )
        if place == MAX_DEPTH:
            raise BodyError(f"There are over {MAX_DEPTH:,} hits. Give the best of them.")
        by_document.setdefault((hit.get("_index"), str(hit["_id"])), dict(hit))
    hits = list(by_document.values())
    return hits if any(hit.get("_score") is None for hit in hits) else sorted(hits, key=lambda hit: -hit["_score"])


def _is_number(score: object) -> bool:
    return isinstance(score, Real) and math.isfinite(score)


def as_they_came(hits: list[Json], request: Request) -> Json:
    return _response(copy.deepcopy(hits[request.start : request.end]), len(hits))


def reranked(hits: list[Json], request: Request, boost: Boost, seed: str, personal: Personal | None) -> Step[Found]:
    reader, ids = window_reader(request, boost, personal, is_own=True), [str(hit["_id"]) for hit in hits]
    # An id may be in each index behind an alias.
    size = min(len(ids) * len(boost.model.new_spans or [0]), boost.model.max_window)
    replies = yield {MAIN: reader.asking({"query": {"ids": {"values": ids}}, "size": size, "_source": False})}
    found = replies[MAIN]["hits"]["hits"]
    documents = {(index, raw["_id"]): raw for raw in found for index in (None, raw["_index"])}

    given_as: dict[Hashable, Json] = {}
    window = []
    for given, key in zip(hits, ids, strict=True):
        index = given.get("_index")
        real_index = index if index in boost.model.new_spans or (index, key) in documents else None  # or else an alias
        document = documents.get((real_index, key)) or {"_index": index, "_id": key}
        hit = reader.hit(
            document | {"_score": None if (score := given.get("_score")) is None else float(score)}, boosted=False
        )
        hit.identity = (index, key)
        given_as[hit.identity] = given
        window.append(hit)
    ranked = fused.multiplied(window, reader)
    page = composed(ranked, [], boost, reader, seed, personal).page(request.start, request.size)
    for hit in page:
        hit.relevance, hit.score = reader.shown(hit.relevance), reader.shown(hit.score)
        hit.raw = copy.deepcopy(given_as[hit.identity]) | {"_score": hit.score}
    return Found(_response([hit.raw for hit in page], len(hits)), page)


def _response(page: list[Json], total: int) -> Json:
    return {"hits": {"total": {"value": total, "relation": "eq"}, "hits": page}}
