"""Choose the searches to replay, and run the user's own body for each of their queries."""

from typing import Any, NamedTuple

from es_rank.catalogue.target import Target
from es_rank.dsl import Json, first, without
from es_rank.engine import scan
from es_rank.errors import LogError
from es_rank.log import log
from es_rank.offline.bodies import body_for
from es_rank.offline.ranking import Match
from es_rank.progress import bar
from es_rank.scoring.body import FILTER_FLOOR, closed_window
from es_rank.stored.model import RANKED_SLOTS
from es_rank.tables.database import Table
from es_rank.traffic.clickless import without_clickless
from es_rank.traffic.scopes import rows_in_scope

MAX_QUERIES = 500
MAX_SEARCHES = 2000
CANDIDATES = 200

Matches = dict[str, list[Match]]  # by query, most relevant first


class Search(NamedTuple):
    query: str
    scope: str | None


def ranked_pages(daily: Table, scope: str | None) -> Table:
    """The counts that a setting could have changed: not those of pages sorted by a field, or of pins."""
    rows = rows_in_scope(without_clickless(daily), scope)
    return daily.database.view("ranked", f"FROM {rows} WHERE slot < {RANKED_SLOTS}")


def commonest_queries(daily: Table) -> list[str]:
    rows = daily.database.rows(
        f"""SELECT query FROM {daily} WHERE query IS NOT NULL
            GROUP BY query ORDER BY round(sum(impressions), 3) DESC, query LIMIT {MAX_QUERIES}"""
    )
    return [query for (query,) in rows]


def logged_searches(daily: Table, queries: list[str]) -> list[Search]:
    """Each of the queries in each scope that logged it, the busiest first."""
    rows = daily.database.rows(
        f"""SELECT query, scope FROM {daily} WHERE query IN (SELECT unnest(?::VARCHAR[]))
            GROUP BY query, scope ORDER BY round(sum(impressions), 3) DESC, query, scope""",
        queries,
    )
    return [Search(*row) for row in rows]


def matches_for(target: Target, template: Any, queries: list[str]) -> Matches:
    """For the first MAX_QUERIES, less those that match nothing."""
    queries = queries[:MAX_QUERIES]
    with bar("Searching", len(queries), "queries", queries) as progress:
        matches = {query: found for query in progress if (found := _search(target, body_for(template, query)))}
    if not matches:
        raise LogError(f"No logged query matches anything in '{target.name}'. Log the query, and check the body.")
    log.info("Replaying %s queries", len(matches))
    return matches


def _search(target: Target, body: Json) -> list[Match]:
    """Of several documents with one logged id, the best stands for them all."""
    request = without(body, "from", "aggs", "aggregations", "highlight", "sort") | {
        "size": min(closed_window(body) or CANDIDATES, CANDIDATES, target.max_window),
        "_source": False,
        "docvalue_fields": [field for field in (target.id_field, target.category_field) if field],
    }
    best: dict[str, Match] = {}
    for hit in scan.search(target.engine, target.name, request)["hits"]["hits"]:
        fields = hit.get("fields", {})
        doc_id, category = str(first(fields, target.id_field, hit["_id"])), first(fields, target.category_field, None)
        match = Match(doc_id, hit["_score"] or FILTER_FLOOR, None if category is None else str(category))
        best.setdefault(doc_id, match)
    return list(best.values())
