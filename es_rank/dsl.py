"""Small pieces of the engines' query language, which searches and batch jobs share."""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

MATCH_ALL: Json = {"match_all": {}}
MAX_DEPTH = 10_000  # the engine's default limit on from + size, and on a rescore window


def listed(value: Any) -> list[Any]:
    """The engine takes one item wherever it takes a list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def without(body: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in body.items() if key not in keys}


def first(fields: Json, name: str | None, default: Any) -> Any:
    """Of the values that a hit has for a field."""
    values = fields.get(name) if name else None
    return values[0] if values else default


def with_ids(id_field: str | None, ids: list[str]) -> Json:
    """A filter for the documents with these logged ids."""
    return {"terms": {id_field: ids}} if id_field else {"ids": {"values": ids}}


def with_given_ids(id_field: str | None, ids: list[str]) -> Json:
    """The same for a caller's ids. One that the field could not hold matches nothing, and is no error."""
    if not id_field:
        return with_ids(None, ids)
    return {"bool": {"should": [{"match": {id_field: {"query": each, "lenient": True}}} for each in ids]}}


def address_of(hit: Mapping[str, Any]) -> tuple[str | None, str, str | None]:
    """An id may repeat in another index, or under another routing value."""
    return hit.get("_index"), str(hit["_id"]), hit.get("_routing")


def filter_for(hits: list[Json]) -> Json:
    """A filter for these very hits."""
    ids: dict[tuple[str, str | None], list[str]] = {}
    for hit in hits:
        ids.setdefault((hit["_index"], hit.get("_routing")), []).append(hit["_id"])
    groups = []
    for (index, routing), values in ids.items():
        unrouted = {"bool": {"must_not": {"exists": {"field": "_routing"}}}}
        routed = unrouted if routing is None else {"term": {"_routing": routing}}
        groups.append({"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": values}}, routed]}})
    return {"bool": {"should": groups}}
