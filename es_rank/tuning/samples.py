"""Split the evidence into what a ranking learns from, what chooses a setting, and what confirms the choice."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.signals.privacy import common_queries
from es_rank.signals.weigh import weigh_until
from es_rank.stored.model import Model
from es_rank.tables.database import Table
from es_rank.traffic.guarded import guarded
from es_rank.tuning.click_rates import click_rates
from es_rank.tuning.grades import ScopedGrades
from es_rank.tuning.querying import MAX_SEARCHES, Matches, Search, logged_searches, ranked_pages
from es_rank.tuning.replay import Replay
from es_rank.tuning.served import Served, what_served

HELD_OUT = 0.15  # of the days, once to choose and once to confirm
MIN_DAYS = 3
MIN_JUDGED_QUERIES = 10


class Sample(NamedTuple):
    """What each candidate is worth, as searches × candidates."""

    weights: np.ndarray  # of each search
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
    nameable: Container[Search]  # those whose query the advice may quote
    scope: str | None  # the one that was asked for


class _Split(NamedTuple):
    """The last day of each part. The confirming part is all that follows."""

    learning: int
    choosing: int


def from_logs(
    daily: Table,
    catalogue: Catalogue,
    matches: Matches,
    config: Config,
    today: int,
    models: Sequence[Model] = (),
    scope: str | None = None,
) -> Experiment:
    """The ranking learns from the earliest days, the next choose, and the latest confirm.

    It learns from every scope, as an update does, even if only one is replayed.
    """
    ranked = ranked_pages(daily, scope)
    last_of, served = _split(ranked, today), what_served(ranked, models, config, today)
    searches = sorted(logged_searches(ranked, list(matches))[:MAX_SEARCHES], key=_in_order_of(matches))
    replay = Replay.learned_until(last_of.learning, daily, catalogue, matches, config, searches, served.setting)
    # All the logs give the best examination curve for correcting the held-out clicks.
    weighed = weigh_until(daily, config, today)
    cells = guarded(weighed.cells, weighed.pairs)

    def sample(after: int, up_to: int) -> Sample:
        found = click_rates(cells, replay, after, up_to)
        return Sample(found.examinations.sum(axis=1), found.rates, found.variance, found.examinations > 0)

    return Experiment(
        replay,
        served,
        choosing=sample(last_of.learning, last_of.choosing),
        confirming=sample(last_of.choosing, today),
        measure="clicks",
        nameable=set(daily.database.rows(f"FROM {common_queries(weighed.pairs.sums, config)}")),
        scope=scope,
    )


def from_judgments(
    daily: Table,
    catalogue: Catalogue,
    matches: Matches,
    config: Config,
    today: int,
    models: Sequence[Model],
    scope: str | None,
    grades: ScopedGrades,
) -> Experiment:
    """Half of the queries choose, and the other half confirm. An unjudged result is worth nothing."""
    if len(matches) < MIN_JUDGED_QUERIES:
        raise LogError(
            f"Tuning needs {MIN_JUDGED_QUERIES} judged queries that match something, and there are {len(matches)}."
        )
    ranked = ranked_pages(daily, scope)
    grades = _with_logged_scopes(grades, logged_searches(ranked, list(matches)), scope)
    searches, served = [each for each in grades if each.query in matches], what_served(ranked, models, config, today)
    replay = Replay.learned_until(today, daily, catalogue, matches, config, searches, served.setting)
    values = replay.tabulate(lambda search, match: grades[search].get(match.id, 0))
    is_judged = replay.tabulate(lambda search, match: match.id in grades[search]).astype(bool)
    # A query is in the same half in every scope, or what chose a setting would also confirm it.
    odd = np.array(list(map(_in_order_of(matches), searches))) % 2
    return Experiment(
        replay,
        served,
        choosing=Sample(weights=odd, values=values, variance=None, supported=is_judged),
        confirming=Sample(weights=1 - odd, values=values, variance=None, supported=is_judged),
        measure="judged relevance",
        nameable=grades,  # the user's own queries, and so not private
        scope=scope,
    )


def _with_logged_scopes(grades: ScopedGrades, logged: list[Search], scope: str | None) -> ScopedGrades:
    """Grades that name no scope are of the one that was asked for, or else of their query's busiest."""
    busiest, is_logged = dict(reversed(logged)), set(logged)
    unscoped = {
        Search(search.query, scope or busiest.get(search.query)): graded
        for search, graded in grades.items()
        if search.scope is None and search not in is_logged
    }
    return unscoped | {search: graded for search, graded in grades.items() if search.scope or search in is_logged}


def _in_order_of(matches: Matches) -> Callable[[Search], int]:
    numbers = {query: number for number, query in enumerate(matches)}
    return lambda search: numbers[search.query]


def _split(daily: Table, today: int) -> _Split:
    rows = daily.database.rows(f"SELECT DISTINCT day FROM {daily} WHERE day <= ? AND impressions > 0", today)
    days = sorted(day for (day,) in rows)
    if len(days) < MIN_DAYS:
        raise LogError(
            f"The logs cannot support a choice: tuning needs impressions on {MIN_DAYS} days, and they have {len(days)}."
        )
    held_out = max(1, round(HELD_OUT * len(days)))
    return _Split(learning=days[-2 * held_out - 1], choosing=days[-held_out - 1])
