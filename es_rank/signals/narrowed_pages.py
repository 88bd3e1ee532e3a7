"""A filter, or a page made for one person, moves a result far up, among other rivals and before other people.

Its clicks there say little about the usual page or about position bias, and would flatter it. So where a result has a
usual position on a day, its places far above that are left out. Of the day's positions, the usual one is that where
clearly the most visits with a click have ever seen it, if more than a few still do. So no crawler has a say.
"""

from es_rank.signals.surges import FEW_PEOPLE
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Table

# Places that were given at random are on the usual page.
_IS_BY_SCORE = f"slot = {SLOTS.index('organic')} AND NOT swapped"
# By a third of the way to the top, which is more than promoted hits push a result around.
_MOVED_UP = "3 * position <= 2 * usual"
LEAD_DEVIATIONS = 3
LEAST_SHARE = 0.25  # of the visits to that day's busiest position, below which the result has really moved


def without_narrowed_pages(rows: Table) -> Table:
    database = rows.database
    usual = database.derive(
        "signals/usual_positions",
        rows=rows,
        is_by_score=_IS_BY_SCORE,
        moved_up=_MOVED_UP,
        few_people=FEW_PEOPLE,
        deviations=LEAD_DEVIATIONS,
        least_share=LEAST_SHARE,
    )
    if not usual.count():
        return rows
    return database.view(
        "usual_pages",
        f"""SELECT {rows}.* FROM {rows} LEFT JOIN {usual} ON pair_day = hash(query, scope, doc_id, day)
            WHERE ({_IS_BY_SCORE} AND {_MOVED_UP}) IS NOT TRUE""",
    )
