"""The part of the logs that may be written out."""

from dataclasses import dataclass

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.signals.privacy import common_queries
from es_rank.signals.weigh import Weighed
from es_rank.tables.database import Table


@dataclass(frozen=True)
class Shareable:
    cells: Table  # of `Weighed.cells`, those that have impressions and a query, and whether it `is_common`
    queries: int  # that are common
    pairs: int  # of those, in each scope
    withheld: int  # the other queries, in each scope
    has_scopes: bool


def shareable_part(weighed: Weighed, config: Config) -> Shareable:
    database = weighed.cells.database
    cells = database.view(
        "shareable",
        f"""SELECT shown.*, common.query IS NOT NULL AS is_common
            FROM {weighed.cells} shown LEFT JOIN {common_queries(weighed.pairs.sums, config)} common
              ON shown.query = common.query AND shown.scope IS NOT DISTINCT FROM common.scope
            WHERE shown.query IS NOT NULL AND impressions > 0""",
    )
    ((queries, pairs, withheld, has_scopes),) = database.rows(
        f"""SELECT count(DISTINCT query) FILTER (is_common), count(*) FILTER (is_common),
              count(DISTINCT (query, scope)) FILTER (NOT is_common), count(scope) > 0
            FROM (SELECT DISTINCT query, scope, doc_id, is_common FROM {cells})"""
    )
    if not (queries or withheld):
        raise LogError("Judgments need impressions with their queries, and these logs have none. Log page.impressions.")
    if not queries:
        raise LogError(
            f"Every query is withheld, because fewer than {config.min_people} people used it. "
            "Give more logs, or lower min_people."
        )
    return Shareable(cells, queries, pairs, withheld, has_scopes)
