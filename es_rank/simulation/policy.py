"""What the loop asks of a ranking. Each sees the catalogue and its own logs, and nothing else."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

USER_PREFIX = "u"


class Day(NamedTuple):
    number: int  # from 0
    since_1970: int
    arrival: np.ndarray  # of each product, as a day's number
    queries: np.ndarray  # of each search
    people: np.ndarray

    @property
    def search_prefix(self) -> str:
        return f"{self.number}-"

    def user_id(self, search: int) -> str:
        return f"{USER_PREFIX}{self.people[search]}"

    def search_id(self, search: int) -> str:
        return f"{self.search_prefix}{search}"


class Served(NamedTuple):
    """Searches × positions."""

    candidates: np.ndarray  # places in the query's matches, or NO_HIT
    slots: np.ndarray  # places in SLOTS
    version: str | None = None


class Policy(Protocol):
    def serve(self, day: Day) -> Served: ...

    def learn(self, day: Day, served: Served, clicks: np.ndarray, write_log: Callable[[], Path]) -> None:
        """The day's log file is written only for a policy that calls `write_log`."""
