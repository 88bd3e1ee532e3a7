"""Business signals: a capped multiplier from a numeric field, or from a filter."""

from functools import cache
from typing import Any

from es_rank.config import Business
from es_rank.rendering import render


@cache
def painless() -> str:
    return " ".join(render("painless/business.j2").split())


def function(signal: Business) -> dict[str, Any]:
    if signal.filter is not None:
        return {"filter": signal.filter, "weight": 1 + signal.w}
    if not signal.w:
        return {"weight": 1}
    params = {"field": signal.field, "low": signal.low, "high": signal.high, "w": signal.w}
    return {"script_score": {"script": {"source": painless(), "params": params}}}


def multiplier(signal: Business, value: Any) -> float:
    """`value` is the document's field, or whether it matches the filter."""
    if signal.filter is not None:
        return 1 + signal.w * bool(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return 1.0
    return 1 + signal.w * max(0.0, min(1.0, (value - signal.low) / (signal.high - signal.low)))
