"""Run the user's own search body for each logged query."""

from typing import Any

from es_rank.catalogue.target import Target, chunks
from es_rank.dsl import Json, first, without
from es_rank.engine import scan
from es_rank.errors import BodyError
from es_rank.offline.ranking import Match
from es_rank.progress import bar
from es_rank.scoring.body import FILTER_FLOOR, PLACEHOLDER, any_field, as_dict, closed_window, with_query

CANDIDATES = 200


def body_for(template: Any, query: str) -> Json:
    """The template with the query in place of {{query}} in its strings. With none, a match on every field."""
    if template is None:
        return any_field(query)
    body = as_dict(template)
    if with_query(body, "") == body:
        raise BodyError(f"The body does not say where the query goes. Put {PLACEHOLDER} in one of its strings.")
    return dict(with_query(body, query))


def matches_for(target: Target, template: Any, queries: list[str]) -> dict[str, list[Match]]:
    fields = [field for field in (target.id_field, target.category_field) if field]
    found = {}
    with bar("Searching", len(queries), "queries") as progress:
        for query in queries:
            body = without(body_for(template, query), "from", "aggs", "aggregations", "highlight", "sort")
            size = min(closed_window(body) or CANDIDATES, CANDIDATES, target.max_window)
            hits = scan.search(
                target.engine, target.name, body | {"size": size, "_source": False, "docvalue_fields": fields}
            )
            best: dict[str, Match] = {}
            for hit in hits["hits"]["hits"]:
                key, category = (
                    first(hit.get("fields", {}), target.id_field, hit["_id"]),
                    first(hit.get("fields", {}), target.category_field, None),
                )
                best.setdefault(
                    str(key),
                    Match(str(key), hit["_score"] or FILTER_FLOOR, None if category is None else str(category)),
                )
            if best:
                found[query] = list(best.values())
            progress.update()
    return found


def logged_ids(target: Target, ids: list[str]) -> dict[str, str]:
    """By `_id`, the value of `id_field` in each of these documents."""
    found = {}
    for chunk in chunks(target, ids) if target.id_field else ():
        body = {"query": {"ids": {"values": chunk}}, "_source": False, "docvalue_fields": [target.id_field]}
        for hit in scan.search(target.engine, target.name, body | {"size": target.max_window})["hits"]["hits"]:
            found[hit["_id"]] = str(first(hit.get("fields", {}), target.id_field, hit["_id"]))
    return found
