"""Daily counts under the guards of an update, so that what cannot move a ranking cannot move its measure either."""

import numpy as np
import pyarrow as pa

from es_rank.scoring.query_pop import PROVEN_PEOPLE, believed
from es_rank.signals.pairs import Pairs
from es_rank.tables.database import Table
from es_rank.traffic.clickless import without_clickless


def guarded(cells: Table, pairs: Pairs) -> Table:
    """Without clickless visits, repeated votes or bursts that are over.

    A result is charged more impressions if it was on short pages, and keeps fewer of its `logged_clicks` if too few
    people vouch for its rate.
    """
    return cells.database.derive_view(
        "traffic/guarded", cells=without_clickless(cells), pairs=pairs, doubted=_doubted(pairs)
    )


def _doubted(pairs: Pairs) -> Table:
    """Each `pair` whose rate is so many times what is believed of it, as its `excess`."""
    database = pairs.sums.database
    found = database.arrays(
        f"""SELECT hash(query, scope) AS scoped_query, hash(query, scope, doc_id) AS pair, people, examinations
            FROM {pairs.sums} WHERE query IS NOT NULL AND examinations > 0
            QUALIFY max(people) OVER (PARTITION BY scoped_query) >= {PROVEN_PEOPLE} ORDER BY ALL"""
    )
    people, examinations = found["people"], found["examinations"]
    excess = np.ones(len(people))
    _, starts = np.unique(found["scoped_query"], return_index=True)
    for rows in np.split(np.arange(len(people)), starts[1:]) if len(people) else ():
        lifts = people[rows] / examinations[rows] * examinations[rows].sum() / people[rows].sum()
        np.divide(lifts, believed(lifts, people[rows], pairs.engaged_share), out=lifts, where=lifts > 0)
        excess[rows] = lifts.round(4)
    return database.put("doubted", pa.table({"pair": found["pair"], "excess": excess}).filter(excess > 1))
