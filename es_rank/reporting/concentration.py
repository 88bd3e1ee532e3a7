"""How evenly impressions fall on the catalogue, and how evenly they would if they followed relevance.

A document's merit is the impressions that it would get if every page held its query's best results in that scope.
Which those are is uncertain, so merit is averaged over draws from each pair's posterior. The log of a Gamma variable is
close to normal, around the log of its mean, with a standard deviation of 1 / √shape. SQL has no normal quantile, so a
logistic one stands in: for a uniform u, ln(u / (1 − u)) has a standard deviation of π / √3.
"""

from typing import NamedTuple

import numpy as np

from es_rank.catalogue.catalogue import Catalogue
from es_rank.reporting.exposure import WHOLE_LOG, Exposure
from es_rank.reporting.statistics import gini
from es_rank.signals import prior
from es_rank.signals.shrink import Signals
from es_rank.tables.database import Table

TOTAL_DRAWS = 5_000_000  # large logs need few for each pair
MIN_DRAWS, MAX_DRAWS = 2, 32
MIN_PRIOR_CLICKS = 1.0
UNIFORM_STEPS = 10_000
LOGISTIC_DEVIATION = 1.8  # about π / √3


class Concentration(NamedTuple):
    coverage: float
    gini: float
    relevance_gini: float
    tail_impressions: float
    top_percent_impressions: float


def concentration_by_period(exposure: Exposure, catalogue: Catalogue, signals: Signals) -> dict[int, Concentration]:
    database = exposure.rows.database
    with database.dropping_new_tables():
        attention = database.derive(
            "reporting/attention",
            exposure=exposure.rows,
            posteriors=_posteriors(exposure.rows),
            documents=signals.documents,
            products=catalogue.products,
            whole_log=WHOLE_LOG,
            draws=int(np.clip(TOTAL_DRAWS // exposure.rows.count(), MIN_DRAWS, MAX_DRAWS)),
            steps=UNIFORM_STEPS,
            logistic_deviation=LOGISTIC_DEVIATION,
        )
        periods = database.rows(f"SELECT DISTINCT period FROM {attention}")
        return {period: _concentration(attention, period, catalogue.size) for (period,) in periods}


def _posteriors(rows: Table) -> Table:
    """query, scope, doc_id, shape and log_mean. Only numbers leave the database, and `rowid` matches them up again."""
    database = rows.database
    pairs = database.create(
        "scoped_pairs",
        f"""SELECT query, scope, doc_id, sum(clicks)::DOUBLE AS clicks, sum(examinations) AS examinations
            FROM {rows} GROUP BY ALL""",
    )
    sums = database.arrays(f"SELECT rowid AS pair, clicks, examinations FROM {pairs}")
    clicks, examinations = sums["clicks"], sums["examinations"]
    # Not the ranking's prior, which is chosen to try results and not to tell how much they differ.
    fitted = prior.fit(prior.Sums(clicks, examinations, examinations, np.zeros(len(clicks))), MIN_PRIOR_CLICKS)
    shape = clicks + fitted.mean * fitted.strength
    log_mean = np.log(shape / (examinations + fitted.strength))
    numbers = database.put("posterior_numbers", {"pair": sums["pair"], "shape": shape, "log_mean": log_mean})
    return database.view(
        "posteriors",
        f"SELECT query, scope, doc_id, shape, log_mean FROM {pairs} JOIN {numbers} ON {pairs}.rowid = pair",
    )


def _concentration(attention: Table, period: int, catalogue_size: int) -> Concentration:
    shown = attention.database.arrays(
        f"SELECT impressions, merit, head, copies FROM {attention} WHERE period = ?", period
    )

    def by_document(values: np.ndarray) -> np.ndarray:
        """Variants that share a logged id share its impressions."""
        return np.repeat(values / shown["copies"], shown["copies"])

    impressions = by_document(shown["impressions"])
    top_percent = max(catalogue_size // 100, 1)
    return Concentration(
        coverage=min(len(impressions) / catalogue_size, 1.0),
        gini=gini(impressions, catalogue_size),
        relevance_gini=gini(by_document(shown["merit"]), catalogue_size),
        tail_impressions=float(shown["impressions"][~shown["head"]].sum()),
        top_percent_impressions=float(np.sort(impressions)[-top_percent:].sum()),
    )
