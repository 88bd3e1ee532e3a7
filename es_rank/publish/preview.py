"""How an update would change the first pages of the busiest queries."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pyarrow as pa

from es_rank.config import Config
from es_rank.dsl import Json, without
from es_rank.offline.ranking import lenders_in
from es_rank.page.hit import Hit
from es_rank.page.request import Request
from es_rank.page.result import sort_group
from es_rank.publish.plan import UpdatePlan
from es_rank.scoring.body import with_query
from es_rank.scoring.boost import Boost
from es_rank.serving import inspection
from es_rank.serving.rankers import Ranker
from es_rank.stored.queries import QueryEvidence
from es_rank.stored.values import NEUTRAL

QUERIES = 10
# The index still has the old lifts, so this many hits are put in order by the new.
DEPTH = 300


@dataclass(frozen=True)
class PageChange:
    """Logged ids, with no exploration, floor, swaps or personalisation."""

    query: str
    before: list[str]
    after: list[str]


def page_changes(
    client: Any, index: str, body: Json, plan: UpdatePlan, config: Config, now: Config
) -> list[PageChange]:
    """`now` are the settings in force."""
    database, config = plan.parts.queries.database, inspection.unpromoted(config)
    busiest = database.rows(
        f"""SELECT query, {", ".join(QueryEvidence._fields)} FROM {plan.parts.queries} WHERE scope IS NULL
            ORDER BY list_sum(people) DESC, query LIMIT {QUERIES}"""
    )
    lenders, ranker = lenders_in(plan.parts.lenders), Ranker(client, index, inspection.unpromoted(now))
    changes = []
    for query, *evidence in busiest:
        own = without(with_query(body, query), "from", "search_after")
        boost = Boost.for_query(config, plan.model, query, QueryEvidence(*evidence), lenders)
        boost = inspection.by_family(client, index, own, boost)
        after = _with_new_lifts(inspection.best_hits(client, index, own, query, boost, DEPTH), own, plan, boost)
        before = [each["doc_id"] for each in ranker.search(own, query=query).impressions]
        changes.append(PageChange(query, before, [hit.key for hit in after[: Request.of(own, {}).size]]))
    return changes


def _with_new_lifts(hits: list[Hit], body: Json, plan: UpdatePlan, boost: Boost) -> list[Hit]:
    values = plan.parts.values
    ids = values.database.put("ids", {"doc_id": pa.array([hit.key for hit in hits], pa.string())})
    lifts = dict(values.database.rows(f"SELECT doc_id, lift FROM {values} SEMI JOIN {ids} USING (doc_id)"))

    def new_score(hit: Hit) -> float:
        if hit.pinned:
            return hit.score
        return hit.score / hit.parts["popularity"] * boost.parts([], lifts.get(hit.key, NEUTRAL))["popularity"]

    groups = groupby(hits, lambda hit: sort_group(hit, body))
    return [hit for _, group in groups for hit in sorted(group, key=new_score, reverse=True)]
