"""The report's figures, in plain words."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from es_rank.reporting.monitoring import Figures

MIN_EXPLORED = 500
# How far the Gini of impressions may exceed that of relevance. Any ranking favours its best hits somewhat.
GINI_MARGIN = 0.15
COVERAGE_FALL = 0.75


class Line(NamedTuple):
    tone: Literal["good", "bad", "unknown"]
    text: str


def verdict(figures: Figures, budget: float) -> list[Line]:
    """The first line sums up the rest."""
    lines = list(_lines(figures, budget))
    tones = {line.tone for line in lines}
    if "bad" in tones:
        return [Line("bad", "The ranking needs attention."), *lines]
    if lines[0].tone == "unknown":
        return [Line("unknown", "These logs cannot show whether the ranking feeds on itself."), *lines]
    return [Line("good", "The ranking is not feeding on itself."), *lines]


def _lines(figures: Figures, budget: float) -> Iterator[Line]:
    whole = figures.whole
    ginis = f"(Gini {whole.gini:.2f} against {whole.relevance_gini:.2f})"
    if figures.explored < MIN_EXPLORED:
        yield Line(
            "unknown",
            f"There is too little exploration data to tell whether impressions follow relevance: {figures.explored:,} "
            f"exploring impressions, where {MIN_EXPLORED} are needed. Use Ranker.search, and log its impressions.",
        )
    elif whole.gini > whole.relevance_gini + GINI_MARGIN:
        yield Line(
            "bad",
            f"Impressions are more concentrated than relevance {ginis}. Raise explore or tail_floor, or lower w.",
        )
    else:
        yield Line("good", f"Impressions are about as concentrated as relevance {ginis}.")

    # A last period that is still filling up would look like a fall.
    typical = np.median([each.impressions for each in figures.periods])
    coverage = [each.coverage for each in figures.periods if each.impressions >= 0.8 * typical]
    third = max(len(coverage) // 3, 1)
    early, late = np.mean(coverage[:third]), np.mean(coverage[-third:])
    if late < COVERAGE_FALL * early:
        yield Line("bad", f"Coverage fell from {early:.1%} to {late:.1%} of the catalogue a {figures.by}.")
    else:
        yield Line(
            "good",
            f"{whole.coverage:.0%} of the catalogue was shown, and lately {late:.1%} of it each {figures.by}.",
        )

    if cost := whole.explore_cost + whole.floor_cost:
        against = f"{'over' if cost > budget else 'within'} the budget of {budget:.0%}"
        yield Line(
            "bad" if cost > budget else "good",
            f"Exploration and the floor cost {max(cost, 0):.1%} of clicks, {against}. "
            f"They found {figures.discovered:,} results that then earned {figures.discovered_clicks:,} clicks unaided.",
        )
    if new := figures.newcomers:
        waiting = f"{new.still_waiting:,} of {new.count:,} are still waiting"
        if new.median_days is None:
            yield Line("unknown", f"Most new documents have not been shown yet: {waiting}.")
        else:
            soon = {0: "on their first day", 1: "within a day"}.get(new.median_days, f"within {new.median_days} days")
            yield Line("good", f"Half of new documents are shown {soon}; {waiting}.")
