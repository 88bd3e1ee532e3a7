"""The tables into which logs of every layout are read.

`file` is a file's place among those read. `search`, `person`, `session` and `version` are hashes of the logged ids.
Rows with one `file` and `application` count their positions from the same base. `propensity` is NULL for 1. `user_id`
is kept only for personalisation.
"""

from dataclasses import dataclass
from enum import IntEnum

from es_rank.tables.database import Database, Table


class Reason(IntEnum):
    """Why a row does not count. Such a row has it in `skipped`, with a detail to quote, until `read` removes it."""

    MALFORMED = 1
    OTHER_ACTION = 2
    IGNORED = 3
    OTHER_LIST = 4


class Origin(IntEnum):
    """Where an impression or click was, if its row names a `list` or could, and names no search or query."""

    SEARCH = 1
    UNKNOWN = 2


_SKIPPED = "skipped STRUCT(reason TINYINT, detail VARCHAR)"
_PRESENTATION = "scope VARCHAR, slot TINYINT, swapped BOOLEAN, propensity DOUBLE"
_EVENTS = f"""file INTEGER, application BIGINT, ms BIGINT, search BIGINT, person BIGINT, session BIGINT, query VARCHAR,
    doc_id VARCHAR, position INTEGER, kinds TINYINT, version BIGINT, {_PRESENTATION}, user_id VARCHAR,
    origin TINYINT, {_SKIPPED}"""
_HITS = """file INTEGER, ms BIGINT, search BIGINT, person BIGINT, session BIGINT, query VARCHAR, scope VARCHAR,
    doc_id VARCHAR, position INTEGER, user_id VARCHAR, lacks_ids BOOLEAN"""
_TALLIES = f"""file INTEGER, application BIGINT, ms BIGINT, query VARCHAR, doc_id VARCHAR, position INTEGER,
    {_PRESENTATION}, impressions BIGINT, clicks BIGINT, segment BIGINT, label BIGINT, {_SKIPPED}"""
_ROLLUPS = f"""file INTEGER, day INTEGER, query VARCHAR, doc_id VARCHAR, position INTEGER, version BIGINT,
    {_PRESENTATION}, searched BOOLEAN, impressions BIGINT, engaged_impressions BIGINT, clicks BIGINT, carts BIGINT,
    purchases BIGINT, viewer_bits BIGINT, clicker_bits BIGINT, buyer_bits BIGINT"""
DEAD_ENDS = """day INTEGER, query VARCHAR, scope VARCHAR, next_query VARCHAR, is_empty BOOLEAN, searches BIGINT,
    viewer_bits BIGINT"""


@dataclass(frozen=True)
class Rows:
    events: Table
    # From a search's own record, or a `search` event: a row for each hit that it lists, or one row if it lists none.
    # `lacks_ids` means that its hits were not ids, and were left out.
    hits: Table
    # From files of counts. `segment` is a hash of a row's other text columns, such as a platform, and `label` is one of
    # its file and of all but its counts.
    tallies: Table
    rollups: Table  # each file's daily counts
    rolled_dead_ends: Table

    @classmethod
    def empty(cls, database: Database) -> Rows:
        return cls(
            events=database.empty("events", _EVENTS),
            hits=database.empty("hits", _HITS),
            tallies=database.empty("tallies", _TALLIES),
            rollups=database.empty("rollups", _ROLLUPS),
            rolled_dead_ends=database.empty("rolled_dead_ends", f"file INTEGER, {DEAD_ENDS}"),
        )
