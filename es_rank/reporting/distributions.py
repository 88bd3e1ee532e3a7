"""How the fitted signals are spread: queries over the entropy bands, and documents over rates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from es_rank.reporting.exposure import Exposure
from es_rank.signals.bands import BANDS, band_of
from es_rank.signals.shrink import Signals
from es_rank.tables.database import statement

RATE_BINS = 40
# Higher rates go in the last bin, so that a few outliers do not squash the rest.
HIGHEST_QUANTILE = 0.995


@dataclass(frozen=True)
class Band:
    name: str
    queries: int
    impression_share: float
    clicks_per_examination: float


class Histogram(NamedTuple):
    edges: list[float]
    documents: list[int]  # in each bin


def query_bands(exposure: Exposure, signals: Signals) -> list[Band]:
    """Those that hold any query."""
    queries = exposure.rows.database.arrays(
        statement("reporting/query_traffic", exposure=exposure.rows, queries=signals.queries)
    )
    names = np.array([band_of(ambiguity) for ambiguity in queries["ambiguity"]])
    return [
        Band(
            name=name,
            queries=int(inside.sum()),
            impression_share=float(queries["impressions"][inside].sum() / queries["impressions"].sum()),
            clicks_per_examination=float(queries["clicks"][inside].sum() / queries["examinations"][inside].sum()),
        )
        for name in BANDS
        if (inside := names == name).any()
    ]


def rate_histogram(signals: Signals) -> Histogram:
    rates = signals.documents.database.arrays(f"SELECT lift FROM {signals.documents}")["lift"] * signals.fit.prior
    counts, edges = np.histogram(np.minimum(rates, np.quantile(rates, HIGHEST_QUANTILE)), bins=RATE_BINS)
    return Histogram(edges.tolist(), counts.tolist())
