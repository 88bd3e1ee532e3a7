"""Place a `search_after` cursor in the engine's own order.

A page's last hit carries the sort values of the hit that the engine has at that position. So the cursor that the caller
sends back is one that the engine could have given, and it says how many places have been shown.
"""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from es_rank.dsl import Json, listed
from es_rank.page.hit import Hit


def places_passed(body: Json, in_order: Sequence[Hit]) -> int:
    """How many of these hits come no later than the body's cursor."""
    cursor, keys = body["search_after"], list(map(_direction, listed(body["sort"])))
    return next((n for n, hit in enumerate(in_order) if _follows(hit.raw["sort"], cursor, keys)), len(in_order))


def hand_on(engines: Hit, ours: Hit) -> None:
    """Give our hit the sort values of the one that the engine has in its place."""
    if "sort" in engines.raw:
        ours.raw = ours.raw | {"sort": engines.raw["sort"]}


def _direction(item: Any) -> tuple[bool, bool]:
    """Whether a sort key descends, and whether missing values come first."""
    name, how = next(iter(item.items())) if isinstance(item, Mapping) else (item, {})
    options = how if isinstance(how, Mapping) else {"order": how}
    order = options.get("order", "desc" if name == "_score" else "asc")
    return order.lower() == "desc", options.get("missing") == "_first"


def _follows(values: list[Any], cursor: list[Any], keys: list[tuple[bool, bool]]) -> bool:
    # Under a point in time, Elasticsearch adds a key of its own.
    for value, mark, key in zip_longest(values, cursor, keys):
        descends, missing_first = key or (False, False)
        mark = _like(value, mark)
        if value != mark:
            if value is None or mark is None:
                return (value is None) != missing_first
            return bool(value < mark if descends else value > mark)
    return False


def _like(value: Any, mark: Any) -> Any:
    """The engine also takes a number that has been through a URL, as text."""
    if isinstance(mark, str) and isinstance(value, int | float):
        return int(mark) if mark.lstrip("-").isdigit() else float(mark)
    return mark
