"""Each query's evidence, as it is stored, and the prior that goes with it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.signals.lenders import find_lenders
from es_rank.signals.prior import Prior
from es_rank.signals.privacy import common_queries
from es_rank.signals.weigh import Weighed
from es_rank.tables.database import Table, statement

# A result with no evidence is taken to be nearly as good as those that are shown, which is more than it deserves on
# average. So it gets a try wherever those disappoint.
OPTIMISM = 0.85
PRIOR_CLICKS = 1.0
COUNT_PRIOR = Prior(mean=1.0, strength=0.1)
# No query speaks for the prior with more than about this many clicks.
QUERY_CLICKS = 10
MAX_PAIRS = 200
MIN_PAIR_CLICKS = 0.01
# A result that was shown within so many days leaves exploration to others.
REST_DAYS = 3
# A query may be personalised in full from this entropy in bits, and not at all if its best answer leads the
# next this many times over, or if it has fewer clicks than this.
AMBIGUITY = {"full_entropy": 2.5, "clear_lead": 4, "min_clicks": 5}


class QuerySignals(NamedTuple):
    prior: Prior
    evidence: Table
    lenders: Table


def query_evidence(weighed: Weighed, catalogue: Catalogue, config: Config) -> QuerySignals:
    """The prior is global, never the document's: clicks on other queries must stay under `w`."""
    pairs, basis = weighed.pairs, weighed.feed.basis
    database = pairs.sums.database
    known = database.derive(
        "signals/known_pairs", pairs=pairs.sums, products=catalogue.products, prior_people=pairs.prior_people
    )
    common = common_queries(known, config)
    prior = _prior(known) if basis == "rate" else COUNT_PRIOR
    kept = database.derive(
        "signals/kept_pairs",
        known_pairs=known,
        common_queries=common,
        basis=basis,
        prior=f"{prior.mean:.4g}",
        resting_after=weighed.day - REST_DAYS,
        min_weight=MIN_PAIR_CLICKS,
        max_pairs=MAX_PAIRS,
    )
    found = QuerySignals(prior, _by_query(kept, prior), find_lenders(known, weighed, config))
    database.drop(common, known, kept)
    return found


def _prior(known_pairs: Table) -> Prior:
    sums = known_pairs.database.arrays(
        f"""SELECT sum(engagement) AS clicks, sum(examinations) AS examinations
            FROM {known_pairs} WHERE scope IS NULL GROUP BY query HAVING sum(examinations) > 0"""
    )
    clicks, examinations = sums["clicks"], sums["examinations"]
    if not clicks.any():
        return Prior(1.0, PRIOR_CLICKS)
    weights = 1 / (examinations + QUERY_CLICKS * examinations.sum() / clicks.sum())
    mean = OPTIMISM * float(weights @ clicks / (weights @ examinations))
    return Prior(mean, PRIOR_CLICKS / mean)


def _by_query(kept_pairs: Table, prior: Prior) -> Table:
    """Grouped into lists here, because DuckDB cannot spill a list that it is building."""
    database = kept_pairs.database
    spread = statement("signals/query_spread", kept_pairs=kept_pairs, strength=f"{prior.strength:.4g}", **AMBIGUITY)
    queries = database.arrow(spread)
    pairs = database.arrow(
        f"SELECT doc_id AS ids, clicks, examinations, people, resting FROM {kept_pairs} ORDER BY query, scope, place"
    )
    starts = np.append(0, np.cumsum(queries["pairs"].to_numpy()))
    lists = {name: pa.LargeListArray.from_arrays(starts, pairs[name].combine_chunks()) for name in pairs.column_names}
    about = {name: queries[name] for name in ("query", "scope", "entropy", "ambiguity")}
    return database.put("query_signals", about | lists)
