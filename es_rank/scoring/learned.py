"""Choose the few documents that may match a query because people chose them, whatever their words."""

import heapq
from typing import NamedTuple

from es_rank.scoring.borrowing import Offer
from es_rank.stored.model import Fit
from es_rank.stored.queries import QueryEvidence

MAX_LEARNED = 5
MIN_SHARE_OF_BEST = 0.05  # of the clicks of the query's most chosen result
MIN_LIFT = 0.5  # below which people have been shown it, and have passed it over
# Decayed, so more than one person. A result that only this query's own clicks speak for needs them.
MIN_PEOPLE = 1.5
RELEVANCE_POWER = 2  # of a lender's likeness


class LearnedMatch(NamedTuple):
    key: str  # its logged id
    source: str  # the query that people chose it for
    share: float  # that it gets of its relevance to that query


def learned_matches(query: str, evidence: QueryEvidence, offers: list[Offer], fit: Fit) -> list[LearnedMatch]:
    """`evidence` includes what was borrowed."""
    rows, least = evidence.by_id(), MIN_SHARE_OF_BEST * max(evidence.clicks, default=0)
    found = []
    for key in heapq.nlargest(2 * MAX_LEARNED, rows, key=lambda key: rows[key].clicks):
        clicks, examinations, people, _ = rows[key]
        if clicks < least or fit.pair_posterior(clicks, examinations).mean < MIN_LIFT:
            continue
        offer = next((offer for offer in offers if key in offer.loan.ids), None)
        if people >= MIN_PEOPLE:
            found.append(LearnedMatch(key, offer.loan.source if offer else query, 1.0))
        elif offer and not offer.names_another_thing:
            found.append(LearnedMatch(key, offer.loan.source, round(offer.likeness**RELEVANCE_POWER, 2)))
    return found[:MAX_LEARNED]
