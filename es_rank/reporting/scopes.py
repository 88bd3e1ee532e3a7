"""How the traffic divides between scopes."""

from dataclasses import dataclass

from es_rank.catalogue.catalogue import Catalogue
from es_rank.reporting.exposure import Exposure


@dataclass(frozen=True)
class ScopeTraffic:
    name: str | None  # None for searches that had no scope
    impressions: int
    clicks: int
    coverage: float  # of the whole catalogue


def traffic_by_scope(exposure: Exposure, catalogue: Catalogue, min_people: int) -> list[ScopeTraffic]:
    """Empty for logs that have no scopes."""
    rows = exposure.rows.database.run(
        "reporting/scopes",
        exposure=exposure.rows,
        products=catalogue.products,
        catalogue_size=catalogue.size,
        min_people=min_people,
    )
    scopes = [ScopeTraffic(*row) for row in rows.fetchall()]
    return scopes if any(each.name for each in scopes) else []
