"""Find the boosts that a shop has written into its own body."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from es_rank.dsl import listed

_RULES = ("term", "terms", "range", "exists", "ids", "constant_score")


class OwnBoost(NamedTuple):
    clause: str  # as JSON
    times: float | None  # None where it adds to a score, and so is worth less the more relevant a hit is


def own_boosts(part: Any) -> Iterator[OwnBoost]:
    """Those that favour some documents whatever was typed. A field's weight in a text query is only relevance."""
    for each in listed(part):
        for kind, inner in each.items() if isinstance(each, Mapping) else ():
            if isinstance(inner, Mapping):
                yield from _of_clause(kind, inner)
            if kind not in ("filter", "must_not", "post_filter", "aggs", "aggregations"):
                yield from own_boosts(inner)


def _of_clause(kind: str, options: Mapping[str, Any]) -> Iterator[OwnBoost]:
    if kind == "function_score":
        multiplies = options.get("boost_mode", "multiply") == "multiply"
        for function in listed(options.get("functions")):
            if "filter" in function and (weight := float(function.get("weight", 1))) not in (0, 1):
                yield OwnBoost(_text(function["filter"]), max(weight, 1 / weight) if multiplies else None)
    elif kind == "boosting" and (share := float(options.get("negative_boost", 0))) > 0:
        yield OwnBoost(_text(options.get("negative")), max(share, 1 / share))
    elif kind == "bool":
        rules = [each for each in listed(options.get("should")) if not set(_RULES).isdisjoint(each)]
        yield from (OwnBoost(_text(each), None) for each in rules if "boost" in _text(each))


def _text(clause: Any) -> str:
    return orjson.dumps(clause, default=str).decode()
