"""People type private things into search boxes."""

from es_rank.config import Config
from es_rank.tables.database import Table


def common_queries(pairs: Table, config: Config) -> Table:
    """Each query and scope in which enough people saw one result. No other is stored, or named in what is passed on."""
    return pairs.database.create(
        "common_queries",
        f"""SELECT query, scope FROM {pairs} WHERE query IS NOT NULL
            GROUP BY query, scope HAVING max(bit_count(viewer_bits)) >= {config.min_people}""",
    )


def people_to_store_text(config: Config) -> int:
    """Evidence is stored under a query's hash. Its text is never stored for one person, whatever `min_people` is."""
    return max(config.min_people, 2)
