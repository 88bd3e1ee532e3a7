"""Estimate how often each position is examined, relative to the first.

An item that was shown at several positions spreads its clicks over them in proportion to impressions times
examination, whatever its appeal: the conditional Poisson likelihood of Hausman, Hall and Griliches (1984).
A Gaussian prior around the default curve fills in where the logs say little.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

MAX_ESTIMATED = 30
# Standard errors of log examination, averaged over the positions.
NEGLIGIBLE_ERROR, MEASURED_ERROR, LEANING_ERROR = 0.005, 0.15, 0.6

Source = Literal["measured", "partly measured", "default", "configured"]


class Cells(NamedTuple):
    """Impressions and clicks, as items × positions."""

    impressions: np.ndarray
    clicks: np.ndarray


@dataclass(frozen=True)
class Examination:
    """A curve from position 1, with its 95% interval where it was estimated."""

    source: Source
    curve: list[float]
    low: list[float] | None = None
    high: list[float] | None = None

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Past its end, the curve falls as the default does."""
        within = np.minimum(positions, len(self.curve))
        return np.asarray(np.array(self.curve)[within - 1] * default_curve(positions) / default_curve(within))


class _Posterior(NamedTuple):
    """Of log examination less the default's, from position 2."""

    mean: np.ndarray
    covariance: np.ndarray

    @property
    def level_variance(self) -> float:
        return float(self.covariance.mean())


def default_curve(positions: np.ndarray) -> np.ndarray:
    return np.asarray(1 / positions)


def estimate(within_ranking: Cells, pooled: Callable[[], Cells] | None = None) -> Examination:
    """`within_ranking` compares positions only while the ranking stood still; `pooled` also across days.

    Pooling is more precise, but a ranker that learns from clicks moves items because of their luck, which
    corrupts it. So it is used only where the safe estimate is good enough to vouch for it (a Hausman test).
    """
    default = default_curve(np.arange(1, within_ranking.clicks.shape[1] + 1))
    if len(default) < 2 or not within_ranking.clicks.any():
        return Examination("default", _rounded(default))
    posterior = _posterior(within_ranking, default)
    if pooled is not None and NEGLIGIBLE_ERROR**2 < posterior.level_variance < MEASURED_ERROR**2:
        wider = _posterior(pooled(), default)
        gap = (wider.mean - posterior.mean).mean()
        if gap**2 < 4 * (posterior.level_variance - wider.level_variance):
            posterior = wider
    curve = default * np.exp(np.r_[0, posterior.mean])
    errors = np.r_[0, np.sqrt(np.diag(posterior.covariance))]
    typical = float(errors[1:10].mean())
    return Examination(
        "measured" if typical < MEASURED_ERROR else "partly measured" if typical < LEANING_ERROR else "default",
        *(_rounded(curve * np.exp(sign * 1.96 * errors)) for sign in (0, -1, 1)),
    )


def _posterior(cells: Cells, default: np.ndarray) -> _Posterior:
    priors = _priors(len(default))
    loosest = np.linalg.inv(priors[-1])
    item_clicks, position_clicks = cells.clicks.sum(axis=1), cells.clicks.sum(axis=0)
    point = np.zeros(len(default) - 1)
    for _ in range(50):
        shares = cells.impressions * (default * np.exp(np.r_[0, point]))
        shares /= shares.sum(axis=1, keepdims=True)
        expected = item_clicks @ shares
        information = (np.diag(expected) - (shares.T * item_clicks) @ shares)[1:, 1:]
        pull = information @ point + (position_clicks - expected)[1:]
        step = np.linalg.solve(information + loosest, pull) - point
        if np.abs(step).max() < 1e-3:
            break
        point += step / max(1, np.abs(step).max())

    # The likelihood is near enough Gaussian here to weigh every prior in closed form.
    spreads = np.eye(len(point)) + priors @ information
    covariances = np.linalg.solve(spreads, priors)
    means = covariances @ pull
    evidence = (means @ pull - np.linalg.slogdet(spreads)[1]) / 2
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    mean = weights @ means
    apart = means - mean
    return _Posterior(mean, np.tensordot(weights, covariances, 1) + (apart.T * weights) @ apart)


def _priors(positions: int) -> np.ndarray:
    """Covariances from smooth to jagged, the loosest last. None of them forces the curve to fall."""
    steps = np.arange(1, positions)
    x = np.log(steps + 1)
    near, far = np.minimum.outer(x, x), np.maximum.outer(x, x)
    slope, bend = np.outer(x, x), near**2 * (3 * far - near) / 6
    walk, jitter = np.minimum.outer(steps, steps), np.eye(len(x)) + 1
    return np.array(
        [
            0.6**2 * slope + b**2 * bend + w**2 * walk + j**2 * jitter
            for b, w, j in itertools.product((0.03, 0.2, 0.8), (0, 0.05, 0.25), (0.005, 0.04, 0.25))
        ]
    )


def _rounded(curve: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in curve]
