"""Estimates as graded judgments, of the queries that may be passed on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.judging.shown import Shown
from es_rank.signals.privacy import common_queries
from es_rank.signals.weigh import Weighed
from es_rank.tables.database import Table

TOP_GRADE = 3
TOP_QUANTILE = 0.95
_TINY = 1e-9


@dataclass(frozen=True)
class Judgments:
    rows: pa.Table  # sorted by query, with the columns of the csv form
    common_queries: Table  # the only ones that may be written
    withheld: int  # how many others were judged


def graded(shown: Shown, relevance: np.ndarray) -> pa.Table:
    relevance = np.clip(relevance, 0, 1)
    # The relevance that earns the top grade. Where nearly all are low, the quantile alone would flatter them.
    top = max(float(np.quantile(relevance, TOP_QUANTILE)), float(relevance.max()) / 2, _TINY)
    # Clicks are Poisson. One more keeps a pair that has none from looking certain.
    standard_error = np.minimum(np.sqrt(shown.clicks + 1) / shown.examinations, 1)
    return pa.table(
        {
            "query": shown.pairs["query"],
            "doc_id": shown.pairs["doc_id"],
            "relevance": relevance.round(5),
            "grade": np.rint(TOP_GRADE * np.minimum(relevance / top, 1)).astype(int),
            "standard_error": standard_error.round(5),
            "impressions": shown.impressions.astype(int),
            "clicks": shown.clicks.astype(int),
            "examinations": shown.examinations.round(3),
            "mean_position": shown.mean_positions.round(2),
        }
    )


def without_rare_queries(rows: pa.Table, weighed: Weighed, config: Config) -> Judgments:
    table = common_queries(weighed, config)
    common, queries = set(table.arrow()["query"].to_pylist()), rows["query"].to_pylist()
    if common.isdisjoint(queries):
        raise LogError(
            f"Every query is withheld, because fewer than {config.min_people} people used it. "
            "Give more logs, or lower min_people."
        )
    return Judgments(rows.filter([query in common for query in queries]), table, len(set(queries) - common))
