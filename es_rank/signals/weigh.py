"""Turn daily counts into decayed, position-corrected sums for each query and document."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from es_rank.config import Config
from es_rank.log import log
from es_rank.logs.sources import Counts
from es_rank.signals.examination import MAX_ESTIMATED, UNKNOWN_POSITION, Cells, Curve, Examination, estimate
from es_rank.signals.feed import Feed, read_feed
from es_rank.signals.pairs import Pairs, sum_pairs
from es_rank.stored.days import When, day_number
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Table, statement

# Where this share of a query's day has positions, the rest is taken for its later pages, at an unknown depth.
MIN_PLACED_SHARE = 0.1

# Which of an item's changes of position are compared, from the safest to the most plentiful.
_Moves = Literal["random", "within a ranking", "across days"]


@dataclass(frozen=True)
class Weighed:
    feed: Feed
    examination: Examination
    curve: Curve
    cells: Table  # the daily counts that are used, each with how much its position is `examined`
    pairs: Pairs
    placed_share: float  # of the impressions in `cells`, that have a position
    cursor_impressions: int  # left out, for having no position where their query's others do

    @property
    def day(self) -> int:
        return self.feed.day


def weigh(counts: Counts, config: Config, now: When = None) -> Weighed:
    """Ages count from `now`, or else from the newest day that is not in the future."""
    log.info("Measuring position bias and decaying the counts")
    return _weigh(counts.daily, config, day_number(now), age_from_today=now is not None)


def weigh_until(daily: Table, config: Config, last_day: int) -> Weighed:
    """As an update on that day would have."""
    return _weigh(daily, config, last_day, age_from_today=False)


def with_examined(rows: Table, curve: Curve) -> Table:
    """The rows, each with how much its `position` is `examined`."""
    database, place = rows.database, f"coalesce(position, {UNKNOWN_POSITION})"
    places = database.arrays(f"SELECT DISTINCT {place} AS place FROM {rows}")["place"]
    points = database.put("curve", {"place": places, "examined": curve.at(places)})
    return database.view("cells", f"SELECT * EXCLUDE (place) FROM {rows} JOIN {points} ON place = {place}")


def _weigh(daily: Table, config: Config, today: int, *, age_from_today: bool) -> Weighed:
    feed = read_feed(daily, config.half_life_days, today, age_from_today=age_from_today)
    usable, cursor_impressions = _without_cursor_pages(_usable(daily, feed))
    examination = _examination(usable, config)
    curve, placed_share = _curve(usable, examination, config)
    cells = with_examined(usable, curve)
    return Weighed(feed, examination, curve, cells, sum_pairs(cells, feed, config), placed_share, cursor_impressions)


def _usable(daily: Table, feed: Feed) -> Table:
    conditions = [f"slot <> {SLOTS.index('sorted')}"]
    if dated := [str(day) for day in feed.left_out if day is not None]:
        conditions.append(f"coalesce(day NOT IN ({', '.join(dated)}), true)")
    if None in feed.left_out:
        conditions.append("day IS NOT NULL")
    if feed.searched_only:
        conditions.append("searched")
    return daily.database.view("usable", f"FROM {daily} WHERE {' AND '.join(conditions)}")


def _without_cursor_pages(rows: Table) -> tuple[Table, int]:
    """The other rows, and how many impressions those pages had."""
    database = rows.database
    is_unplaced = "position IS NULL AND impressions > 0 AND engaged_impressions IS NOT NULL"  # counts have no pages
    if not database.value(f"SELECT count(*) FROM {rows} WHERE {is_unplaced}"):
        return rows, 0
    days = database.derive("signals/cursor_days", rows=rows, min_placed_share=MIN_PLACED_SHARE)
    is_cursor_page = f"{is_unplaced} AND hash(query, scope, day) IN (FROM {days})"
    left_out = database.value(f"SELECT coalesce(sum(impressions), 0) FROM {rows} WHERE {is_cursor_page}")
    return database.view("placed", f"FROM {rows} WHERE NOT ({is_cursor_page})"), round(left_out)


def _examination(usable: Table, config: Config) -> Examination:
    if config.examination:
        return Examination("configured", [value / config.examination[0] for value in config.examination])
    ((deepest, unversioned_days, has_swaps),) = usable.database.rows(
        f"""SELECT max(position), count(DISTINCT day) FILTER (version IS NULL), bool_or(swapped)
            FROM {usable} WHERE coalesce(engaged_impressions, impressions) > 0"""
    )
    positions = min(deepest or 1, MAX_ESTIMATED)

    def cells(moves: _Moves) -> Cells:
        sql = statement(
            "signals/moved_items", usable=usable, positions=positions, moves=moves, explore_slot=SLOTS.index("explore")
        )
        found = usable.database.arrays(sql)
        items, places = found["number"], found["place"]
        impressions, clicks = np.zeros((2, items.max(initial=-1) + 1, positions))
        impressions[items, places], clicks[items, places] = found["impressions"], found["clicks"]
        return Cells(impressions, clicks)

    if has_swaps:
        return estimate(cells("random"), partial(cells, "within a ranking"))
    return estimate(cells("within a ranking"), partial(cells, "across days") if unversioned_days > 1 else None)


def _curve(usable: Table, examination: Examination, config: Config) -> tuple[Curve, float]:
    """The curve, and the share of impressions that have a position. The rest count as the average of those."""
    shown = usable.database.arrays(
        f"""SELECT coalesce(position, {UNKNOWN_POSITION}) AS position,
                   sum(coalesce(engaged_impressions, impressions))::DOUBLE AS impressions
            FROM {usable} GROUP BY ALL ORDER BY ALL"""
    )
    is_placed = shown["position"] != UNKNOWN_POSITION
    positions, impressions = shown["position"][is_placed], shown["impressions"][is_placed]
    curve = Curve(examination.curve, config.min_examination, unknown=1.0)
    if not impressions.any():
        return curve, 0.0
    average = float(np.average(curve.at(positions), weights=impressions))
    return curve._replace(unknown=average), float(impressions.sum() / shown["impressions"].sum())
