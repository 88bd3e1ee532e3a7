"""The second stage: events as showings. A showing is one document in one search, with all that happened to it.

`to_showings` runs on Spark too, so its templates keep to plain SQL.
"""

import itertools
import math
from dataclasses import dataclass

from es_rank.config import Config
from es_rank.logs.identities import from_searches, identify
from es_rank.logs.queries import Wording, number_wording
from es_rank.logs.rows import Rows
from es_rank.logs.sql import CLICK, HOURS_PER_DAY, Tables, converted, logs_sql
from es_rank.logs.ties import tie_clicks, tie_conversions
from es_rank.stored.days import MS_PER_HOUR
from es_rank.tables.database import Table


@dataclass(frozen=True)
class Showings[Handle]:
    # search, doc, kinds, ms, person, query, position, version, slot, the extras, and whether its search was `shown`.
    # With personalisation, `actor` is the named person who chose it.
    rows: Handle
    documents: Handle  # the doc_id of each `doc`, which is its hash
    wording: Wording[Handle]
    records: Handle  # of the searches that list no hits: search, ms, person, query, scope
    extras: list[str]  # those of scope, swapped and propensity that the logs have, since each costs time


@dataclass(frozen=True)
class Reduced:
    showings: Showings[Table]
    user_ids: Table  # the user_id of each `person` who has one
    duplicates: int  # events that were logged again
    unsearched: int


@dataclass(frozen=True)
class Totals:
    """What was counted and what was set aside. Impressions and clicks are those left without duplicates."""

    impressions: int
    clicks: int
    carts: int
    purchases: int
    duplicates: int
    unsearched: int  # impressions and clicks in lists with no name, that followed no search
    clicks_without_impression: int
    untied_conversions: int
    people: int
    bots: int
    bot_rows: int
    overlapping_days: int  # that sources share in a way that cannot be undone exactly


def reduce(rows: Rows, config: Config) -> Reduced:
    """Nothing that it returns needs `rows.events` or `rows.hits` any more."""
    database = rows.events.database
    searched = from_searches(database, rows.events, rows.hits)
    events, hits = identify(database, searched, rows.hits)
    showings = to_showings(database, events, hits, number_wording(rows), config)
    user_ids = database.create(
        "user_ids",
        f"""SELECT person, user_id FROM {rows.events} WHERE person = person_of(user_id)
            UNION SELECT person, user_id FROM {rows.hits} WHERE person = person_of(user_id)""",
    )
    duplicates, unsearched = _actions_in(events) - _actions_in(showings.rows), rows.events.count() - searched.count()
    return Reduced(showings, user_ids, duplicates, unsearched)


def to_showings[Handle](
    tables: Tables[Handle], events: Handle, hits: Handle, wording: Wording[Handle], config: Config
) -> Showings[Handle]:
    window_ms = int(config.attribution_hours * MS_PER_HOUR)
    documents = tables.create("documents", logs_sql("reduce/documents", events=events))
    searches = tables.create("searches", logs_sql("reduce/searches", events=events, wording=wording))
    placed = tables.view("placed", logs_sql("reduce/placed", events=events, searches=searches, wording=wording))
    ((has_conversions, *has_extras),) = tables.rows(
        f"SELECT bool_or({converted('kinds')}), count(scope), bool_or(swapped), count(propensity) FROM {events}"
    )
    extras = list(itertools.compress(("scope", "swapped", "propensity"), has_extras))
    # Most logs need neither kind of tie.
    settled = f"(SELECT id FROM {searches} WHERE shown AND NOT reused) AS settled"
    if tables.rows(f"SELECT 1 FROM {events} ANTI JOIN {settled} ON search = id WHERE kinds = {CLICK} LIMIT 1"):
        placed = tie_clicks(tables, placed, window_ms)
    if has_conversions:
        placed = tie_conversions(tables, placed, window_ms)
    rows = logs_sql("reduce/showings", events=placed, extras=extras, personal=config.lambda_max > 0)
    records = tables.create("records", logs_sql("reduce/records", hits=hits, wording=wording))
    return Showings(tables.create("showings", rows), documents, wording, records, extras)


def window_days(config: Config) -> int:
    """How many days back a purchase's search may be."""
    return math.ceil(config.attribution_hours / HOURS_PER_DAY)


def _actions_in(table: Table) -> int:
    return int(table.database.value(f"SELECT sum(bit_count(kinds)) FROM {table}") or 0)
