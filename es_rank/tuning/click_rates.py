"""Each candidate's click rate on held-out days: doubly robust (Oosterhuis, 2023), around an earlier estimate.

Take a candidate with C clicks in E examinations, and a guess g at its rate from the days before. With the support
S = max(E, FULL_SUPPORT), its rate is

    g + (C − E·g) / S  =  C / S + (1 − E/S)·g

which is C / E given enough examinations, and g given none. The variance has a term for each part. Clicks are Poisson,
so the first is C / S², with E·g in place of C where that is more. The guess is taken to be as uncertain as the pairs'
Gamma prior, whose variance is its mean squared over its shape, so the second is (1 − E/S)²·g² / shape.
"""

from typing import NamedTuple

import numpy as np

from es_rank.stored.values import NEUTRAL
from es_rank.tables.database import Table
from es_rank.tuning.replay import Replay

# With fewer examinations than this, a result's value leans on what earlier logs predicted.
FULL_SUPPORT = 2.0
_TINY = 1e-9


class ClickRates(NamedTuple):
    """Searches × candidates."""

    rates: np.ndarray
    variance: np.ndarray
    examinations: np.ndarray


class _Observed(NamedTuple):
    clicks: np.ndarray
    examinations: np.ndarray


def click_rates(cells: Table, replay: Replay, after: int, up_to: int) -> ClickRates:
    """Between two days, which the replay has not learned from."""
    observed = _observed(cells, replay, after, up_to)
    clicks, examinations = observed
    guess, support = _guess(observed, replay.earlier_lifts()), np.maximum(examinations, FULL_SUPPORT)
    prior = replay.currently_learned.model.fit.pair_posterior(clicks=0.0, examinations=0.0)
    from_clicks = np.maximum(clicks, examinations * guess) / support**2
    from_guess = (1 - examinations / support) ** 2 * guess**2 / prior.shape
    return ClickRates(guess + (clicks - examinations * guess) / support, from_clicks + from_guess, examinations)


def _observed(cells: Table, replay: Replay, after: int, up_to: int) -> _Observed:
    database = cells.database
    queries = database.put("replayed_queries", {"query": [search.query for search in replay.searches]})
    rows = database.rows(
        f"""SELECT query, scope, doc_id, sum(least(clicks, impressions)), sum(impressions * examined)
            FROM {cells} SEMI JOIN {queries} USING (query) WHERE day > ? AND day <= ? GROUP BY ALL""",
        after,
        up_to,
    )
    clicks = {(query, scope, doc_id): total for query, scope, doc_id, total, _ in rows}
    examinations = {(query, scope, doc_id): total for query, scope, doc_id, _, total in rows}
    return _Observed(
        replay.tabulate(lambda search, match: clicks.get((*search, match.id), 0)),
        replay.tabulate(lambda search, match: examinations.get((*search, match.id), 0)),
    )


def _guess(observed: _Observed, lifts: np.ndarray) -> np.ndarray:
    """The earlier lifts as rates, scaled so that they predict as many clicks as the held-out days had."""
    clicks, examinations = observed
    is_known = lifts > 0
    neutral_rate = clicks.sum() / max((examinations * np.where(is_known, lifts, NEUTRAL)).sum(), _TINY)
    # Results that were new to the logs tell what one never shown is worth, shrunk by one neutral examination.
    unknown_rate = (clicks[~is_known].sum() + neutral_rate) / (examinations[~is_known].sum() + 1)
    return np.asarray(np.where(is_known, lifts * neutral_rate, unknown_rate))
