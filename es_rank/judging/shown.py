"""The pairs of a query and a document that the logs showed, as arrays for the estimators."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from es_rank.errors import LogError
from es_rank.judging.estimators import Cells
from es_rank.signals.examination import UNKNOWN_POSITION
from es_rank.signals.weigh import Weighed
from es_rank.tables.database import Table
from es_rank.traffic.guarded import guarded

HELD_OUT = 0.25  # of the days: the latest, on which IPSsim chooses its α


@dataclass(frozen=True)
class Shown:
    """Pairs are numbered in order of query, scope and id. Each property has a value for each pair.

    To the estimators, a query in another scope is another query.
    """

    pairs: pa.Table  # query, scope, doc_id, is_common, query_number, logged_impressions, logged_clicks
    cells: Cells
    is_held_out: np.ndarray  # of each cell
    examined: np.ndarray  # by position, from UNKNOWN_POSITION

    @cached_property
    def queries(self) -> np.ndarray:
        return np.asarray(self.pairs["query_number"].to_numpy())

    @cached_property
    def documents(self) -> np.ndarray:
        return np.asarray(self.pairs["doc_id"].combine_chunks().dictionary_encode().indices.to_numpy())

    @cached_property
    def impressions(self) -> np.ndarray:
        return self.cells.by_pair(self.cells.impressions)

    @cached_property
    def clicks(self) -> np.ndarray:
        return self.cells.by_pair(self.cells.clicks)

    @cached_property
    def logged_clicks(self) -> np.ndarray:
        return np.asarray(self.pairs["logged_clicks"].to_numpy())

    @cached_property
    def examinations(self) -> np.ndarray:
        return self.cells.exposure(self.examined)

    @cached_property
    def mean_positions(self) -> np.ndarray:
        """NaN for a pair whose position was never logged."""
        placed = self.cells.only(self.cells.position != UNKNOWN_POSITION)
        with np.errstate(invalid="ignore"):
            return np.asarray(placed.by_pair(placed.impressions * placed.position) / placed.by_pair(placed.impressions))


def shown_pairs(cells: Table, weighed: Weighed) -> Shown:
    database, rows = cells.database, guarded(cells, weighed.pairs)
    held_out_after = database.value(
        f"SELECT coalesce(quantile_disc(day, ?), 0) FROM (SELECT DISTINCT day FROM {rows} WHERE impressions > 0)",
        1 - HELD_OUT,
    )
    with database.dropping_new_tables():
        table = database.derive(
            "judging/judged_cells",
            cells=rows,
            held_out_after=held_out_after,
            unknown_position=UNKNOWN_POSITION,
        )
        # In a fixed order, so that the same logs give the same sums to the last digit.
        found = database.arrays(f"SELECT pair, position, is_held_out, impressions, clicks FROM {table} ORDER BY ALL")
        pairs = database.arrow(
            f"""SELECT DISTINCT ON (pair) query, scope, doc_id, is_common, query_number, logged_impressions,
                  logged_clicks
                FROM {table} ORDER BY pair"""
        )
    if not len(pairs):
        raise LogError("No search in these logs has a click, so no result can be judged. Give more logs.")
    counted = Cells(found["pair"], found["position"], found["impressions"], found["clicks"])
    return Shown(pairs, counted, found["is_held_out"], weighed.curve.at(np.arange(counted.position.max() + 1)))
