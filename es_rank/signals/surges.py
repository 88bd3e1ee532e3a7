"""Results that are suddenly chosen far more often: a hit, or an attack. Only the days that follow can tell which.

A burst is one such day. It counts until later traffic fails to bear it out, and is then left out. A jump is a rise that
lasts until now, and that a few people could not have made. The days before it are forgotten. So are those
before a fall from a high rate that rested on a small part of the query's people.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from es_rank.logs.sql import PERSON_BITS
from es_rank.tables.database import Table

FEW_PEOPLE = 10
# A surprise is a log likelihood ratio. By chance, one day in a million reaches 12.
BURST = {"min_odds": 3, "min_surprise": 12, "enough_to_judge": 10, "sliver": 0.05}
JUMP = {"min_ratio": 2, "min_surprise": 8, "minority": 0.15}
JUMP_DAYS = (1, 2, 4, 8)


class Burst(NamedTuple):
    day: int
    query: str | None
    doc_id: str
    people: int
    fate: Literal["standing", "over", "repeated"]


@dataclass(frozen=True)
class Surges:
    bursts: Table  # pair, day, is_over
    jumps: Table  # pair, and the day `since` which it has had its new rate


def find_surges(fair_days: Table, today: int, *, has_rates: bool) -> Surges:
    database = fair_days.database
    rows = fair_days if has_rates else database.view("no_days", f"FROM {fair_days} LIMIT 0")
    watched = database.derive("signals/watched_days", fair_days=rows, min_people=FEW_PEOPLE)
    bursts = database.derive("signals/bursts", watched_days=watched, min_people=FEW_PEOPLE, **BURST)
    starts = [today - days + 1 for days in JUMP_DAYS]
    jumps = database.derive(
        "signals/jumps",
        watched_days=watched,
        bursts=bursts,
        starts=starts,
        groups=PERSON_BITS,
        few_people=FEW_PEOPLE,
        **JUMP,
    )
    database.drop(watched)
    return Surges(bursts, jumps)


def listed(surges: Surges, fair_days: Table, min_people: int) -> list[Burst]:
    """The latest first. A query is named only where it may be shared."""
    values = {"surges": surges, "fair_days": fair_days, "min_people": min_people, "few_people": FEW_PEOPLE}
    return [Burst(*row) for row in fair_days.database.run("signals/named_bursts", **values).fetchall()]
