"""Try a grid of settings on evidence that they did not learn from.

What served the logs is the incumbent. The user's own settings challenge it, then the best of the grid, then the best
under each wider cap. A challenger is chosen on one sample and must win on another, so luck in a large grid is not
taken for gain.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.tuning.replay import Setting
from es_rank.tuning.samples import Experiment, Sample

MIN_GAIN = 0.005
# A wider cap lets clicks overrule more relevance, which has risks that a replay does not see.
MIN_GAIN_OF_WIDER_CAP = 0.02
MAX_UNSUPPORTED = 0.5
MAX_INTERVAL = 0.1  # one that is wider says too little to choose by
# Of the settings with this share of the best gain, the one that changes least is preferred.
NEAR_BEST = 0.95
NAMED_QUERIES = 10
Z_95 = 1.96
_TINY = 1e-12


@dataclass(frozen=True)
class Trial:
    """Gains are against what served the logs, on the confirming sample, with a 95% interval."""

    setting: dict[str, float | None]
    gain: float
    low: float
    high: float
    coverage: float
    unsupported: float  # the share of attention that would go to results which the sample says nothing about

    def wins_by(self, margin: float) -> bool:
        return self.low > 0 and self.gain >= margin and self.unsupported <= MAX_UNSUPPORTED

    def interval(self) -> str:
        return f"{self.gain:+.1%} (95% interval {self.low:+.1%} to {self.high:+.1%})"


@dataclass(frozen=True)
class Advice:
    verdict: str
    changes: dict[str, float | None]  # to the user's settings
    launched: bool  # whether es_rank served the logs
    recommended: bool  # whether `best` should replace what served them
    current: Trial  # what served them
    configured: Trial  # the user's settings
    best: Trial
    trials: list[Trial]
    changed_queries: list[tuple[str, int]]  # with how many of the top ten are new
    notes: list[str]


class _Gain(NamedTuple):
    """As shares of what the incumbent earns."""

    value: float
    standard_error: float


def advise(experiment: Experiment) -> Advice:
    replay, (served, launched, notes) = experiment.replay, experiment.served
    usual, choosing = replay.attention(served), experiment.choosing
    worth, trials = {}, {}
    for setting in dict.fromkeys([*replay.settings(), served]):
        attention = replay.attention(setting)
        worth[setting] = float(choosing.weights @ (attention * choosing.values).sum(axis=1))
        trials[setting] = _trial(experiment, setting, attention, usual)

    usual_cap = max(Config().w_query, served.w_query, replay.current.w_query)
    winner = _winner(experiment, worth, usual_cap)
    recommended = winner != served
    best = trials[winner if recommended else _choose(worth, served, replay.current, usual_cap)]
    changes = _changes(winner, replay.current) if recommended or launched else {}
    configured = trials[replay.current]
    return Advice(
        verdict=(
            _verdict_to_change(best, changes, launched=launched)
            if recommended
            else _verdict_to_stay(best, configured if changes else None, launched=launched)
        ),
        changes=changes,
        launched=launched,
        recommended=recommended,
        current=trials[served],
        configured=configured,
        best=best,
        trials=list(trials.values()),
        changed_queries=_most_changed(experiment, replay.attention(winner), usual),
        notes=list(notes),
    )


def _winner(experiment: Experiment, worth: Mapping[Setting, float], usual_cap: float) -> Setting:
    replay = experiment.replay

    def better(incumbent: Setting, challenger: Setting) -> Setting:
        trial = _trial(experiment, challenger, replay.attention(challenger), replay.attention(incumbent))
        is_wider = challenger.w_query > max(incumbent.w_query, usual_cap)
        return challenger if trial.wins_by(MIN_GAIN_OF_WIDER_CAP if is_wider else MIN_GAIN) else incumbent

    winner = better(experiment.served.setting, replay.current)
    for cap in sorted({max(setting.w_query, usual_cap) for setting in worth}):
        winner = better(winner, _choose(worth, winner, replay.current, cap))
    return winner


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


def _choose(worth: Mapping[Setting, float], incumbent: Setting, own: Setting, cap: float) -> Setting:
    gains = {setting: value - worth[incumbent] for setting, value in worth.items() if setting.w_query <= cap}
    enough = NEAR_BEST * max(gains.values())
    near_best = [setting for setting, gain in gains.items() if gain >= enough]
    return min(near_best, key=lambda setting: (len(_changes(setting, own)), -gains[setting]))


def _changes(setting: Setting, own: Setting) -> dict[str, float | None]:
    return {name: value for name, value in setting._asdict().items() if value != getattr(own, name)}


def _most_changed(experiment: Experiment, attention: np.ndarray, usual: np.ndarray) -> list[tuple[str, int]]:
    entered = ((attention > 0) & (usual == 0)).sum(axis=1).tolist()
    changed = [
        (query, count)
        for query, count in zip(experiment.replay.matches, entered, strict=True)
        if count and query in experiment.nameable
    ]
    return sorted(changed, key=lambda each: each[1], reverse=True)[:NAMED_QUERIES]


def _verdict_to_change(best: Trial, changes: Mapping[str, float | None], *, launched: bool) -> str:
    gain = f"On evidence that played no part in choosing them, they gain {best.interval()}"
    if not launched:
        *others, last = [f"{name} = {value:g}" for name, value in best.setting.items() if value is not None]
        return f"Launch with {', '.join(others)} and {last}. {gain} over plain search, which served the logs."
    action = "Change the settings below" if changes else "Publish your settings with `es-rank update`"
    return f"{action}. {gain} over those that served the logs."


def _verdict_to_stay(best: Trial, edited: Trial | None, *, launched: bool) -> str:
    keep = "Keep what you have."
    if not launched:
        keep = "The logs do not show that launching would beat plain search, which served them."
    elif edited:
        keep = f"Keep the settings that served the logs. Yours differ, and against them gain {edited.interval()}."
    if best.unsupported > MAX_UNSUPPORTED:
        cause = f"it says nothing about {best.unsupported:.0%} of what would be shown"
        return f"The evidence cannot support a choice: {cause}. {keep} Log more exploration."
    if best.high - best.low > MAX_INTERVAL:
        return f"The evidence cannot support a choice: the best candidate gains {best.interval()}. {keep}"
    return f"{keep} No setting is clearly better; the best candidate gains {best.interval()}."
