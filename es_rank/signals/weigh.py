"""Turn daily counts into decayed, position-corrected sums for each query and document."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.log import log
from es_rank.logs.sources import Counts
from es_rank.signals.examination import MAX_ESTIMATED, UNKNOWN_POSITION, Cells, Curve, Examination, estimate
from es_rank.stored.days import When, day_number
from es_rank.tables.database import Table, statement

# People who used a query more than this many half-lives ago no longer keep it stored.
REMEMBERED_HALF_LIVES = 6
# The feed's health is judged on a fixed half-life, so that changing the setting is not a collapse.
HEALTH_HALF_LIFE = 30
# Older events count as this old, so that their weight stays a number.
MAX_HALF_LIVES = 100


@dataclass(frozen=True)
class Weighed:
    day: int  # that ages count from
    basis: Literal["rate", "count"]  # "count" where most clicks have no impressions
    examination: Examination
    curve: Curve
    cells: Table  # the daily counts that are used, each with how much its position is `examined`
    pairs: Table  # see signals/pairs.sql.j2
    dispersion: float  # how many times noisier weighted engagement is than plain clicks
    recent_clicks: float
    placed_share: float  # of impressions, that have a position
    undated: bool
    future_days: int
    days_without_impressions: int


class _Day(NamedTuple):
    day: int | None  # None for events with no timestamp
    impressions: int
    clicks: int
    searched_conversions: int
    engagements: int

    @property
    def lacks_impressions(self) -> bool:
        return self.engagements > 0 and self.impressions < max(1, self.clicks / 2)


def weigh(counts: Counts, config: Config, now: When = None) -> Weighed:
    """Ages count from `now`, or else from the newest day that is not in the future."""
    log.info("Measuring position bias and decaying the counts")
    return _weigh(counts.daily, config, day_number(now), age_from_last_day=now is not None)


def weigh_until(daily: Table, config: Config, last_day: int) -> Weighed:
    """As an update on that day would have."""
    return _weigh(daily, config, last_day, age_from_last_day=False)


def with_examined(rows: Table, curve: Curve) -> Table:
    """The rows, each with how much its `position` is `examined`."""
    database, place = rows.database, f"coalesce(position, {UNKNOWN_POSITION})"
    places = database.arrays(f"SELECT DISTINCT {place} AS place FROM {rows}")["place"]
    points = database.put("curve", {"place": places, "examined": curve.at(places)})
    return database.view("cells", f"SELECT * EXCLUDE (place) FROM {rows} JOIN {points} ON place = {place}")


def _weigh(daily: Table, config: Config, last_day: int, *, age_from_last_day: bool) -> Weighed:
    days = _days(daily)
    past = [each for each in days if each.day is None or each.day <= last_day]
    if not any(each.engagements for each in past):
        when = " up to now" if len(past) < len(days) else ""
        raise LogError(f"The logs hold no click, cart or purchase{when}. `es-rank check` shows what was read.")
    newest = max((each.day for each in past if each.day is not None), default=last_day)
    day = last_day if age_from_last_day else newest

    # Clicks from a time when impressions were not logged would pass for perfect click rates.
    blind = [each for each in past if each.lacks_impressions]
    is_rate = _decayed(blind, day, config.half_life_days) < _decayed(past, day, config.half_life_days) / 2
    left_out = blind if is_rate else []
    searched_only = is_rate and any(each.clicks or each.searched_conversions for each in past)
    usable = _usable(daily, last_day, left_out, searched_only=searched_only)

    examination = _examination(usable, config)
    curve, placed_share = _curve(usable, examination, config)
    cells, dispersion = with_examined(usable, curve), _dispersion(usable, config)
    pairs = daily.database.derive(
        "signals/pairs",
        cells=cells,
        day=day,
        half_life=config.half_life_days,
        max_half_lives=MAX_HALF_LIVES,
        remembered_decay=0.5**REMEMBERED_HALF_LIVES,
        cart_weight=config.cart_weight,
        purchase_weight=config.purchase_weight,
        dispersion=dispersion,
    )
    return Weighed(
        day=day,
        basis="rate" if is_rate else "count",
        examination=examination,
        curve=curve,
        cells=cells,
        pairs=pairs,
        dispersion=dispersion,
        recent_clicks=float(f"{_decayed(past, day, HEALTH_HALF_LIFE):.6g}"),
        placed_share=placed_share,
        undated=any(each.day is None for each in past),
        future_days=len(days) - len(past),
        days_without_impressions=len(left_out),
    )


def _days(daily: Table) -> list[_Day]:
    rows = daily.database.rows(
        f"""SELECT day, sum(impressions), sum(clicks), coalesce(sum(carts + purchases) FILTER (searched), 0),
                   sum(greatest(clicks, carts, purchases))
            FROM {daily} GROUP BY day ORDER BY day"""
    )
    return [_Day(*row) for row in rows]


def _decayed(days: list[_Day], today: int, half_life: float) -> float:
    """Their engagements, as of today."""
    ages = [0 if each.day is None else today - each.day for each in days]
    decays = [0.5 ** min(age / half_life, MAX_HALF_LIVES) for age in ages]
    return float(sum(each.engagements * decay for each, decay in zip(days, decays, strict=True)))


def _usable(daily: Table, last_day: int, left_out: list[_Day], *, searched_only: bool) -> Table:
    conditions = [f"coalesce(day <= {last_day}, true)"]
    if dated := [str(each.day) for each in left_out if each.day is not None]:
        conditions.append(f"coalesce(day NOT IN ({', '.join(dated)}), true)")
    if any(each.day is None for each in left_out):
        conditions.append("day IS NOT NULL")
    if searched_only:
        conditions.append("searched")
    return daily.database.view("usable", f"FROM {daily} WHERE {' AND '.join(conditions)}")


def _examination(usable: Table, config: Config) -> Examination:
    if config.examination:
        return Examination("configured", [value / config.examination[0] for value in config.examination])
    ((deepest, unversioned_days),) = usable.database.rows(
        f"SELECT max(position), count(DISTINCT day) FILTER (version IS NULL) FROM {usable} WHERE impressions > 0"
    )
    positions = min(deepest or 1, MAX_ESTIMATED)

    def cells(*, across_days: bool) -> Cells:
        sql = statement("signals/moved_items", usable=usable, positions=positions, across_days=across_days)
        found = usable.database.arrays(sql)
        items, places = found["number"], found["place"]
        impressions, clicks = np.zeros((2, items.max(initial=-1) + 1, positions))
        impressions[items, places], clicks[items, places] = found["impressions"], found["clicks"]
        return Cells(impressions, clicks)

    return estimate(cells(across_days=False), (lambda: cells(across_days=True)) if unversioned_days > 1 else None)


def _curve(usable: Table, examination: Examination, config: Config) -> tuple[Curve, float]:
    """The curve, and the share of impressions that have a position. The rest count as the average of those."""
    shown = usable.database.arrays(
        f"""SELECT coalesce(position, {UNKNOWN_POSITION}) AS position, sum(impressions)::DOUBLE AS impressions
            FROM {usable} GROUP BY ALL ORDER BY ALL"""
    )
    is_placed = shown["position"] != UNKNOWN_POSITION
    positions, impressions = shown["position"][is_placed], shown["impressions"][is_placed]
    curve = Curve(examination.curve, config.min_examination, unknown=1.0)
    if not impressions.any():
        return curve, 0.0
    average = float(np.average(curve.at(positions), weights=impressions))
    return curve._replace(unknown=average), float(impressions.sum() / shown["impressions"].sum())


def _dispersion(usable: Table, config: Config) -> float:
    """Σx² / Σx over votes worth x, which is the variance of their sum over its mean. It is 1 for plain clicks.

    Take a purchase to follow a cart, and a cart a click. Then a vote is worth the running total of the weights so
    far, and each step adds the rise in that total's square to Σx².
    """
    totals = np.array(usable.database.rows(f"SELECT sum(clicks), sum(carts), sum(purchases) FROM {usable}")[0], float)
    weights = np.where(totals > 0, [1, config.cart_weight, config.purchase_weight], 0)
    if not weights.any():
        raise LogError("The logs hold only carts and purchases, and their weights are 0. Raise one of them.")
    rises = np.diff(weights.cumsum() ** 2, prepend=0)
    return float(f"{rises @ totals / (weights @ totals):.4g}")
