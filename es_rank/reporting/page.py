"""The report as one self-contained HTML page."""

from datetime import date
from pathlib import Path

import numpy as np

from es_rank import charts
from es_rank.rendering import render
from es_rank.reporting.freshness import Newcomers
from es_rank.reporting.result import Report
from es_rank.signals.examination import Examination, default_curve


def write_page(path: Path, report: Report) -> None:
    drawn = _over_time(report)
    drawn["rates"] = charts.histogram(report.rate_edges, report.rate_counts, report.k, "Shrunk clicks per examination")
    drawn["examination"] = _examination(report.examination)
    if report.newcomers:
        drawn["new"] = _newcomers(report.newcomers)
    path.write_text(render("pages/report.html.j2", r=report, charts=drawn), encoding="utf-8")


def _over_time(report: Report) -> dict[str, str]:
    """By the name of each panel. One that has nothing to show is left out."""
    periods = report.periods
    starts = [date.fromisoformat(each.start) for each in periods]
    coverage = {"Shown at least once": [each.coverage for each in periods]}
    ginis = {
        "Impressions": [each.gini for each in periods],
        "Estimated relevance": [each.relevance_gini for each in periods],
    }
    shares = {
        "Long tail": [each.tail_share for each in periods],
        "Top 1%": [each.top_percent_share for each in periods],
    }
    costs = {
        "Exploration": [each.explore_cost for each in periods],
        "Tail floor": [each.floor_cost for each in periods],
    }
    drawn = {
        "coverage": charts.lines(starts, coverage, percent=True),
        "gini": charts.lines(starts, ginis, from_zero=False),
        "shares": charts.lines(starts, shares, percent=True),
        "cost": charts.lines(starts, costs, percent=True, limit=("Budget", report.budget)),
    }
    if any(each.churn is not None for each in periods):
        drawn["churn"] = charts.lines(starts, {"New in the top ten": [each.churn for each in periods]}, percent=True)
    if any(each.median_age is not None for each in periods):
        drawn["age"] = charts.lines(starts, {"Median age": [each.median_age for each in periods]}, y_label="Days")
    return drawn


def _examination(examination: Examination) -> str:
    positions = np.arange(1, len(examination.curve) + 1)
    return charts.lines(
        positions.tolist(),
        {"In use": examination.curve, "1 / position": default_curve(positions).tolist()},
        "Position",
        band=(examination.low, examination.high) if examination.low and examination.high else None,
    )


def _newcomers(newcomers: Newcomers) -> str:
    shares = newcomers.shown_by_day
    return charts.lines(range(len(shares)), {"Shown at least once": shares}, "Days since created", percent=True)
