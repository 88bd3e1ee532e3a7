"""Place a `search_after` cursor in the engine's own order.

A page's last hit carries the sort values of the hit that the engine has at that position. So the cursor that the caller
sends back is one that the engine could have given, and it says how many places have been shown.

An unranked page's cursor has a score on another scale, from which a ranked page would skip most hits. So it gains a
value that says so, and the rest of that scroll stays unranked.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import Any

from es_rank.dsl import Json, listed
from es_rank.page.hit import Hit

UNRANKED = "es_rank:unranked"


def places_passed(body: Json, in_order: Sequence[Hit]) -> int:
    """How many of these hits come no later than the body's cursor."""
    cursor, keys = body["search_after"], list(map(_direction, listed(body["sort"])))
    rows = [hit.raw["sort"] for hit in in_order]
    if cursor in rows:
        return len(rows) - rows[::-1].index(cursor)
    if any(_follows(above, below, keys) for above, below in pairwise(rows)):
        # Addresses, versions and formatted dates do not sort as their text does.
        rows, cursor, keys = [row[:1] for row in rows], cursor[:1], keys[:1]
    return next((n for n, row in enumerate(rows) if _follows(row, cursor, keys)), len(rows))


def hand_on(engines: Hit, ours: Hit) -> None:
    """Give our hit the sort values of the one that the engine has in its place."""
    if "sort" in engines.raw:
        ours.raw = ours.raw | {"sort": engines.raw["sort"]}


def mark_unranked(hit: Hit) -> None:
    if "sort" in hit.raw:
        hit.raw["sort"] = [*hit.raw["sort"], UNRANKED]


def is_unranked(body: Json) -> bool:
    return listed(body.get("search_after"))[-1:] == [UNRANKED]


def unmarked(body: Json) -> Json:
    return body | {"search_after": body["search_after"][:-1]} if is_unranked(body) else body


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
        value, mark = _like(mark, value), _like(value, mark)
        if value != mark:
            if value is None or mark is None:
                return (value is None) != missing_first
            return bool(value < mark if descends else value > mark)
    return False


def _like(other: Any, value: Any) -> Any:
    """A number comes as text if it is infinite, or has been through a URL."""
    if isinstance(value, str) and isinstance(other, int | float):
        return int(value) if value.lstrip("-").isdigit() else float(value)
    return value
