"""Turn daily counts into decayed, position-corrected sums for each query and document."""

from dataclasses import dataclass

import numpy as np

from es_rank.config import Config
from es_rank.log import log
from es_rank.logs.rows import DEAD_ENDS
from es_rank.logs.sources import Counts
from es_rank.signals.examination import UNKNOWN_POSITION, Curve, Examination
from es_rank.signals.feed import Fault, Feed, read_feed
from es_rank.signals.later_pages import with_later_pages
from es_rank.signals.moves import examination_in
from es_rank.signals.narrowed_pages import without_narrowed_pages
from es_rank.signals.pairs import Pairs, sum_pairs
from es_rank.stored.days import When, day_number
from es_rank.stored.model import RANKED_SLOTS
from es_rank.tables.database import Table

# Where this share of a query's day has positions, the rest is taken for its later pages, at an unknown depth.
MIN_PLACED_SHARE = 0.1
MIN_RESULTS_TO_PLACE = 5  # fewer may all have been first, each on a page of its own


@dataclass(frozen=True)
class Weighed:
    feed: Feed
    examination: Examination
    curve: Curve
    cells: Table  # the daily counts that are used, each with how much its position is `examined`, and a `page_factor`
    pairs: Pairs
    dead_ends: Table  # of the days that are used
    placed_share: float  # of the impressions in `cells`, that have a position
    unplaced_impressions: int  # left out, for having no position where their query's others do

    @property
    def day(self) -> int:
        return self.feed.day


def weigh(counts: Counts, config: Config, now: When = None) -> Weighed:
    """Ages count from `now`, or else from the newest day that is not in the future."""
    log.info("Measuring position bias and decaying the counts")
    return _weigh(counts.daily, counts.dead_ends, config, day_number(now), age_from_today=now is not None)


def weigh_until(daily: Table, config: Config, last_day: int) -> Weighed:
    """As an update on that day would have, but for dead ends."""
    return _weigh(daily, daily.database.empty("no_dead_ends", DEAD_ENDS), config, last_day, age_from_today=False)


def with_examined(rows: Table, curve: Curve) -> Table:
    """The rows, each with how much its `position` is `examined`."""
    database, place = rows.database, f"coalesce(position, {UNKNOWN_POSITION})"
    places = database.arrays(f"SELECT DISTINCT {place} AS place FROM {rows}")["place"]
    points = database.put("curve", {"place": places, "examined": curve.at(places)})
    return database.view("cells", f"SELECT * EXCLUDE (place) FROM {rows} JOIN {points} ON place = {place}")


def _weigh(daily: Table, dead_ends: Table, config: Config, today: int, *, age_from_today: bool) -> Weighed:
    feed = read_feed(daily, config.half_life_days, today, age_from_today=age_from_today)
    placed, unplaced_impressions = _without_unplaced(_usable(daily, feed))
    usable = without_narrowed_pages(placed)
    examination = examination_in(usable, config)
    curve, placed_share = _curve(usable, examination, config)
    cells = with_later_pages(with_examined(usable, curve))
    pairs = sum_pairs(cells, feed, config)
    is_used = f"coalesce(day <= {today}, true) AND NOT {_on_days(feed, *Fault)}"
    dead_ends = daily.database.view("used_dead_ends", f"FROM {dead_ends} WHERE {is_used}")
    return Weighed(feed, examination, curve, cells, pairs, dead_ends, placed_share, unplaced_impressions)


def _on_days(feed: Feed, *faults: Fault) -> str:
    days = [day for day, fault in feed.left_out.items() if day is not None and fault in faults]
    return f"coalesce(day IN ({', '.join(map(str, days))}), false)" if days else "false"


def _usable(daily: Table, feed: Feed) -> Table:
    # Of a day that has lost its clicks, the visits that still have one are kept.
    is_silent = _on_days(feed, Fault.NO_CLICKS)
    conditions = [
        f"slot < {RANKED_SLOTS}",
        f"NOT {_on_days(feed, *(fault for fault in Fault if fault is not Fault.NO_CLICKS))}",
        f"(NOT {is_silent} OR engaged_impressions > 0)",
    ]
    if None in feed.left_out:
        conditions.append("day IS NOT NULL")
    if feed.searched_only:
        conditions.append("searched")
    impressions = f"CASE WHEN {is_silent} THEN engaged_impressions ELSE impressions END AS impressions"
    return daily.database.view(
        "usable", f"SELECT * REPLACE ({impressions}) FROM {daily} WHERE {' AND '.join(conditions)}"
    )


def _without_unplaced(rows: Table) -> tuple[Table, int]:
    """The other rows, and how many impressions were left out."""
    database = rows.database
    days = database.derive(
        "signals/unplaced_days", rows=rows, min_placed_share=MIN_PLACED_SHARE, min_results=MIN_RESULTS_TO_PLACE
    )
    if not days.count():
        return rows, 0
    flagged = f"{rows} LEFT JOIN {days} ON query_day = hash(query, scope, day)"
    is_unplaced = """query_day IS NOT NULL AND engaged_impressions IS NOT NULL
        AND (is_lost OR (position IS NULL AND impressions > 0))"""  # counts have no pages
    left_out = database.value(f"SELECT coalesce(sum(impressions), 0) FROM {flagged} WHERE {is_unplaced}")
    return database.view("placed", f"SELECT {rows}.* FROM {flagged} WHERE NOT ({is_unplaced})"), round(left_out)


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
