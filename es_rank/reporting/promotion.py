"""What exploration and the tail floor cost, and what they found."""

from typing import NamedTuple

from es_rank.reporting.exposure import SLOT_NUMBERS, WHOLE_LOG, Exposure

BOTTOM_FROM = 7  # the first position that counts as the bottom of a page


class Costs(NamedTuple):
    impressions: int
    clicks: int
    explored: int  # impressions
    floor_lost: float  # clicks
    explore_lost: float

    @property
    def possible_clicks(self) -> float:
        """With no promotion. It is a divisor, so never below 1."""
        return max(self.clicks + self.floor_lost + self.explore_lost, 1)


class Discoveries(NamedTuple):
    pairs: int  # that were promoted first, and later earned clicks in a place of their own
    clicks: int


def costs_by_period(exposure: Exposure) -> dict[int, Costs]:
    found = exposure.rows.database.run(
        "reporting/costs", exposure=exposure.rows, slots=SLOT_NUMBERS, whole_log=WHOLE_LOG, bottom_from=BOTTOM_FROM
    )
    return {period: Costs(*columns) for period, *columns in found.fetchall()}


def discoveries(exposure: Exposure) -> Discoveries:
    found = exposure.rows.database.run("reporting/discoveries", exposure=exposure.rows, slots=SLOT_NUMBERS)
    return Discoveries(*found.fetchall()[0])
