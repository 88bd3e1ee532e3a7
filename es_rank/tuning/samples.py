"""Split logs by time into what a ranking learns from and what it is judged on."""

from collections.abc import Mapping, Sequence

import numpy as np

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.offline.ranking import Learned, Match, learn
from es_rank.signals.weigh import weigh
from es_rank.stored.queries import NO_EVIDENCE
from es_rank.tables.database import Database
from es_rank.tuning.advice import HALF_LIVES, Replay, Sample

HELD_OUT = 0.15  # of the days, once to choose and once to confirm
MIN_DAYS, MIN_JUDGED_QUERIES = 3, 10
# With fewer examinations than this, a result's value leans on what earlier logs predicted.
FULL_SUPPORT = 2.0

Matches = Mapping[str, Sequence[Match]]


def from_logs(database: Database, matches: Matches, config: Config, today: int) -> tuple[Replay, Sample, Sample]:
    """Needs the tables `counts` and `catalogue`, and leaves `pairs` as of today."""
    days = [
        day
        for (day,) in database.rows(
            "SELECT DISTINCT day FROM counts WHERE day <= ? AND impressions > 0 ORDER BY day", today
        )
    ]
    if len(days) < MIN_DAYS:
        raise LogError(
            f"The logs cannot support a choice: tuning needs impressions on {MIN_DAYS} days, and they have {len(days)}."
        )
    held_out = max(1, round(HELD_OUT * len(days)))
    learnt_to, chosen_to = days[-2 * held_out - 1], days[-held_out - 1]
    replay = _replay(database, matches, config, learnt_to)
    earlier = learn(database, weigh(database, config, learnt_to), config)
    weigh(database, config, today)
    return replay, *(_clicks(database, replay, earlier, *span) for span in ((learnt_to, chosen_to), (chosen_to, today)))  # type: ignore[return-value]


def from_judgments(
    database: Database,
    matches: Matches,
    config: Config,
    today: int,
    grades: Mapping[str, Mapping[str, float]],
) -> tuple[Replay, Sample, Sample]:
    """Half of the queries choose, and the other half confirm. An unjudged result is worth nothing."""
    if len(matches) < MIN_JUDGED_QUERIES:
        raise LogError(
            f"Tuning needs {MIN_JUDGED_QUERIES} judged queries that match something, and there are {len(matches)}."
        )
    replay = _replay(database, matches, config, today)
    values = replay.grid([[grades[query].get(each.id, 0) for each in row] for query, row in matches.items()])
    judged = replay.grid([[each.id in grades[query] for each in row] for query, row in matches.items()]) > 0
    odd = np.arange(len(matches)) % 2
    return replay, Sample(odd, values, None, judged), Sample(1 - odd, values, None, judged)


def _replay(database: Database, matches: Matches, config: Config, day: int) -> Replay:
    configs = {days: config.replace(half_life_days=days, lambda_max=0) for days in {*HALF_LIVES, config.half_life_days}}
    return Replay(
        matches,
        {days: learn(database, weigh(database, each, day), each) for days, each in configs.items()},
        config,
    )


def _clicks(database: Database, replay: Replay, earlier: Learned, after: int, up_to: int) -> Sample:
    """Each result's click rate between two days: doubly robust (Oosterhuis, 2023), around an earlier estimate."""
    database.put("tuned", {"query": list(replay.matches)})
    rows = database.rows(
        """SELECT query, doc_id, sum(least(clicks, impressions)), sum(impressions * coalesce(examined, 1))
           FROM usable SEMI JOIN tuned USING (query) LEFT JOIN curve USING (position)
           WHERE day > ? AND day <= ? GROUP BY ALL""",
        after,
        up_to,
    )
    seen = {row[:2]: row[2:] for row in rows}
    clicks, examinations = (
        replay.grid(
            [[seen.get((query, each.id), (0, 0))[column] for each in row] for query, row in replay.matches.items()]
        )
        for column in (0, 1)
    )
    fit = earlier.model.fit
    shape = fit.pair_prior * fit.pair_strength
    known = {
        (query, key): (shape + got) / (shape + looked * fit.pair_prior)
        for query in replay.matches
        for key, got, looked in zip(*earlier.evidence.get(query, NO_EVIDENCE)[:3], strict=True)
    }
    lifts = replay.grid([[known.get((query, each.id), 0) for each in row] for query, row in replay.matches.items()])
    # Results that were new to the logs tell what a result never shown is worth.
    overall = clicks.sum() / max((examinations * np.where(lifts > 0, lifts, 1)).sum(), 1e-9)
    unseen = (clicks[lifts == 0].sum() + overall) / (examinations[lifts == 0].sum() + 1)
    guess = np.where(lifts > 0, lifts * overall, unseen)
    support = np.maximum(examinations, FULL_SUPPORT)
    variance = (
        np.maximum(clicks, examinations * guess) / support**2 + (1 - examinations / support) ** 2 * guess**2 / shape
    )
    return Sample(
        examinations.sum(axis=1),
        guess + (clicks - examinations * guess) / support,
        variance,
        examinations > 0,
    )
