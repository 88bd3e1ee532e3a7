"""The commonest queries that find nothing or get no clicks, and what an update would learn for them."""

from dataclasses import dataclass

from es_rank.offline.ranking import lenders_in
from es_rank.scoring.borrowing import Lenders, is_borrowing, with_borrowed
from es_rank.scoring.learned import learned_matches
from es_rank.signals.shrink import Signals
from es_rank.signals.weigh import Weighed
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence

LISTED = 20
LISTED_LENDERS = 3
# A query is clickless when its visits click at under this share of the usual rate.
CLICKLESS_SHARE = 0.25


@dataclass(frozen=True)
class FailingQuery:
    query: str
    visits: int
    failed: int  # of those, that found nothing or chose nothing
    leans_on: list[str]  # the queries that lend it the most
    matches: list[str]  # the ids that a marked clause may match


@dataclass(frozen=True)
class FailingQueries:
    empty: list[FailingQuery]
    clickless: list[FailingQuery]


def failing_queries(weighed: Weighed, signals: Signals, min_people: int) -> FailingQueries:
    rows = weighed.cells.database.run(
        "reporting/failing_queries",
        cells=weighed.cells,
        dead_ends=weighed.dead_ends,
        min_people=min_people,
        clickless_share=CLICKLESS_SHARE,
        listed=LISTED,
    ).fetchall()
    lenders, found = lenders_in(signals.lenders) if rows else Lenders(), FailingQueries([], [])
    for is_empty, query, visits, failed in rows:
        own, offers = _own_evidence(signals, query), lenders.offers(query)
        sources = dict.fromkeys(offer.loan.source for offer in offers if not offer.names_another_thing)
        matches = learned_matches(query, with_borrowed(own, offers, signals.fit), offers, signals.fit)
        leans_on = list(sources)[:LISTED_LENDERS] if is_borrowing(own) else []
        (found.empty if is_empty else found.clickless).append(
            FailingQuery(query, visits, failed, leans_on, [match.key for match in matches])
        )
    return found


def _own_evidence(signals: Signals, query: str) -> QueryEvidence:
    rows = signals.queries.database.rows(
        f"SELECT {', '.join(QueryEvidence._fields)} FROM {signals.queries} WHERE query = ? AND scope IS NULL", query
    )
    return QueryEvidence(*rows[0]) if rows else NO_EVIDENCE
