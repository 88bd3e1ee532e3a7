"""Estimates as graded judgments, of the pairs that have enough evidence."""

import numpy as np
import pyarrow as pa

from es_rank.errors import LogError
from es_rank.judging.shown import Shown

TOP_GRADE = 3
TOP_QUANTILE = 0.95
# A pair is judged once it has this many clicks, or an average result in its place would have. Such a result goes
# without any click one time in twenty.
ENOUGH_CLICKS = 3
TOP_UNCLICKED_GRADE = 1
_TINY = 1e-9


def graded(shown: Shown, relevance: np.ndarray) -> pa.Table:
    """In the order of `shown`, with the columns of the csv form. Thin pairs and rare queries are left out."""
    is_judged = _has_enough_evidence(shown)
    is_written = is_judged & shown.pairs["is_common"].to_numpy()
    if not is_written.any():
        raise LogError(
            f"No result has enough evidence to be judged: {ENOUGH_CLICKS} clicks, or the impressions in which an "
            "average result earns that many. Give more logs."
        )
    relevance = np.clip(relevance, 0, 1)
    # The relevance that earns the top grade. Where nearly all are low, the quantile alone would flatter them.
    top = max(float(np.quantile(relevance[is_judged], TOP_QUANTILE)), float(relevance[is_judged].max()) / 2, _TINY)
    # An estimator may borrow from other queries or from look-alikes, but that must not outweigh a pair's own silence.
    relevance = np.where(shown.clicks > 0, relevance, np.minimum(relevance, top * TOP_UNCLICKED_GRADE / TOP_GRADE))
    # Clicks are Poisson. One more keeps a pair that has none from looking certain.
    standard_error = np.minimum(np.sqrt(shown.logged_clicks + 1) / shown.examinations, 1)
    return pa.table(
        {
            "query": shown.pairs["query"],
            "doc_id": shown.pairs["doc_id"],
            "relevance": relevance.round(5),
            "grade": np.rint(TOP_GRADE * np.minimum(relevance / top, 1)).astype(int),
            "standard_error": standard_error.round(5),
            "impressions": shown.pairs["logged_impressions"],
            "clicks": shown.logged_clicks,
            "examinations": shown.examinations.round(3),
            "mean_position": pa.array(shown.mean_positions.round(2), from_pandas=True),
            "scope": shown.pairs["scope"],
        }
    ).filter(is_written)


def _has_enough_evidence(shown: Shown) -> np.ndarray:
    expected = shown.examinations * shown.clicks.sum() / shown.examinations.sum()
    return np.asarray(np.maximum(shown.logged_clicks, expected.round(6)) >= ENOUGH_CLICKS)
