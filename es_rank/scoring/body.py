"""Read a user's search body, and wrap it so that the engine multiplies every score."""

from collections.abc import Iterator, Mapping
from typing import Any

from es_rank.errors import BodyError
from es_rank.scoring.boost import Boost, Json

# Filters score 0, which no multiplier can move. This is too small to change any real score.
SCORE_FLOOR = 2.0**-44
MATCH_ALL: Json = {"match_all": {}}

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


def listed(value: Any) -> list[Any]:
    """The engine takes one item wherever it takes a list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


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


def has_pins(body: Json) -> bool:
    return not _PINNING.isdisjoint(list(clauses(body.get("query")))[:1])


def check_boostable(body: Json) -> None:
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
    if reasons:
        raise BodyError(f"{reasons[0]}. Send it with enabled=False, or restate it as one `query`.")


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


def matching(body: Json, *, floor: bool | None = None) -> Json:
    """The user's query with its own scores and matches, except that a filter's 0 becomes the floor."""
    query: Json = body.get("query") or MATCH_ALL
    floor = may_score_nothing(query) if floor is None else floor
    if "min_score" in body:
        query = {"function_score": {"query": query, "min_score": body["min_score"]}}
    return {"bool": {"must": query, "should": {"match_all": {"boost": SCORE_FLOOR}}}} if floor else query


def rewrite(body: Json, boost: Boost) -> Json:
    """The body with every multiplier applied to every match."""
    if not ordered_by_score(body):
        return body
    if "rescore" in body or "knn" in body:
        return _boost_final_scores(body, boost)
    if has_pins(body):
        ((kind, pinning),) = body["query"].items()
        organic = boost.wrap(matching(body | {"query": pinning["organic"]}))
        query = {kind: pinning | {"organic": organic}}
    else:
        query = boost.wrap(matching(body))
    return without(body, "min_score") | {"query": query}


def rescorer(query: Json, window: int, **weights: float) -> Json:
    return {"window_size": window, "query": {"rescore_query": query, "score_mode": "multiply", **weights}}


def without(body: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def _boost_final_scores(body: Json, boost: Boost) -> Json:
    """The user's rescorers and kNN scores are added after `query`, so multiply after them."""
    theirs = listed(body.get("rescore"))
    # Elasticsearch allows no window wider than that of an earlier learning_to_rank rescorer.
    learned = [each.get("window_size", 10) for each in theirs if "learning_to_rank" in each]
    window = min([*learned, boost.model.max_window])
    if "query" in body:
        body = body | {"query": matching(without(body, "min_score"))}
    return body | {"rescore": [*theirs, rescorer(boost.wrap(MATCH_ALL), window)]}
