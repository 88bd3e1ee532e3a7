"""What the counted logs lack, and should not."""

from dataclasses import dataclass
from typing import NamedTuple

from es_rank.logs.reduce import Totals
from es_rank.logs.sql import logs_sql
from es_rank.tables.database import Table

# If this many clicks or conversions are strays, where the logs were cut does not explain it.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Gaps:
    stray_clicks: int = 0  # with no impression
    stray_conversions: int = 0  # with no search
    days_without_queries: tuple[int | None, ...] = ()  # that have impressions
    has_queries: bool = True


class _Day(NamedTuple):
    impressions: int = 0
    named_impressions: int = 0  # that have a query
    clicks: int = 0
    stray_clicks: int = 0
    stray_conversions: int = 0


def find_gaps(daily: Table, totals: Totals, window_days: int, *, is_cut: bool) -> Gaps:
    """`is_cut` is for rollups. Each is cut from a longer stream, so strays at its ends are no fault of the logs."""
    days = {day: _Day(*rest) for day, *rest in daily.database.rows(logs_sql("combine/days", daily=daily))}
    clicks, conversions = totals.clicks_without_impression, totals.untied_conversions
    if is_cut:
        inner = [each for day, each in days.items() if day is None or _is_inner(day, days, window_days)]
        if clicks < NEARLY_ALL * totals.clicks:
            clicks = sum(each.stray_clicks for each in inner)
        if conversions < NEARLY_ALL * (totals.carts + totals.purchases):
            conversions = sum(each.stray_conversions for each in inner)
    unnamed = [day for day, each in days.items() if each.impressions and not each.named_impressions]
    return Gaps(
        stray_clicks=clicks if totals.impressions else 0,
        stray_conversions=conversions if totals.impressions else 0,
        days_without_queries=tuple(unnamed),
        has_queries=any(each.named_impressions for each in days.values()),
    )


def _is_inner(day: int, days: dict[int | None, _Day], window_days: int) -> bool:
    """Whether the days around it are there too, and not only their late events."""
    around = (days.get(each, _Day()) for each in range(day - window_days, day + 2))
    return all(2 * each.impressions > days[day].impressions for each in around)
