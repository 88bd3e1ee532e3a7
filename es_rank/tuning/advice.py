"""Try a grid of settings on evidence that they did not learn from.

What served the logs is the incumbent. The user's own settings challenge it, then the best of the grid, then the best
under each wider cap. A challenger is chosen on one sample and must win on another, so luck in a large grid is not
taken for gain.
"""

from collections import Counter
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
    is_supported: bool  # whether the sample says enough to act on the gain

    def wins_by(self, margin: float) -> bool:
        return self.low > 0 and self.gain >= margin and self.is_supported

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
    changed_queries: list[tuple[str, int]]  # with how many of the top ten are new, in the scope where most are
    scope: str | None  # the one that was asked for
    notes: list[str]


class _Gain(NamedTuple):
    """As shares of what the incumbent earns."""

    value: float
    standard_error: float


def advise(experiment: Experiment) -> Advice:
    replay, (served, launched, notes) = experiment.replay, experiment.served
    usual = replay.attention(served)
    worth, trials = {}, {}
    for setting in dict.fromkeys([*replay.settings(), served]):
        attention = replay.attention(setting)
        worth[setting] = _earned(attention, experiment.choosing)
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
        scope=experiment.scope,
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
    gain = _gain(attention, usual, sample)
    low, unsupported = gain.value - Z_95 * gain.standard_error, _unsupported(attention, sample)
    # Plain search explores nothing, so much of any other page is unknown. That is no bar to a gain which would stand
    # even if the unknown results earned nothing.
    guessed = _earned(attention * ~sample.supported, sample) / max(_earned(usual, sample), _TINY)
    stands_anyway = low > guessed and _unsupported(usual, sample) <= MAX_UNSUPPORTED
    return Trial(
        setting=setting._asdict(),
        gain=gain.value,
        low=low,
        high=gain.value + Z_95 * gain.standard_error,
        coverage=experiment.replay.coverage(attention),
        unsupported=unsupported,
        is_supported=unsupported <= MAX_UNSUPPORTED or stands_anyway,
    )


def _earned(attention: np.ndarray, sample: Sample) -> float:
    return float(sample.weights @ (attention * sample.values).sum(axis=1))


def _unsupported(attention: np.ndarray, sample: Sample) -> float:
    weighted = sample.weights[:, None] * attention
    return float(weighted[~sample.supported].sum() / max(weighted.sum(), _TINY))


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
    earned = max(_earned(usual, sample), _TINY)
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
    changed: Counter[str] = Counter()
    for search, count in zip(experiment.replay.searches, entered, strict=True):
        if count and search in experiment.nameable:
            changed[search.query] = max(changed[search.query], count)
    return changed.most_common(NAMED_QUERIES)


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
    if not best.is_supported:
        cause = f"it says nothing about {best.unsupported:.0%} of what would be shown"
        remedy = "Log more exploration." if launched else "Try it on a share of your traffic."
        return f"The evidence cannot support a choice: {cause}. {keep} {remedy}"
    if best.high - best.low > MAX_INTERVAL:
        return f"The evidence cannot support a choice: the best candidate gains {best.interval()}. {keep}"
    return f"{keep} No setting is clearly better; the best candidate gains {best.interval()}."
