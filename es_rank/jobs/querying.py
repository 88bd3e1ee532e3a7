"""Run the user's own search body for each logged query."""

from typing import Any

from es_rank.engine import scan
from es_rank.engine.client import Json
from es_rank.errors import BodyError
from es_rank.evaluation.offline import Match
from es_rank.jobs.target import Target
from es_rank.page.hit import first
from es_rank.progress import bar
from es_rank.scoring.body import FILTER_FLOOR, any_field, as_dict, without

PLACEHOLDER = "{{query}}"
CANDIDATES = 200


def body_for(template: Any, query: str) -> Json:
    """The template with the query in place of {{query}} in its strings. With none, a match on every field."""
    if template is None:
        return any_field(query)

    def fill(part: Any, text: str) -> Any:
        if isinstance(part, dict):
            return {key: fill(value, text) for key, value in part.items()}
        if isinstance(part, list):
            return [fill(value, text) for value in part]
        return part.replace(PLACEHOLDER, text) if isinstance(part, str) else part

    body = as_dict(template)
    if fill(body, "") == body:
        raise BodyError(f"The body does not say where the query goes. Put {PLACEHOLDER} in one of its strings.")
    return dict(fill(body, query))


def matches_for(target: Target, template: Any, queries: list[str]) -> dict[str, list[Match]]:
    fields = [field for field in (target.id_field, target.category_field) if field]
    size = min(CANDIDATES, target.max_window)
    found = {}
    with bar("Searching", len(queries), "queries") as progress:
        for query in queries:
            body = without(body_for(template, query), "from", "aggs", "aggregations", "highlight", "sort")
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
