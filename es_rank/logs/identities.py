"""Give each event the person and the query that other rows know for it. This runs on Spark too."""

from es_rank.logs.rows import Origin
from es_rank.logs.sql import IMPRESSION, Tables, has, logs_sql

# A list of search results belongs to a search up to this long before it. A list with no name must follow at once.
MAX_SEARCH_AGE_MS, RESULTS_MS = 1_800_000, 30_000
# Beside `person`.
_EVENT_COLUMNS = "ms, search, session, query, scope, doc_id, position, kinds, version, slot, swapped, propensity"
_HIT_COLUMNS = "ms, search, session, query, scope, doc_id, position, lacks_ids"


def from_searches[Handle](tables: Tables[Handle], events: Handle, hits: Handle) -> Handle:
    """In an analytics export, a search, its results and their clicks are events apart, among those of other lists."""
    if not _any(tables, f"{events} WHERE origin IS NOT NULL"):
        return events
    last_searches = logs_sql("reduce/last_searches", events=events, hits=hits, max_age=MAX_SEARCH_AGE_MS)
    selection = logs_sql(
        "reduce/from_searches",
        events=events,
        last_searches=tables.create("last_searches", last_searches),
        has_searches=_any(tables, str(hits)),
        has_impressions=_any(tables, f"{events} WHERE {has('kinds', IMPRESSION)}"),
        names_results=_any(
            tables, f"{events} WHERE {has('kinds', IMPRESSION)} AND origin IS DISTINCT FROM {Origin.UNKNOWN:d}"
        ),
        results_ms=RESULTS_MS,
        columns=_EVENT_COLUMNS,
        Origin=Origin,
    )
    return tables.create("from_searches", selection)


def identify[Handle](tables: Tables[Handle], events: Handle, hits: Handle) -> tuple[Handle, Handle]:
    """Events and hits, with one id for each person, and with what a search's own record adds to its events."""
    logins = tables.create("logins", logs_sql("reduce/logins", events=events, hits=hits))
    if _any(tables, str(logins)):
        events, hits = (
            tables.view("logged_in", logs_sql("reduce/logged_in", rows=rows, columns=columns, logins=logins))
            for rows, columns in ((events, _EVENT_COLUMNS), (hits, _HIT_COLUMNS))
        )
    # The records of empty pages add nothing, which spares joins.
    adds = _any(tables, f"{hits} WHERE doc_id IS NOT NULL") or _any(
        tables, f"{events} SEMI JOIN (SELECT search AS id FROM {hits}) AS records ON search = id"
    )
    return tables.view("identified", logs_sql("reduce/identified", events=events, hits=hits if adds else None)), hits


def _any[Handle](tables: Tables[Handle], rows: str) -> bool:
    return bool(tables.rows(f"SELECT 1 FROM {rows} LIMIT 1"))
