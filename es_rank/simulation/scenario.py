"""What kind of shop to simulate."""

from dataclasses import dataclass
from typing import Literal

from es_rank.errors import ConfigError

MAX_DAYS, MAX_SEARCHES_A_DAY = 1000, 1_000_000


@dataclass(frozen=True)
class Scenario:
    """An examined product is clicked with probability 0.02 + 0.6 × grade × appeal, where appeal is Beta(2, 2)."""

    days: int = 60
    searches_per_day: int = 3000  # over Zipf-distributed queries
    late_share: float = 0.3  # of products, which arrive during the run
    position_exponent: float = 1.0  # examination is 1 / position ** this
    users: Literal["position", "cascade", "trust"] = "position"
    drift: float = 0.0  # the share of products whose appeal changes each day
    regulars: int = 0  # above 0, this many people do all the searching, each with a favourite category
    noise_only: bool = False  # every product is as likely to be clicked as any other
    unseen_share: float = 0.0  # of searches, that misspell or reword their query: see wording.py
    small_scope_share: float = 0.0  # of searches, from a second region that finds half of the products otherwise
    hostile: bool = False  # a crawler and click fraud add to the logs: see hostile.py
    viral: bool = False  # each day, one right answer to some search takes off for ten days
    relisted: bool = False  # each day, some search's best answer gets a new id, and so loses its history

    def __post_init__(self) -> None:
        if not (1 <= self.days <= MAX_DAYS and 1 <= self.searches_per_day <= MAX_SEARCHES_A_DAY):
            raise ConfigError(f"Simulate 1 to {MAX_DAYS:,} days of 1 to {MAX_SEARCHES_A_DAY:,} searches.")
        shares = (self.drift, self.late_share, self.unseen_share, self.small_scope_share)
        if not all(0 <= share <= 1 for share in shares) or self.late_share == 1:
            raise ConfigError("drift, late_share, unseen_share and small_scope_share are shares from 0 to 1.")
        if self.regulars < 0:
            raise ConfigError("regulars is a count of people, from 0 up.")
