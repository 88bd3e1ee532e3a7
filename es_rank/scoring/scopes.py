"""A scope leans on all the others until it has evidence of its own."""

from es_rank.stored.model import Fit
from es_rank.stored.queries import QueryEvidence

# All other scopes are worth at most this many clicks: on a result or, with no impressions, on a query.
BORROWED_CLICKS = 10.0


def in_scope(everywhere: QueryEvidence, own: QueryEvidence, fit: Fit) -> QueryEvidence:
    """`everywhere` includes `own`. So do its people, by whom a few ids in a small scope are still a few."""
    if not own.ids:
        return everywhere
    all_rows, own_rows = everywhere.by_id(), own.by_id()
    other_clicks = max(sum(everywhere.clicks) - sum(own.clicks), 0)
    rows = {}
    for key, overall in (own_rows | all_rows).items():
        here = own_rows.get(key, overall._replace(clicks=0.0, examinations=0.0, resting=False))
        clicks, examinations = max(overall.clicks - here.clicks, 0), max(overall.examinations - here.examinations, 0)
        worth = max(clicks, examinations * fit.pair_prior) if fit.basis == "rate" else other_clicks
        share = BORROWED_CLICKS / (BORROWED_CLICKS + worth)
        rows[key] = here._replace(
            clicks=here.clicks + share * clicks,
            examinations=here.examinations + share * examinations,
            people=overall.people,
        )
    return everywhere.with_pairs(rows)
