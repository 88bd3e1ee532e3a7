"""A later page is logged only when somebody loads it, and they then look at it.

The default curve is a share of all visits, so it has already allowed for the few who get that far. Charging a later
page's impressions at that rate would allow for them twice, and make its results look many times better than they are.
"""

from es_rank.tables.database import Table

FIRST_PAGE = 10  # positions that every visit is taken to load


def with_later_pages(cells: Table) -> Table:
    """The cells, with `examined` raised by their `page_factor`."""
    database = cells.database
    if not database.rows(f"SELECT 1 FROM {cells} WHERE position > {FIRST_PAGE} AND impressions > 0 LIMIT 1"):
        return database.view("first_pages", f"SELECT *, 1 AS page_factor FROM {cells}")
    factors = database.derive("signals/page_factors", cells=cells, first_page=FIRST_PAGE)
    return database.view(
        "all_pages",
        f"""SELECT cells.* REPLACE (examined * coalesce(factor, 1) AS examined), coalesce(factor, 1) AS page_factor
            FROM {cells} cells LEFT JOIN {factors} ON place = hash(query, scope, position)""",
    )
