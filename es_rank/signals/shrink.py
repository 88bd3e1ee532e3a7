"""Shrink the table `pairs` to priors, for the documents in the table `catalogue`.

Leaves the tables `targets` (each document's lift), `category_lifts` and `query_evidence`.
"""

import numpy as np
import pyarrow as pa

from es_rank.config import Config
from es_rank.signals import prior
from es_rank.signals.prior import Prior, Sums
from es_rank.signals.weigh import Weighing
from es_rank.stored.model import Fit
from es_rank.tables.database import Database, statement

# The least that each prior is worth, in clicks. Two lucky clicks lift a document by at most 2/3.
DOCUMENT_PRIOR_CLICKS = 3.0
PAIR_PRIOR_CLICKS = 1.0
MAX_PAIRS = 200
MIN_PAIR_CLICKS = 0.01
# A query may be personalised in full from this entropy in bits, and not at all if its best answer leads the
# next this many times over, or if it has fewer clicks than this.
AMBIGUITY = {"full_entropy": 2.5, "clear_lead": 4, "min_clicks": 5}
HEAD_QUANTILE = 0.8
# A document keeps a flag until it is well below the flag's line, so that flags do not flicker.
KEPT_ABOVE = 0.7


def shrink(database: Database, weighing: Weighing, config: Config, catalogue_size: int) -> Fit:
    database.execute(
        """CREATE OR REPLACE TABLE categories AS SELECT category, row_number() OVER (ORDER BY category) - 1 AS number
           FROM (SELECT DISTINCT category FROM catalogue WHERE category IS NOT NULL)"""
    )
    database.derive("known_documents", min_people=config.min_people)
    documents = database.arrow("FROM known_documents")
    categories = database.arrow("SELECT category FROM categories ORDER BY number")
    sums = _sums(documents)
    engaged = sums.clicks > 0
    category_lifts = np.ones(len(categories))
    if weighing.basis == "rate":
        groups = documents["category"].to_numpy()
        fitted = prior.fit(sums, DOCUMENT_PRIOR_CLICKS)
        if len(categories):
            category_lifts = prior.group_lifts(sums, groups, len(categories), fitted, DOCUMENT_PRIOR_CLICKS)
            within = prior.fit(sums.scaled(np.r_[category_lifts, 1][groups]), DOCUMENT_PRIOR_CLICKS)
            fitted = Prior(fitted.mean, within.strength)
        lifts = fitted.lifts(sums, np.r_[category_lifts, 1][groups])
    else:
        # With no impressions, silence is no evidence against a document, so counts only add to the prior.
        typical = np.median(sums.clicks[engaged]) if engaged.any() else 0.0
        fitted = Prior(max(float(typical), DOCUMENT_PRIOR_CLICKS), 1.0)
        lifts = 1 + sums.clicks / fitted.mean

    evidence = np.round(sums.examinations * fitted.mean if weighing.basis == "rate" else sums.clicks, 6)
    clicks = documents["clicks"].to_numpy()
    clicks = np.round(clicks if clicks.any() else sums.clicks, 6)
    line = head_line(np.repeat(clicks, documents["copies"].to_numpy()), catalogue_size)
    database.put(
        "targets",
        {
            "doc_id": documents["doc_id"],
            "first_day": documents["first_day"],
            "lift": _rounded(lifts),
            "head": clicks >= line,
            "near_head": clicks >= line * KEPT_ABOVE,
            "settled": evidence >= DOCUMENT_PRIOR_CLICKS,
            "near_settled": evidence >= DOCUMENT_PRIOR_CLICKS * KEPT_ABOVE,
        },
    )
    database.put("category_lifts", {"category": categories["category"], "lift": _rounded(category_lifts)})

    pairs = _shrink_pairs(database, weighing, config)
    rate = fitted.mean * weighing.dispersion
    median, p99 = np.quantile(lifts[engaged], [0.5, 0.99]) if engaged.any() else (1.0, 1.0)
    figures = _rounded(np.array([rate, fitted.strength, rate * median, rate * max(p99, 1), pairs.mean, pairs.strength]))
    return Fit(weighing.basis, *figures.tolist(), examination=weighing.examination.curve)  # type: ignore[misc]


def head_line(clicks: np.ndarray, catalogue_size: int) -> float:
    """The 80th percentile of decayed clicks over the whole catalogue. A document with none is never above it."""
    unlogged = max(catalogue_size - len(clicks), 0)
    rank = HEAD_QUANTILE * (len(clicks) + unlogged - 1) - unlogged
    line = np.interp(rank, np.arange(-1, len(clicks)), np.r_[0, np.sort(clicks)])
    return max(float(line), 1e-6)


def _shrink_pairs(database: Database, weighing: Weighing, config: Config) -> Prior:
    # The pair prior is global, never the document's: clicks on other queries must stay under `w`.
    database.derive("known_pairs", min_people=config.min_people)
    if weighing.basis == "rate":
        sums = _sums(database.arrow("SELECT engagement, examinations, noise, overlap FROM known_pairs"))
        fitted = prior.fit(sums, PAIR_PRIOR_CLICKS)
    else:
        fitted = Prior(1.0, DOCUMENT_PRIOR_CLICKS)
    database.derive(
        "kept_pairs",
        basis=weighing.basis,
        prior=f"{fitted.mean:.4g}",
        top_count=4 * DOCUMENT_PRIOR_CLICKS,
        min_weight=MIN_PAIR_CLICKS,
        max_pairs=MAX_PAIRS,
    )
    # Grouped into lists here, because DuckDB cannot spill a list that it is building.
    queries = database.arrow(statement("query_spread", strength=f"{fitted.strength:.4g}", **AMBIGUITY))
    pairs = database.arrow("SELECT doc_id AS ids, clicks, examinations FROM kept_pairs ORDER BY query, place")
    starts = np.r_[0, np.cumsum(queries["pairs"].to_numpy())]
    lists = {name: pa.LargeListArray.from_arrays(starts, pairs[name].combine_chunks()) for name in pairs.column_names}
    spread = {name: queries[name] for name in ("entropy", "ambiguity")}
    database.put("query_evidence", {"query": queries["query"]} | lists | spread)
    database.execute("DROP TABLE known_pairs; DROP TABLE kept_pairs")
    return fitted


def _sums(table: pa.Table) -> Sums:
    return Sums(*(table[name].to_numpy() for name in ("engagement", "examinations", "noise", "overlap")))


def _rounded(values: np.ndarray) -> np.ndarray:
    """To four significant digits, so that the order of a sum changes nothing that is stored."""
    scale = 10.0 ** (3 - np.floor(np.log10(values)))
    return np.asarray(np.round(values * scale) / scale)
