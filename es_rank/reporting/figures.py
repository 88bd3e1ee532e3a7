"""The report's figures, from the values that an update would work with."""

from dataclasses import dataclass

from es_rank.catalogue.catalogue import Catalogue
from es_rank.catalogue.contents import Contents
from es_rank.reporting import distributions, freshness, promotion
from es_rank.reporting.concentration import concentration_by_period
from es_rank.reporting.distributions import Band
from es_rank.reporting.exposure import WHOLE_LOG, exposure_of
from es_rank.reporting.failing_queries import FailingQuery, failing_queries
from es_rank.reporting.freshness import Newcomers
from es_rank.reporting.scopes import ScopeTraffic, traffic_by_scope
from es_rank.signals.shrink import Signals
from es_rank.signals.weigh import Weighed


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
class Figures:
    by: str
    whole: Period
    periods: list[Period]
    explored: int
    discovered: int
    discovered_clicks: int
    newcomers: Newcomers | None
    scopes: list[ScopeTraffic]
    empty_queries: list[FailingQuery]
    clickless_queries: list[FailingQuery]
    bands: list[Band]
    rate_edges: list[float]
    rate_counts: list[int]


def measure(
    weighed: Weighed, contents: Contents, catalogue: Catalogue, signals: Signals, by: str | None, min_people: int
) -> Figures:
    exposure, created = exposure_of(weighed, catalogue, by), freshness.creation_days(contents)
    concentrations = concentration_by_period(exposure, catalogue, signals)
    costs = promotion.costs_by_period(exposure)
    churn, median_ages = freshness.churn_by_period(exposure), freshness.median_age_by_period(exposure, created)

    def period(number: int) -> Period:
        concentration, cost = concentrations[number], costs[number]
        return Period(
            start=exposure.start_of(number).isoformat(),
            impressions=cost.impressions,
            clicks=cost.clicks,
            coverage=concentration.coverage,
            gini=concentration.gini,
            relevance_gini=concentration.relevance_gini,
            tail_share=concentration.tail_impressions / cost.impressions,
            top_percent_share=concentration.top_percent_impressions / cost.impressions,
            explore_cost=cost.explore_lost / cost.possible_clicks,
            floor_cost=cost.floor_lost / cost.possible_clicks,
            churn=churn.get(number),
            median_age=median_ages.get(number),
        )

    discoveries, rates = promotion.discoveries(exposure), distributions.rate_histogram(signals)
    failing = failing_queries(weighed, signals, min_people)
    return Figures(
        by=exposure.by,
        whole=period(WHOLE_LOG),
        periods=[period(number) for number in sorted(costs) if number != WHOLE_LOG],
        explored=costs[WHOLE_LOG].explored,
        discovered=discoveries.pairs,
        discovered_clicks=discoveries.clicks,
        newcomers=freshness.newcomers(exposure, created),
        scopes=traffic_by_scope(exposure, catalogue, min_people),
        empty_queries=failing.empty,
        clickless_queries=failing.clickless,
        bands=distributions.query_bands(exposure, signals),
        rate_edges=rates.edges,
        rate_counts=rates.documents,
    )
