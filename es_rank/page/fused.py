"""Multiply scores that were fused, inferred or reranked elsewhere, and keep the search behind them the user's own."""

import sys
from collections.abc import Mapping
from typing import Any

from es_rank.dsl import Json, listed
from es_rank.page.hit import Hit
from es_rank.page.hit_reader import HitReader
from es_rank.page.request import Request

RANK_CONSTANT = 60  # of reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)
_DEFAULT_RANK_WINDOW = 10
_UNLIMITED_RETRIEVERS = ("standard", "knn")


def multiplied(hits: list[Hit], reader: HitReader) -> list[Hit]:
    """By final score. `hits` are in the order that they were given, which is trusted above their scores."""
    scores = sorted((hit.relevance for hit in hits), reverse=True)
    if any(hit.raw.get("_score") is None for hit in hits):
        scores = [1 / (RANK_CONSTANT + place) for place in range(1, len(hits) + 1)]
    # Logits and z-scores go below 0, where a multiplier would demote. Their lowest then counts as 0.
    reader.lowest_score = min(scores[-1], 0) if scores else 0
    for hit, score in zip(hits, scores, strict=True):
        hit.relevance = score - reader.lowest_score
        hit.score = hit.relevance * hit.multiplier
    return sorted(hits, key=lambda hit: (-hit.score, -hit.multiplier))


def unmultiplied(hits: list[Hit], reader: HitReader, scores: Mapping[Any, float] | None = None) -> list[Hit]:
    for hit in hits:
        hit.relevance = hit.score = (scores[hit.identity] if scores else hit.relevance) - reader.lowest_score
        hit.multiplier, hit.parts = 1.0, dict.fromkeys(hit.parts, 1.0)
    return hits


def most_hits(body: Json) -> int:
    """Elasticsearch refuses a `size` above the window of a retriever that ranks again."""
    for kind, options in (body.get("retriever") or body.get("rank") or {}).items():
        if kind == "rescorer":
            return min(int(each.get("window_size", _DEFAULT_RANK_WINDOW)) for each in listed(options["rescore"]))
        if kind not in _UNLIMITED_RETRIEVERS:
            return int(options.get("rank_window_size", options.get("window_size", _DEFAULT_RANK_WINDOW)))
    return sys.maxsize


def with_own_candidates(body: Json, request: Request, window: int) -> Json:
    """State what the engine would take from `size`, which is ours in `body`."""
    query = body.get("query") or {}
    if "hybrid" in query and "pagination_depth" not in query["hybrid"] and body.get("from"):
        # Each part's depth decides the fused scores, so it stays what the earlier pages had.
        body = body | {"query": {"hybrid": query["hybrid"] | {"pagination_depth": max(window, request.size)}}}
    return body | {name: _with_k({name: body[name]}, request.size)[name] for name in ("query", "knn") if name in body}


def _with_k(part: Any, k: int) -> Any:
    """Only Elasticsearch's `knn` names a `field`."""
    if isinstance(part, list | tuple) and part and isinstance(part[0], Mapping):
        return [_with_k(each, k) for each in part]
    if not isinstance(part, Mapping):
        return part
    return {name: _stating_k(inner, k) if name == "knn" else _with_k(inner, k) for name, inner in part.items()}


def _stating_k(knn: Any, k: int) -> Any:
    if isinstance(knn, list | tuple):
        return [_stating_k(each, k) for each in knn]
    return {"k": min(k, knn.get("num_candidates", k)), **knn} if isinstance(knn.get("field"), str) else knn
