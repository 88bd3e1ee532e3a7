"""Try a grid of settings on evidence that they did not learn from.

A setting is chosen on one sample and must then win on another, so luck in a large grid is not taken for gain.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from es_rank.tuning.replay import Setting
from es_rank.tuning.samples import Experiment, Sample

MIN_GAIN = 0.005
MAX_UNSUPPORTED = 0.5
MAX_INTERVAL = 0.1  # one that is wider says too little to choose by
# Of the settings with this share of the best gain, the one that changes least is preferred.
NEAR_BEST = 0.95
NAMED_QUERIES = 10
Z_95 = 1.96
_TINY = 1e-12


@dataclass(frozen=True)
class Trial:
    """Gains are against the current settings, on the confirming sample, with a 95% interval."""

    setting: dict[str, float | None]
    gain: float
    low: float
    high: float
    coverage: float
    unsupported: float  # the share of attention that would go to results which the sample says nothing about


@dataclass(frozen=True)
class Advice:
    verdict: str
    changes: dict[str, float | None]
    current: Trial
    best: Trial
    trials: list[Trial]
    changed_queries: list[tuple[str, int]]  # with how many of the top ten are new


class _Gain(NamedTuple):
    """As shares of what the current settings earn."""

    value: float
    standard_error: float


def advise(experiment: Experiment) -> Advice:
    replay = experiment.replay
    usual = replay.attention(replay.current)
    choosing_gains, trials = {}, {}
    for setting in replay.settings():
        attention = replay.attention(setting)
        choosing_gains[setting] = _gain(attention, usual, experiment.choosing).value
        trials[setting] = _trial(experiment, setting, attention, usual)

    chosen = _choose(choosing_gains, replay.current)
    best = trials[chosen]
    is_better = best.low > 0 and best.gain >= MIN_GAIN and best.unsupported <= MAX_UNSUPPORTED
    return Advice(
        verdict=_verdict(best, is_better=is_better),
        changes=_changes(chosen, replay.current) if is_better else {},
        current=trials[replay.current],
        best=best,
        trials=list(trials.values()),
        changed_queries=_most_changed(experiment, replay.attention(chosen), usual) if is_better else [],
    )


def _trial(experiment: Experiment, setting: Setting, attention: np.ndarray, usual: np.ndarray) -> Trial:
    sample = experiment.confirming
    gain, weighted = _gain(attention, usual, sample), sample.weights[:, None] * attention
    return Trial(
        setting=setting._asdict(),
        gain=gain.value,
        low=gain.value - Z_95 * gain.standard_error,
        high=gain.value + Z_95 * gain.standard_error,
        coverage=experiment.replay.coverage(attention),
        unsupported=float(weighted[~sample.supported].sum() / max(weighted.sum(), _TINY)),
    )


def _gain(attention: np.ndarray, usual: np.ndarray, sample: Sample) -> _Gain:
    """The gain is Σ moved·value, over the attention that moves to or from each candidate.

    Where values are noisy, its variance is Σ moved²·variance. Where they are exact, the n queries are the sample, and
    its variance is n times that between them.
    """
    moved = sample.weights[:, None] * (attention - usual)
    by_query = (moved * sample.values).sum(axis=1)
    if sample.variance is not None:
        variance = (moved**2 * sample.variance).sum()
    else:
        counted = by_query[sample.weights > 0]
        variance = len(counted) * counted.var(ddof=1)
    earned = max((sample.weights[:, None] * usual * sample.values).sum(), _TINY)
    return _Gain(float(by_query.sum() / earned), float(np.sqrt(variance) / earned))


def _choose(gains: Mapping[Setting, float], current: Setting) -> Setting:
    enough = NEAR_BEST * max(gains.values())
    near_best = [setting for setting, gain in gains.items() if gain >= enough]
    return min(near_best, key=lambda setting: (len(_changes(setting, current)), -gains[setting]))


def _changes(setting: Setting, current: Setting) -> dict[str, float | None]:
    return {name: value for name, value in setting._asdict().items() if value != getattr(current, name)}


def _most_changed(experiment: Experiment, attention: np.ndarray, usual: np.ndarray) -> list[tuple[str, int]]:
    entered = ((attention > 0) & (usual == 0)).sum(axis=1).tolist()
    changed = [
        (query, count)
        for query, count in zip(experiment.replay.matches, entered, strict=True)
        if count and query in experiment.nameable
    ]
    return sorted(changed, key=lambda each: each[1], reverse=True)[:NAMED_QUERIES]


def _verdict(best: Trial, *, is_better: bool) -> str:
    interval = f"{best.gain:+.1%} (95% interval {best.low:+.1%} to {best.high:+.1%})"
    if is_better:
        return f"Change the settings below. On evidence that played no part in choosing them, they gain {interval}."
    if best.unsupported > MAX_UNSUPPORTED:
        cause = f"it says nothing about {best.unsupported:.0%} of what would be shown"
        return f"The evidence cannot support a choice: {cause}. Keep what you have, and log more exploration."
    if best.high - best.low > MAX_INTERVAL:
        return f"The evidence cannot support a choice: the best candidate gains {interval}. Keep what you have."
    return f"Keep what you have. No setting is clearly better; the best candidate gains {interval}."
