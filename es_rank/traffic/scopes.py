"""Look at one scope. Rows with no scope are a group of their own."""

from dataclasses import replace

from es_rank.errors import ConfigError
from es_rank.rendering import sql_text
from es_rank.signals.weigh import Weighed
from es_rank.stored.queries import normalise_scope
from es_rank.tables.database import Table

LISTED_SCOPES = 50


def logged_scope(daily: Table, name: str | None) -> str | None:
    """The scope as the counts spell it. None asks for them all."""
    if name is None:
        return None
    rows = daily.database.rows(
        f"SELECT scope FROM {daily} WHERE scope IS NOT NULL GROUP BY scope ORDER BY sum(impressions) DESC, scope"
    )
    scopes = [scope for (scope,) in rows]
    if (scope := normalise_scope(name)) in scopes:
        return scope
    if not scopes:
        raise ConfigError(f"The logs have no scope '{name}'. They have none: log it, or name its column in [columns].")
    more = f" and {len(scopes) - LISTED_SCOPES:,} more" if len(scopes) > LISTED_SCOPES else ""
    raise ConfigError(f"The logs have no scope '{name}'. They have: {', '.join(scopes[:LISTED_SCOPES])}{more}.")


def rows_in_scope(rows: Table, scope: str | None) -> Table:
    return rows if scope is None else rows.database.view("in_scope", f"FROM {rows} WHERE scope = {sql_text(scope)}")


def with_cells_in_scope(weighed: Weighed, scope: str | None) -> Weighed:
    """Its examination curve is still that of all the logs."""
    return replace(
        weighed, cells=rows_in_scope(weighed.cells, scope), dead_ends=rows_in_scope(weighed.dead_ends, scope)
    )
