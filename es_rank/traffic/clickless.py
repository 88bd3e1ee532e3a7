"""A visit with no click may be a crawler's, so it is no evidence against what it was shown.

Only the impressions of visits with a click are counted. Rates over those alone are too high by one over the share of
visits that click, so each stands for that many impressions. The share is one number for all the logs: a crawler that
moves it scales every rate alike, and demotes nothing.
"""

from es_rank.tables.database import Table, statement

# A query's day with this many times more impressions than engaged ones is a flood, and plays no part in the share.
FLOOD = 10
PAGE = 10  # the engaged impressions that any day is credited with, so that a few idle visits are no flood
USUAL_SHARE = 0.5  # for logs that are flooded throughout


def without_clickless(rows: Table) -> Table:
    """Daily counts, with `impressions` as above and `logged_impressions` as they were.

    Where the logs do not tell visits apart, every impression counts.
    """
    measured = rows.database.value(statement("traffic/engaged_share", rows=rows, flood=FLOOD, page=PAGE))
    share = USUAL_SHARE if measured is None else max(measured, 1 / FLOOD)
    return rows.database.view(
        "without_clickless",
        f"""SELECT * REPLACE (coalesce(engaged_impressions / {share!r}, impressions) AS impressions),
              impressions AS logged_impressions
            FROM {rows}""",
    )
