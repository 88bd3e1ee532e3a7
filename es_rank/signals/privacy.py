"""People type private things into search boxes."""

from es_rank.config import Config
from es_rank.signals.weigh import Weighed
from es_rank.tables.database import Table


def common_queries(weighed: Weighed, config: Config) -> Table:
    """The queries that enough people have used. No other is stored, or named in anything that is passed on."""
    return weighed.pairs.database.create(
        "common_queries",
        f"""SELECT query FROM {weighed.pairs} WHERE query IS NOT NULL
            GROUP BY query HAVING max(bit_count(viewer_bits)) >= {config.min_people}""",
    )
