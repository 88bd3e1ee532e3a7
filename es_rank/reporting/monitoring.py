"""The report's figures, from the tables that an update would work with."""

from dataclasses import dataclass

import numpy as np

from es_rank.reporting.statistics import gini, share_happened
from es_rank.signals.bands import BANDS, band_of
from es_rank.stored.days import date_of
from es_rank.stored.model import Fit
from es_rank.tables.database import Database

TOP = 10
WATCHED_QUERIES = 50
DAILY_UP_TO = 45
POSTERIOR_DRAWS = 5_000_000  # in all; large logs need few for each result


@dataclass(frozen=True)
class Period:
    """Coverage and the Ginis are over the whole catalogue. Costs are shares of the clicks there would have been."""

    start: str
    impressions: int
    clicks: int
    coverage: float
    gini: float
    relevance_gini: float
    tail_share: float
    top_percent_share: float
    explore_cost: float
    floor_cost: float
    churn: float | None
    median_age: float | None


@dataclass(frozen=True)
class Newcomers:
    count: int
    still_waiting: int
    median_days: int | None  # None while most are still waiting
    reached_page_one: float
    shown_by_day: list[float]


@dataclass(frozen=True)
class Band:
    name: str
    queries: int
    impression_share: float
    clicks_per_examination: float


@dataclass(frozen=True)
class Figures:
    by: str
    whole: Period
    periods: list[Period]
    explored: int
    discovered: int
    discovered_clicks: int
    newcomers: Newcomers | None
    bands: list[Band]
    rate_edges: list[float]
    rate_counts: list[int]


def figures(database: Database, fit: Fit, day: int, documents: int, by: str | None) -> Figures:
    first_day = database.value("SELECT coalesce(min(day), ?) FROM usable", day)
    by = by or ("day" if day - first_day < DAILY_UP_TO else "week")
    period_days = 1 if by == "day" else 7
    draws = int(np.clip(POSTERIOR_DRAWS // database.value("SELECT count(*) FROM usable"), 2, 32))
    database.run(
        "monitoring",
        draws=draws,
        fit=fit,
        day=day,
        first_day=first_day,
        period_days=period_days,
        top=TOP,
        watched_queries=WATCHED_QUERIES,
    )
    whole, *periods = (
        _period(database, number, date_of(first_day + max(number, 0) * period_days).isoformat(), documents)
        for (number,) in database.rows("SELECT period FROM costs ORDER BY period")
    )
    ((discovered, earned),) = database.rows("SELECT count(*), coalesce(sum(earned), 0) FROM discoveries")
    rates = database.arrays("SELECT lift * ? AS rate FROM targets", fit.prior)["rate"]
    counts, edges = np.histogram(np.minimum(rates, np.quantile(rates, 0.995)), bins=40)
    explored = database.value("SELECT explored FROM costs WHERE period = -1")
    return Figures(
        by,
        whole,
        periods,
        explored,
        discovered,
        earned,
        _newcomers(database, day),
        _bands(database),
        edges.tolist(),
        counts.tolist(),
    )


def _period(database: Database, number: int, start: str, documents: int) -> Period:
    seen = database.arrays("SELECT impressions, merit, head, copies FROM attention WHERE period = ?", number)
    # Variants that share a logged id share its impressions.
    impressions, merit = (np.repeat(seen[name] / seen["copies"], seen["copies"]) for name in ("impressions", "merit"))
    ((clicks, total, floor_lost, explore_lost, churn, age),) = database.rows(
        """SELECT clicks, impressions, floor_lost, explore_lost, churn, median_age
           FROM costs LEFT JOIN churn USING (period) LEFT JOIN ages USING (period) WHERE period = ?""",
        number,
    )
    possible = max(clicks + floor_lost + explore_lost, 1)
    return Period(
        start=start,
        impressions=total,
        clicks=clicks,
        coverage=min(len(impressions) / documents, 1.0),
        gini=gini(impressions, documents),
        relevance_gini=gini(merit, documents),
        tail_share=float(seen["impressions"][~seen["head"]].sum() / total),
        top_percent_share=float(np.sort(impressions)[-max(documents // 100, 1) :].sum() / total),
        explore_cost=explore_lost / possible,
        floor_cost=floor_lost / possible,
        churn=churn,
        median_age=age,
    )


def _newcomers(database: Database, day: int) -> Newcomers | None:
    found = database.arrays(
        "SELECT CASE WHEN shown THEN waited ELSE ? - born END AS waited, shown, reached FROM newcomers", day
    )
    if not len(found["shown"]):
        return None
    curve = share_happened(found["waited"], found["shown"])
    median = next((days for days, share in enumerate(curve) if share >= 0.5), None)
    return Newcomers(len(found["shown"]), int((~found["shown"]).sum()), median, float(found["reached"].mean()), curve)


def _bands(database: Database) -> list[Band]:
    rows = database.arrays(
        """SELECT coalesce(ambiguity, 0) AS ambiguity, sum(impressions)::DOUBLE AS impressions,
                  sum(e.clicks)::DOUBLE AS clicks, sum(e.examinations) AS examinations
           FROM exposure e LEFT JOIN query_evidence USING (query) GROUP BY query, ambiguity"""
    )
    names = np.array(list(map(band_of, rows["ambiguity"])))
    return [
        Band(
            name,
            int(inside.sum()),
            float(rows["impressions"][inside].sum() / rows["impressions"].sum()),
            float(rows["clicks"][inside].sum() / rows["examinations"][inside].sum()),
        )
        for name in BANDS
        if (inside := names == name).any()
    ]
