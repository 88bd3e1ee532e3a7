"""Turn the table `counts` into the table `pairs`: decayed, position-corrected sums."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.signals.examination import MAX_ESTIMATED, Cells, Examination, estimate
from es_rank.tables.database import Database

# People who used a query more than this many half-lives ago no longer keep it stored.
REMEMBERED_HALF_LIVES = 6
# The feed's health is judged on a fixed half-life, so that changing the setting is not a collapse.
HEALTH_HALF_LIFE = 30


class _Day(NamedTuple):
    day: int | None
    impressions: int
    clicks: int
    tied: int
    engaged: int


@dataclass(frozen=True)
class Weighing:
    day: int
    basis: Literal["rate", "count"]
    examination: Examination
    # How many times noisier weighted engagement is than plain clicks.
    dispersion: float
    recent_clicks: float
    placed_share: float
    undated: bool
    future_days: int
    days_without_impressions: int


def weigh(database: Database, config: Config, today: int, *, age_from_today: bool = False) -> Weighing:
    """Ages count from the newest day up to `today`, or from `today` itself."""
    days = _days(database)
    past = [each for each in days if each.day is None or each.day <= today]
    if not any(each.engaged for each in past):
        when = " up to now" if len(past) < len(days) else ""
        raise LogError(f"The logs hold no click, cart or purchase{when}. `es-rank check` shows what was read.")
    day = today if age_from_today else max((each.day for each in past if each.day is not None), default=today)

    def recent(chosen: list[_Day], half_life: float) -> float:
        return sum(each.engaged * 0.5 ** min((day - (each.day or day)) / half_life, 100) for each in chosen)

    # Clicks from a time when impressions were not logged would pass for perfect click rates.
    blind = [each for each in past if each.engaged and each.impressions < max(1, each.clicks / 2)]
    is_rate = recent(blind, config.half_life_days) < recent(past, config.half_life_days) / 2
    left_out = blind if is_rate else []
    conditions = [f"coalesce(day <= {today}, true)"]
    if left_out:
        conditions.append(f"coalesce(day, -1) NOT IN ({', '.join(str(each.day or -1) for each in left_out)})")
    if is_rate and any(each.clicks or each.tied for each in past):
        conditions.append("searched")
    database.execute(f"CREATE OR REPLACE VIEW usable AS FROM counts WHERE {' AND '.join(conditions)}")

    examination = _examination(database, config)
    placed_share, unplaced = _put_curve(database, examination, config)
    dispersion = _dispersion(database, config)
    database.derive(
        "pairs",
        day=day,
        half_life=config.half_life_days,
        recent=0.5**REMEMBERED_HALF_LIVES,
        cart_weight=config.cart_weight,
        purchase_weight=config.purchase_weight,
        dispersion=dispersion,
        unplaced=unplaced,
    )
    return Weighing(
        day=day,
        basis="rate" if is_rate else "count",
        examination=examination,
        dispersion=dispersion,
        recent_clicks=float(f"{recent(past, HEALTH_HALF_LIFE):.6g}"),
        placed_share=placed_share,
        undated=any(each.day is None for each in past),
        future_days=len(days) - len(past),
        days_without_impressions=len(left_out),
    )


def _days(database: Database) -> list[_Day]:
    rows = database.rows(
        """SELECT day, sum(impressions), sum(clicks), coalesce(sum(carts + purchases) FILTER (searched), 0),
                  sum(greatest(clicks, carts, purchases))
           FROM counts GROUP BY day ORDER BY day"""
    )
    return [_Day(*row) for row in rows]


def _examination(database: Database, config: Config) -> Examination:
    if config.examination:
        return Examination("configured", [value / config.examination[0] for value in config.examination])
    ((deepest, unversioned_days),) = database.rows(
        "SELECT max(position), count(DISTINCT day) FILTER (version IS NULL) FROM usable WHERE impressions > 0"
    )
    positions = min(deepest or 1, MAX_ESTIMATED)

    def cells(pooled: bool) -> Cells:
        found = database.run("cells", positions=positions, pooled=pooled).fetchnumpy()
        items, places = np.asarray(found["number"]), np.asarray(found["place"])
        grids = np.zeros((2, items.max(initial=-1) + 1, positions))
        grids[:, items, places] = found["impressions"], found["clicks"]
        return Cells(*grids)

    return estimate(cells(pooled=False), (lambda: cells(pooled=True)) if unversioned_days > 1 else None)


def _put_curve(database: Database, examination: Examination, config: Config) -> tuple[float, float]:
    """Returns the share of impressions that have a position, and the examination to assume for the rest."""
    shown = database.arrays(
        "SELECT coalesce(position, 0) AS position, sum(impressions)::DOUBLE AS n FROM usable GROUP BY ALL ORDER BY ALL"
    )
    placed = shown["position"] > 0
    positions, impressions = shown["position"][placed], shown["n"][placed]
    examined = np.maximum(examination.at(positions), config.min_examination)
    database.put("curve", {"position": positions, "examined": examined})
    if not impressions.any():
        return 0.0, 1.0
    return float(impressions.sum() / shown["n"].sum()), float(np.average(examined, weights=impressions))


def _dispersion(database: Database, config: Config) -> float:
    """Σx² / Σx over votes worth x, taking a purchase to follow a cart and a cart a click."""
    totals = np.array(database.rows("SELECT sum(clicks), sum(carts), sum(purchases) FROM usable")[0], float)
    weights = np.array([1, config.cart_weight, config.purchase_weight]) * (totals > 0)
    if not weights.any():
        raise LogError("The logs hold only carts and purchases, and their weights are 0. Raise one of them.")
    return float(f"{np.diff(np.r_[0, weights.cumsum() ** 2]) @ totals / (weights @ totals):.4g}")
