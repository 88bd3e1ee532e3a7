"""Read a user's search body, and wrap it so that the engine multiplies every score."""

from collections.abc import Iterator, Mapping
from typing import Any

from es_rank.dsl import MATCH_ALL, Json, listed, without
from es_rank.errors import BodyError
from es_rank.scoring.boost import Boost

# Filters score 0, which no multiplier can move, so a floor is added to every score. Where nothing else scores, any
# floor will do. Beside real scores it is nearly the smallest that a 32-bit float can hold, and so changes none.
FILTER_FLOOR, MIXED_FLOOR = 2.0**-44, 2.0**-120
DEFAULT_RESCORE_WINDOW = 10
PLACEHOLDER = "{{query}}"

_PINNING = {"pinned", "rule", "rule_query"}
_FUSED = "fuses several rankings after the shards have scored them, so no multiplier can reach its final scores"
_REFUSED = {
    "retriever": "A body with `retriever` takes no query or rescore beside it",
    "rank": f"A body with `rank` {_FUSED}",
    "sub_searches": f"A body with `sub_searches` {_FUSED}",
}


def as_dict(body: Any) -> Json:
    """A shallow copy. Nothing below the top level is ever changed."""
    if hasattr(body, "to_dict"):
        body = body.to_dict()
    if not isinstance(body, Mapping):
        raise BodyError(f"The body must be a dict or a Search, not {type(body).__name__}.")
    return {key: value for key, value in body.items() if value is not None}


def any_field(text: str | None) -> Json:
    """The body to try a query with, when the user gives none."""
    return {"query": {"multi_match": {"query": text, "lenient": True}} if text else MATCH_ALL}


def with_query(template: Any, text: str) -> Any:
    """The template with the text in place of {{query}} in its strings."""
    if isinstance(template, dict):
        return {key: with_query(value, text) for key, value in template.items()}
    if isinstance(template, list):
        return [with_query(value, text) for value in template]
    return template.replace(PLACEHOLDER, text) if isinstance(template, str) else template


def clauses(query: Any) -> Iterator[str]:
    """The kind of each scoring clause in a query, outermost first."""
    for clause in listed(query):
        for kind, inner in clause.items() if isinstance(clause, Mapping) else ():
            yield kind
            if kind in ("bool", "dis_max", "boosting", "function_score", "script_score", "nested", *_PINNING):
                for part in ("must", "should", "queries", "positive", "query", "organic"):
                    yield from clauses(inner.get(part) if isinstance(inner, Mapping) else None)


def sort_keys(body: Json) -> list[str]:
    return [key for item in listed(body.get("sort")) for key in (item if isinstance(item, Mapping) else [item])]


def ordered_by_score(body: Json) -> bool:
    return "_score" in (sort_keys(body) or ["_score"])


def keys_before_score(body: Json) -> int | None:
    """How many sort keys come before the best score. None if that plays no part."""
    ascending = ({"_score": "asc"}, {"_score": {"order": "asc"}})
    if not ordered_by_score(body) or any(item in ascending for item in listed(body.get("sort"))):
        return None
    return (sort_keys(body) or ["_score"]).index("_score")


def has_pins(body: Json) -> bool:
    return not _PINNING.isdisjoint(list(clauses(body.get("query")))[:1])


def why_unboostable(body: Json) -> str | None:
    kinds = list(clauses(body.get("query")))
    reasons = [reason for key, reason in _REFUSED.items() if key in body]
    if "hybrid" in kinds:
        reasons.append(f"A `hybrid` query {_FUSED}")
    if not _PINNING.isdisjoint(kinds[1:]):
        reasons.append("A `pinned` or `rule` query inside another would overflow when multiplied")
    if has_pins(body) and ("rescore" in body or "knn" in body):
        reasons.append("Pinned scores would overflow when multiplied after `rescore` or `knn`")
    if "knn" in body and ("sort" in body or "collapse" in body):
        reasons.append("Top-level `knn` is boosted by a rescore, which allows no `sort` or `collapse`")
    if "min_score" in body and "inner_hits" in body.get("collapse", {}):
        reasons.append("`min_score` has to move into the query, where it would also cut a collapse's `inner_hits`")
    return next(iter(reasons), None)


