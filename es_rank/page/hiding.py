"""Take es_rank's values out of a reply, unless the search names them."""

from collections.abc import Iterator
from typing import Any

from es_rank.dsl import Json
from es_rank.page.request import Request
from es_rank.scoring.marked import LEARNED_PREFIX
from es_rank.stored.values import FIELD_TYPES, FORMAT_1_OBJECT, ValueFields, without_values

_OUR_FIELDS = ValueFields(with_format_1=True).names(*FIELD_TYPES)


def hide_values(response: Json, request: Request) -> None:
    body = request.body
    in_url = [value for name, value in request.params.items() if "source" in name]
    shows_source = _names_ours(body.get("_source"), in_url)
    shows_fields = _names_ours(body.get("fields"), body.get("docvalue_fields"))
    hits = [*_with_inner_hits(response.get("hits", {}).get("hits", ())), *suggestions(response)]
    if "top_hits" in str(request.aggregations) and not _names_ours(request.aggregations):
        hits += _with_inner_hits(_top_hits(response.get("aggregations")))
    for hit in hits:
        if "_source" in hit and not shows_source:
            hit["_source"] = without_values(hit["_source"])
        if "fields" in hit and not shows_fields:
            drop_fields(hit, _OUR_FIELDS)
        if "matched_queries" in hit:
            drop_names(hit, LEARNED_PREFIX)


def suggestions(response: Json) -> list[Json]:
    """Those of a completion suggester are fetched as hits are."""
    return [
        option for entries in response.get("suggest", {}).values() for each in entries for option in each["options"]
    ]


def drop_fields(hit: Json, names: list[str]) -> None:
    if fields := hit.get("fields"):
        for name in names:
            fields.pop(name, None)
        if not fields:
            del hit["fields"]


def drop_names(hit: Json, prefix: str) -> None:
    """Of the named queries that a hit and its inner hits matched."""
    for each in _with_inner_hits([hit]):
        names = each.pop("matched_queries", ())
        if theirs := [name for name in names if not name.startswith(prefix)]:
            each["matched_queries"] = {name: names[name] for name in theirs} if isinstance(names, dict) else theirs


def _names_ours(*parts: object) -> bool:
    return FORMAT_1_OBJECT in str(parts)  # which today's name holds too


def _with_inner_hits(hits: Any) -> Iterator[Json]:
    for hit in hits:
        yield hit
        for inner in hit.get("inner_hits", {}).values():
            yield from _with_inner_hits(inner["hits"]["hits"])


def _top_hits(part: Any) -> Iterator[Json]:
    if isinstance(part, dict) and isinstance(part.get("hits"), list):
        yield from part["hits"]
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _top_hits(each)
