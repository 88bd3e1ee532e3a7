"""What the loop asks of a ranking. Each sees the catalogue and its own logs, and nothing else."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from es_rank.simulation.wording import unseen_wording

PAGE = 10
NO_HIT = -1  # as an index it is the last column, which is kept empty
USER_PREFIX = "u"
SCOPES = ("large", "small")


class Searches(NamedTuple):
    queries: np.ndarray
    people: np.ndarray
    scopes: np.ndarray  # places in SCOPES
    is_unseen: np.ndarray  # whether it has its query's matches, in words of its own


class Day(NamedTuple):
    number: int  # from 0
    since_1970: int
    ids: list[str]  # of each product
    arrival: np.ndarray  # of each product under that id, as a day's number
    searches: Searches
    has_scopes: bool = False

    @property
    def search_prefix(self) -> str:
        return f"{self.number}-"

    def user_id(self, search: int) -> str:
        return f"{USER_PREFIX}{self.searches.people[search]}"

    def search_id(self, search: int) -> str:
        return f"{self.search_prefix}{search}"

    def typed(self, search: int, query: str) -> str:
        return unseen_wording(query, self.search_id(search)) if self.searches.is_unseen[search] else query

    def scope(self, search: int) -> str | None:
        return SCOPES[self.searches.scopes[search]] if self.has_scopes else None


class Served(NamedTuple):
    """Searches × positions."""

    candidates: np.ndarray  # places in the query's matches, or NO_HIT
    slots: np.ndarray  # places in SLOTS
    swapped: np.ndarray
    propensities: np.ndarray
    version: str | None = None

    @classmethod
    def plainly(cls, candidates: np.ndarray) -> Served:
        shape = candidates.shape
        return cls(candidates, np.zeros(shape, int), np.zeros(shape, bool), np.ones(shape))


class Logged(NamedTuple):
    """A day as the logs have it, hostile traffic included."""

    day: Day
    served: Served
    clicks: np.ndarray  # searches × positions


class Policy(Protocol):
    def serve(self, day: Day) -> Served: ...

    def learn(self, logged: Logged, write_log: Callable[[], Path]) -> None:
        """The day's log file is written only for a policy that calls `write_log`."""