def may_score_nothing(query: Any) -> bool:
    """Whether a match may pass filters alone, and so score 0."""
    for kind, inner in query.items() if isinstance(query, Mapping) else ():
        if not isinstance(inner, Mapping):
            continue
        if inner.get("boost") == 0 or inner.get("score_mode") == "none":
            return True
        if kind == "bool" and (must := listed(inner.get("must"))):
            return all(map(may_score_nothing, must))
        parts = [each for name in ("should", "queries", "query", "organic") for each in listed(inner.get(name))]
        return (kind == "bool" and bool(inner.get("filter") or not parts)) or any(map(may_score_nothing, parts))
    return False


def scores_nothing(query: Any) -> bool:
    """Whether every match scores 0."""
    inner = query.get("bool") if isinstance(query, Mapping) else None
    if not isinstance(inner, Mapping):
        return False
    scoring = [*listed(inner.get("must")), *listed(inner.get("should"))]
    return bool(scoring or inner.get("filter") or inner.get("must_not")) and all(map(scores_nothing, scoring))


def score_floor(query: Any) -> float:
    return FILTER_FLOOR if scores_nothing(query) else MIXED_FLOOR if may_score_nothing(query) else 0.0


def matching(body: Json, *, floor: float | None = None) -> Json:
    """The user's query with its own scores and matches, except that a filter's 0 becomes the floor."""
    query: Json = body.get("query") or MATCH_ALL
    floor = score_floor(query) if floor is None else floor
    if "range" in query:
        query = exhaustive(query, "must")
    if "min_score" in body:
        query = {"function_score": {"query": query, "min_score": body["min_score"]}}
    return {"bool": {"must": query, "should": {"match_all": {"boost": floor}}}} if floor else query


def exhaustive(query: Json, occurrence: str = "filter") -> Json:
    """OpenSearch 3 stops a `range` that stands alone after its first matches, which need not be the best."""
    return {"bool": {occurrence: query}}


def rewrite(body: Json, boost: Boost) -> Json:
    """The body with every multiplier applied to every match."""
    if not ordered_by_score(body):
        return body
    if body.get("post_filter"):
        body = body | {"post_filter": exhaustive(body["post_filter"])}
    if "rescore" in body or "knn" in body:
        return _boost_final_scores(body, boost)
    if has_pins(body):
        ((kind, pinning),) = body["query"].items()
        organic = boost.wrap(matching(body | {"query": pinning["organic"]}))
        query = {kind: pinning | {"organic": organic}}
    else:
        query = boost.wrap(matching(body))
    return without(body, "min_score") | {"query": query}


def closed_window(body: Json) -> int | None:
    """How many hits of each shard may be reordered, if the user's rescorers can lower a score.

    The engine collects only as many hits as the widest window holds. Were it to collect more for us, those that the
    rescorers never saw would pass those that they lowered.
    """
    theirs = listed(body.get("rescore"))
    if all(map(_only_raises, theirs)):
        return None
    # Elasticsearch allows no window wider than that of an earlier learning_to_rank rescorer.
    learned = [_window(each) for each in theirs if "learning_to_rank" in each]
    return min(learned) if learned else max(map(_window, theirs))


def _window(rescore: Json) -> int:
    return int(rescore.get("window_size", DEFAULT_RESCORE_WINDOW))


def _only_raises(rescore: Json) -> bool:
    if not (query := rescore.get("query")):
        return False
    weights = (float(query.get(name, 1)) for name in ("query_weight", "rescore_query_weight"))
    return query.get("score_mode", "total") in ("total", "max") and min(weights) >= 0


def rescorer(query: Json, window: int, score_mode: str = "multiply", **weights: float) -> Json:
    return {"window_size": window, "query": {"rescore_query": query, "score_mode": score_mode, **weights}}


def _boost_final_scores(body: Json, boost: Boost) -> Json:
    """The user's rescorers and kNN scores are added after `query`, so multiply after them."""
    ours = rescorer(boost.wrap(MATCH_ALL), closed_window(body) or boost.model.max_window)
    if "query" in body:
        body = body | {"query": matching(without(body, "min_score"))}
    return body | {"rescore": [*listed(body.get("rescore")), ours]}
