"""Split the evidence into what a ranking learns from, what chooses a setting, and what confirms the choice."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.offline.datasets import Grades
from es_rank.signals.privacy import common_queries
from es_rank.signals.weigh import weigh_until
from es_rank.stored.model import Model
from es_rank.tables.database import Table
from es_rank.tuning.click_rates import click_rates
from es_rank.tuning.querying import Matches
from es_rank.tuning.replay import Replay
from es_rank.tuning.served import Served, what_served

HELD_OUT = 0.15  # of the days, once to choose and once to confirm
MIN_DAYS = 3
MIN_JUDGED_QUERIES = 10


class Sample(NamedTuple):
    """What each candidate is worth, as queries × candidates."""

    weights: np.ndarray  # of each query
    values: np.ndarray
    variance: np.ndarray | None  # None where the values are exact, and chance lies in which queries were judged
    supported: np.ndarray  # whether the sample says anything about the candidate


@dataclass(frozen=True)
class Experiment:
    replay: Replay
    served: Served
    choosing: Sample
    confirming: Sample
    measure: str  # what the samples' values are
    nameable: Container[str]  # the queries that the advice may quote


class _Split(NamedTuple):
    """The last day of each part. The confirming part is all that follows."""

    learning: int
    choosing: int


def from_logs(
    daily: Table, catalogue: Catalogue, matches: Matches, config: Config, today: int, models: Sequence[Model] = ()
) -> Experiment:
    """The ranking learns from the earliest days, the next choose, and the latest confirm."""
    last_of = _split(daily, today)
    served = what_served(daily, models, config, today)
    replay = Replay.learned_until(last_of.learning, daily, catalogue, matches, config, served.setting)
    # All the logs give the best examination curve for correcting the held-out clicks.
    weighed = weigh_until(daily, config, today)

    def sample(after: int, up_to: int) -> Sample:
        found = click_rates(weighed.cells, replay, after, up_to)
        return Sample(found.examinations.sum(axis=1), found.rates, found.variance, found.examinations > 0)

    return Experiment(
        replay,
        served,
        choosing=sample(last_of.learning, last_of.choosing),
        confirming=sample(last_of.choosing, today),
        measure="clicks",
        nameable=set(common_queries(weighed, config).arrow()["query"].to_pylist()),
    )


def from_judgments(
    daily: Table,
    catalogue: Catalogue,
    matches: Matches,
    config: Config,
    today: int,
    models: Sequence[Model],
    grades: Grades,
) -> Experiment:
    """Half of the queries choose, and the other half confirm. An unjudged result is worth nothing."""
    if len(matches) < MIN_JUDGED_QUERIES:
        raise LogError(
            f"Tuning needs {MIN_JUDGED_QUERIES} judged queries that match something, and there are {len(matches)}."
        )
    served = what_served(daily, models, config, today)
    replay = Replay.learned_until(today, daily, catalogue, matches, config, served.setting)
    values = replay.tabulate(lambda query, match: grades[query].get(match.id, 0))
    is_judged = replay.tabulate(lambda query, match: match.id in grades[query]).astype(bool)
    odd = np.arange(len(matches)) % 2
    return Experiment(
        replay,
        served,
        choosing=Sample(weights=odd, values=values, variance=None, supported=is_judged),
        confirming=Sample(weights=1 - odd, values=values, variance=None, supported=is_judged),
        measure="judged relevance",
        nameable=grades,  # the user's own queries, and so not private
    )


def _split(daily: Table, today: int) -> _Split:
    rows = daily.database.rows(f"SELECT DISTINCT day FROM {daily} WHERE day <= ? AND impressions > 0", today)
    days = sorted(day for (day,) in rows)
    if len(days) < MIN_DAYS:
        raise LogError(
            f"The logs cannot support a choice: tuning needs impressions on {MIN_DAYS} days, and they have {len(days)}."
        )
    held_out = max(1, round(HELD_OUT * len(days)))
    return _Split(learning=days[-2 * held_out - 1], choosing=days[-held_out - 1])
