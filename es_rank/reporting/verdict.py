"""The report's figures, in plain words."""

from typing import Literal, NamedTuple

import numpy as np

from es_rank.reporting.figures import Figures
from es_rank.reporting.freshness import Newcomers

MIN_EXPLORED = 500
# How far the Gini of impressions may exceed that of relevance. Any ranking favours its best hits somewhat.
GINI_MARGIN = 0.15
COVERAGE_FALL = 0.75
# A period with less than this share of the usual impressions may still be filling up, and would look like a fall.
FULL_PERIOD = 0.8


class Line(NamedTuple):
    tone: Literal["good", "bad", "unknown"]
    text: str


def verdict(figures: Figures, budget: float) -> list[Line]:
    """The first line sums up the rest."""
    concentration = _concentration(figures)
    lines = [concentration, _coverage(figures)]
    if cost := figures.whole.explore_cost + figures.whole.floor_cost:
        lines.append(_promotion(figures, cost, budget))
    if figures.newcomers:
        lines.append(_newcomers(figures.newcomers))

    if any(line.tone == "bad" for line in lines):
        summary = Line("bad", "The ranking needs attention.")
    elif concentration.tone == "unknown":
        summary = Line("unknown", "These logs cannot show whether the ranking feeds on itself.")
    else:
        summary = Line("good", "The ranking is not feeding on itself.")
    return [summary, *lines]


def _concentration(figures: Figures) -> Line:
    if figures.explored < MIN_EXPLORED:
        return Line(
            "unknown",
            f"There is too little exploration data to tell whether impressions follow relevance: {figures.explored:,} "
            f"exploring impressions, where {MIN_EXPLORED} are needed. Use Ranker.search, and log its impressions.",
        )
    whole = figures.whole
    ginis = f"(Gini {whole.gini:.2f} against {whole.relevance_gini:.2f})"
    if whole.gini > whole.relevance_gini + GINI_MARGIN:
        return Line(
            "bad",
            f"Impressions are more concentrated than relevance {ginis}. Raise explore or tail_floor, or lower w.",
        )
    return Line("good", f"Impressions are about as concentrated as relevance {ginis}.")


def _coverage(figures: Figures) -> Line:
    """The last third of the periods against the first."""
    usual = np.median([each.impressions for each in figures.periods])
    coverage = [each.coverage for each in figures.periods if each.impressions >= FULL_PERIOD * usual]
    third = max(len(coverage) // 3, 1)
    early, late = np.mean(coverage[:third]), np.mean(coverage[-third:])
    if late < COVERAGE_FALL * early:
        return Line("bad", f"Coverage fell from {early:.1%} to {late:.1%} of the catalogue a {figures.by}.")
    return Line(
        "good",
        f"{figures.whole.coverage:.0%} of the catalogue was shown, and lately {late:.1%} of it each {figures.by}.",
    )


def _promotion(figures: Figures, cost: float, budget: float) -> Line:
    against = f"{'over' if cost > budget else 'within'} the budget of {budget:.0%}"
    return Line(
        "bad" if cost > budget else "good",
        f"Exploration and the floor cost {max(cost, 0):.1%} of clicks, {against}. "
        f"They found {figures.discovered:,} results that then earned {figures.discovered_clicks:,} clicks unaided.",
    )


def _newcomers(new: Newcomers) -> Line:
    waiting = f"{new.still_waiting:,} of {new.count:,} are still waiting"
    if new.median_days is None:
        return Line("unknown", f"Most new documents have not been shown yet: {waiting}.")
    soon = {0: "on their first day", 1: "within a day"}.get(new.median_days, f"within {new.median_days} days")
    return Line("good", f"Half of new documents are shown {soon}; {waiting}.")
