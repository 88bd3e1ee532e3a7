"""Which days of the logs can be trusted, and which one ages count from."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

import numpy as np

from es_rank.errors import LogError
from es_rank.signals.decay import decay
from es_rank.signals.surges import FEW_PEOPLE
from es_rank.tables.database import Table

# The feed's health is judged on a fixed half-life, so that changing the setting is not a collapse.
HEALTH_HALF_LIFE = 30
# A day has collapsed when its count and its rate are both this many times off. A quiet day changes only the count.
COLLAPSE = 4
MIN_DAYS_TO_COMPARE = 3
MIN_CLICKS_MISSED = 10
MAX_UNSHOWN = 1 / 3
# A stray date comes after a gap of this many days, with under this share of a usual day and of all the days.
STRAY_GAP, STRAY_SHARE = 7, 0.1


class Fault(Enum):
    """Why a day is left out."""

    NO_IMPRESSIONS = auto()
    NO_CLICKS = auto()
    STRAY = auto()
    FUTURE = auto()


@dataclass(frozen=True)
class Feed:
    """A day of None holds the events with no timestamp."""

    basis: Literal["rate", "count"]  # "count" where most clicks have no impressions
    day: int  # that ages count from
    newest: int  # of the days that are used, the last on which anything was chosen
    age: int  # of that day
    left_out: dict[int | None, Fault]
    searched_only: bool  # whether to leave out the carts and purchases that no search explains
    recent_clicks: float
    undated: bool


class _Day(NamedTuple):
    """See signals/days.sql.j2. Only `all_votes` counts every document in full."""

    day: int | None
    impressions: float
    clicks: float
    votes: float
    all_votes: float
    has_searched_conversions: bool
    has_whole_visits: bool  # whose clicks came with their impressions
    chosen_documents: int
    unshown_clicks: float  # beyond their documents' impressions

    @property
    def lacks_impressions(self) -> bool:
        return self.votes > 0 and (self.impressions == 0 or self.unshown_clicks > MAX_UNSHOWN * self.clicks)


def read_feed(daily: Table, half_life: float, today: int, *, age_from_today: bool) -> Feed:
    days = [_Day(*row) for row in daily.database.run("signals/days", daily=daily, few_people=FEW_PEOPLE).fetchall()]
    left_out: dict[int | None, Fault] = {
        each.day: Fault.FUTURE for each in days if each.day is not None and each.day > today
    }
    if not any(each.votes for each in _without(days, left_out)):
        when = " up to now" if left_out else ""
        raise LogError(f"The logs hold no click, cart or purchase{when}. `es-rank check` shows what was read.")
    left_out |= _strays(_without(days, left_out))
    past = _without(days, left_out)

    # Clicks from a time when impressions were not logged would pass for perfect click rates.
    blind, newest = [each for each in past if each.lacks_impressions], _newest(past, today)
    is_rate = _decayed_votes(blind, newest, half_life) < _decayed_votes(past, newest, half_life) / 2
    if is_rate:
        left_out |= {each.day: Fault.NO_IMPRESSIONS for each in blind}
        left_out |= _collapses(_without(days, left_out))

    # A whole visit with a click is good evidence, whatever silenced the others that day.
    heard = [each for each in days if left_out.get(each.day) is Fault.NO_CLICKS and each.has_whole_visits]
    newest = _newest(_without(days, left_out) + heard, today)
    day = today if age_from_today else newest
    recent_clicks = sum(each.all_votes * decay(each.day, day, HEALTH_HALF_LIFE) for each in past)
    return Feed(
        basis="rate" if is_rate else "count",
        day=day,
        newest=newest,
        age=today - newest,
        left_out=left_out,
        searched_only=is_rate and any(each.clicks or each.has_searched_conversions for each in past),
        recent_clicks=float(f"{recent_clicks:.6g}"),
        undated=any(each.day is None for each in past),
    )


def _without(days: list[_Day], left_out: dict[int | None, Fault]) -> list[_Day]:
    return [each for each in days if each.day not in left_out]


def _newest(days: list[_Day], today: int) -> int:
    """On which anything was chosen, so that clickless traffic ages nothing."""
    return max((each.day for each in days if each.day is not None and each.votes), default=today)


def _decayed_votes(days: list[_Day], today: int, half_life: float) -> float:
    return sum(each.votes * decay(each.day, today, half_life) for each in days)


def _strays(days: list[_Day]) -> dict[int | None, Fault]:
    """A wrong clock's few events, long after the rest, would make all those look old."""
    chosen = {each.day: each.chosen_documents for each in days if each.day is not None and each.votes}
    dates, sizes = list(chosen), np.array(list(chosen.values()))
    for place in range(1, len(dates)):
        before, after = sizes[:place], sizes[place:].sum()
        is_small = after <= max(STRAY_SHARE * np.median(before), 1) and after <= STRAY_SHARE * before.sum()
        if dates[place] - dates[place - 1] > STRAY_GAP and is_small:
            return dict.fromkeys(dates[place:], Fault.STRAY)
    return {}


def _collapses(days: list[_Day]) -> dict[int | None, Fault]:
    clicked = [each for each in days if each.day is not None and each.votes]
    if not clicked:
        return {}
    votes = np.median([each.votes for each in clicked])
    rate = np.median([each.votes / each.impressions for each in clicked])
    # The lower quartile, since crawlers only add impressions.
    impressions = np.quantile([each.impressions for each in clicked], 0.25)
    can_compare = len(clicked) >= MIN_DAYS_TO_COMPARE

    def fault_of(day: _Day) -> Fault | None:
        expected = min(votes, rate * day.impressions)
        if expected >= MIN_CLICKS_MISSED and day.votes * COLLAPSE < expected and (can_compare or not day.votes):
            return Fault.NO_CLICKS
        too_few = day.impressions * COLLAPSE < min(impressions, day.votes / rate)
        if can_compare and too_few and day.votes >= MIN_CLICKS_MISSED and not day.has_whole_visits:
            return Fault.NO_IMPRESSIONS
        return None

    return {each.day: fault for each in days if each.day is not None and (fault := fault_of(each))}
