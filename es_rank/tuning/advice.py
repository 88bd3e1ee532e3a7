"""Replay a grid of settings on evidence that they did not learn from.

A setting is chosen on one sample and must then win on another, so luck in a large grid is not taken for gain.
"""

import itertools
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.offline.ranking import Learned, Match
from es_rank.scoring.popularity import Popularity

TOP = 10
HALF_LIVES, WS, W_QUERIES, K_FACTORS = (
    (7.0, 30.0, 90.0),
    (0.0, 0.15, 0.3, 0.6, 1.0),
    (0.0, 1.0, 3.0, 7.0),
    (0.5, 2.0),
)
MIN_GAIN = 0.005
MAX_UNSUPPORTED = 0.5
# Of the settings with this share of the best gain, the one that changes least is preferred.
NEAR_BEST = 0.95


class Setting(NamedTuple):
    w: float
    k: float | None
    w_query: float
    half_life_days: float


class Sample(NamedTuple):
    """Queries × candidates. Without `variance`, the queries are the sample and the values are exact."""

    weights: np.ndarray  # of each query
    values: np.ndarray
    variance: np.ndarray | None
    supported: np.ndarray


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


class Replay:
    def __init__(
        self, matches: Mapping[str, Sequence[Match]], learned: Mapping[float, Learned], config: Config
    ) -> None:
        self.matches, self._learned, self._config = matches, learned, config
        self.current = Setting(config.w, config.k, config.w_query, config.half_life_days)
        self.width = max(TOP, *map(len, matches.values()))
        self._relevance = self.grid([[each.relevance for each in row] for row in matches.values()])
        numbers: dict[str, int] = {}
        self._documents = self.grid(
            [[numbers.setdefault(each.id, len(numbers) + 1) for each in row] for row in matches.values()]
        )
        self._candidates = len(numbers)
        fit = learned[config.half_life_days].model.fit
        self._attention = np.resize(np.r_[fit.examination, 1 / np.arange(len(fit.examination) + 1, TOP + 1)], TOP)
        self._ks = [config.k, *(float(f"{(config.k or fit.k) * factor:.3g}") for factor in K_FACTORS)]
        self._pops, self._query_multipliers = (
            cache(self._work_out_pops),
            cache(self._work_out_query_multipliers),
        )

    def grid(self, rows: Sequence[Sequence[float]]) -> np.ndarray:
        return np.array([[*row, *[0] * (self.width - len(row))] for row in rows], float)

    def settings(self) -> list[Setting]:
        now = self.current
        axes = sorted({*WS, now.w}), self._ks, sorted({*W_QUERIES, now.w_query}), sorted(self._learned)
        return [each for each in itertools.starmap(Setting, itertools.product(*axes)) if each.w or each.k == now.k]

    def attention(self, setting: Setting) -> np.ndarray:
        """How much each candidate would be examined."""
        w, k, w_query, half_life = setting
        scores = self._relevance * (1 + w * self._pops(k, half_life)) * self._query_multipliers(w_query, half_life)
        attention = np.zeros(scores.shape)
        np.put_along_axis(attention, np.argsort(-scores, axis=1, kind="stable")[:, :TOP], self._attention, axis=1)
        return np.asarray(attention * (self._documents > 0))

    def coverage(self, attention: np.ndarray) -> float:
        return len(np.unique(self._documents[attention > 0])) / self._candidates

    def _work_out_pops(self, k: float | None, half_life: float) -> np.ndarray:
        learned = self._learned[half_life]
        popularity = Popularity.of(learned.model.fit, self._config.replace(k=k))
        return self.grid([[popularity(learned.values(each)[0]) for each in row] for row in self.matches.values()])

    def _work_out_query_multipliers(self, w_query: float, half_life: float) -> np.ndarray:
        config = self._config.replace(w_query=w_query)
        weights = [self._learned[half_life].boost(config, query).weights for query in self.matches]
        return self.grid(
            [[own.get(each.id, 1) for each in row] for own, row in zip(weights, self.matches.values(), strict=True)]
        )


def advise(replay: Replay, choosing: Sample, confirming: Sample, nameable: Container[str] = ()) -> Advice:
    """Every query counts, and only those in `nameable` are named."""
    now, usual = replay.current, replay.attention(replay.current)
    gains, trials = {}, {}
    for setting in replay.settings():
        attention = replay.attention(setting)
        gains[setting] = _gain(attention, usual, choosing)[0]
        gain, error = _gain(attention, usual, confirming)
        weighted = confirming.weights[:, None] * attention
        unsupported = float(weighted[~confirming.supported].sum() / max(weighted.sum(), 1e-12))
        trials[setting] = Trial(
            setting._asdict(),
            gain,
            gain - 1.96 * error,
            gain + 1.96 * error,
            replay.coverage(attention),
            unsupported,
        )

    def changes(setting: Setting) -> dict[str, float | None]:
        return {name: value for name, value in setting._asdict().items() if value != getattr(now, name)}

    near_best = [setting for setting, gain in gains.items() if gain >= NEAR_BEST * max(gains.values())]
    chosen = min(near_best, key=lambda setting: (len(changes(setting)), -gains[setting]))
    best = trials[chosen]
    is_better = best.low > 0 and best.gain >= MIN_GAIN and best.unsupported <= MAX_UNSUPPORTED
    entered = ((replay.attention(chosen) > 0) & (usual == 0)).sum(axis=1)
    queries = list(replay.matches)
    most = [n for n in np.argsort(-entered, kind="stable") if is_better and entered[n] and queries[n] in nameable]
    return Advice(
        _verdict(best, is_better),
        changes(chosen) if is_better else {},
        trials[now],
        best,
        list(trials.values()),
        [(queries[n], int(entered[n])) for n in most[:10]],
    )


def _gain(attention: np.ndarray, usual: np.ndarray, sample: Sample) -> tuple[float, float]:
    """The relative gain, and its standard error."""
    moved = sample.weights[:, None] * (attention - usual)
    by_query = (moved * sample.values).sum(axis=1)
    if sample.variance is not None:
        variance = (moved**2 * sample.variance).sum()
    else:
        counted = by_query[sample.weights > 0]
        variance = len(counted) * counted.var(ddof=1)
    base = max((sample.weights[:, None] * usual * sample.values).sum(), 1e-12)
    return float(by_query.sum() / base), float(np.sqrt(variance) / base)


def _verdict(best: Trial, is_better: bool) -> str:
    interval = f"{best.gain:+.1%} (95% interval {best.low:+.1%} to {best.high:+.1%})"
    if is_better:
        return f"Change the settings below. On evidence that played no part in choosing them, they gain {interval}."
    if best.unsupported > MAX_UNSUPPORTED:
        cause = f"it says nothing about {best.unsupported:.0%} of what would be shown"
        return f"The evidence cannot support a choice: {cause}. Keep what you have, and log more exploration."
    if best.high - best.low > 0.1:
        return f"The evidence cannot support a choice: the best candidate gains {interval}. Keep what you have."
    return f"Keep what you have. No setting is clearly better; the best candidate gains {interval}."
