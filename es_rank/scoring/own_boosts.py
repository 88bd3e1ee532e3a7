"""Find the boosts that a shop has written into its own body."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from es_rank.dsl import listed
from es_rank.scoring.body import PLACEHOLDER

_RULES = ("term", "terms", "range", "exists", "ids", "constant_score")


class OwnBoost(NamedTuple):
    clause: str  # as JSON
    times: float | None  # None where that varies, as when it is added to a score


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
        multiplies = options.get("boost_mode", "multiply") == options.get("score_mode", "multiply") == "multiply"
        for function in listed(options.get("functions")):
            if function.keys() - {"filter", "weight"} or ("filter" in function and not multiplies):
                yield OwnBoost(_text(function), None)
            elif "filter" in function and (weight := float(function.get("weight", 1))) not in (0, 1):
                weight = min(weight, float(options.get("max_boost", weight)))
                yield OwnBoost(_text(function["filter"]), max(weight, 1 / weight))
    elif kind == "boosting" and (share := float(options.get("negative_boost", 0))) > 0:
        yield OwnBoost(_text(options.get("negative")), max(share, 1 / share))
    elif kind == "bool":
        # Beside a `must`, whatever is optional only boosts.
        rules = [
            each for each in listed(options.get("should")) if "must" in options or not set(_RULES).isdisjoint(each)
        ]
        yield from (OwnBoost(_text(each), None) for each in rules if _is_boosted_rule(each))


def _is_boosted_rule(clause: Any) -> bool:
    return '"boost":' in _text(clause) and PLACEHOLDER not in _text(clause)


def _text(clause: Any) -> str:
    return orjson.dumps(clause, default=str).decode()
