"""A scope leans on all the others until it has evidence of its own."""

from es_rank.stored.model import Fit
from es_rank.stored.queries import QueryEvidence

# All other scopes are worth at most this many clicks: on a result or, with no impressions, on a query.
BORROWED_CLICKS = 10.0
# Once so many people have chosen the query's results elsewhere, it takes more than a few to make one look better here.
MANY_PEOPLE, FEW_PEOPLE = 500, 10


def in_scope(everywhere: QueryEvidence, own: QueryEvidence, fit: Fit) -> QueryEvidence:
    """`everywhere` includes `own`. So do its people, by whom a few ids in a small scope are still a few."""
    if not own.ids:
        return everywhere
    all_rows, own_rows, is_rate = everywhere.by_id(), own.by_id(), fit.basis == "rate"
    own_clicks = sum(own.clicks)
    other_clicks = max(sum(everywhere.clicks) - own_clicks, 0)
    doubted_people = FEW_PEOPLE * min(max(sum(everywhere.people) - sum(own.people), 0) / MANY_PEOPLE, 1)
    rows = {}
    for key, overall in (own_rows | all_rows).items():
        here = own_rows.get(key, overall._replace(clicks=0.0, examinations=0.0, people=0.0, resting=False))
        clicks, examinations = max(overall.clicks - here.clicks, 0), max(overall.examinations - here.examinations, 0)
        if is_rate:
            worth = max(clicks, examinations * fit.pair_prior)
            expected = fit.pair_posterior(clicks, examinations).mean * fit.pair_prior * here.examinations
        else:
            worth, expected = other_clicks, own_clicks * clicks / max(other_clicks, 1)
        doubted = min(max(here.clicks - expected, 0), doubted_people * here.clicks / max(here.people, 1))
        share = BORROWED_CLICKS / (BORROWED_CLICKS + worth)
        rows[key] = here._replace(
            clicks=here.clicks - doubted + share * clicks,
            examinations=here.examinations + share * examinations,
            people=overall.people,
        )
    return everywhere.with_pairs(rows)
