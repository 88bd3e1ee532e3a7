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
UNKNOWN_POSITION = 0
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


class Curve(NamedTuple):
    """How much an impression counts at any position."""

    points: list[float]  # from position 1. Past their end, the curve falls as the default does
    least: float
    unknown: float  # for an impression with no position

    def at(self, positions: np.ndarray) -> np.ndarray:
        placed = np.maximum(positions, 1)
        within = np.minimum(placed, len(self.points))
        examined: np.ndarray = np.array(self.points)[within - 1] * default_curve(placed) / default_curve(within)
        return np.where(positions == UNKNOWN_POSITION, self.unknown, np.maximum(examined, self.least))


class _Likelihood(NamedTuple):
    """Near its peak, the log likelihood of x is pull·x − x·information·x / 2, plus a constant."""

    information: np.ndarray
    pull: np.ndarray


class _Posterior(NamedTuple):
    """Of log examination less the default's, from position 2."""

    mean: np.ndarray
    covariance: np.ndarray

    @property
    def level_variance(self) -> float:
        return float(self.covariance.mean())


def default_curve(positions: np.ndarray) -> np.ndarray:
    return np.asarray(1 / positions)


def estimate(safe: Cells, plentiful: Callable[[], Cells] | None = None) -> Examination:
    """`plentiful` compares more changes of position than `safe` does, which is more precise.

    But filters, and a ranker that learns from clicks, do not move items at random, which corrupts it. So it is used
    only where the safe estimate is good enough to vouch for it (a Hausman test).
    """
    default = default_curve(np.arange(1, safe.clicks.shape[1] + 1))
    if len(default) < 2 or not safe.clicks.any():
        return Examination("default", _rounded(default))
    posterior = _posterior(safe, default)
    if plentiful is not None and NEGLIGIBLE_ERROR**2 < posterior.level_variance < MEASURED_ERROR**2:
        wider = _posterior(plentiful(), default)
        gap = (wider.mean - posterior.mean).mean()
        if gap**2 < 4 * (posterior.level_variance - wider.level_variance):
            posterior = wider
    # Position 1 is the unit, so it has no error.
    curve = default * np.exp(np.append(0, posterior.mean))
    errors = np.append(0, np.sqrt(np.diag(posterior.covariance)))
    margin = np.exp(1.96 * errors)
    return Examination(_source(errors), _rounded(curve), low=_rounded(curve / margin), high=_rounded(curve * margin))


def _source(errors: np.ndarray) -> Source:
    on_first_page = float(errors[1:10].mean())
    if on_first_page < MEASURED_ERROR:
        return "measured"
    return "partly measured" if on_first_page < LEANING_ERROR else "default"


def _posterior(cells: Cells, default: np.ndarray) -> _Posterior:
    """A mixture over the priors, each weighted by how well it explains the logs.

    For a prior with covariance P, the posterior has covariance S = (I + P·information)⁻¹·P and mean S·pull, and the
    log evidence is (mean·pull − log det(I + P·information)) / 2.
    """
    priors = _priors(len(default))
    information, pull = _likelihood(cells, default, loosest_prior=priors[-1])
    spreads = np.eye(len(pull)) + priors @ information
    covariances = np.linalg.solve(spreads, priors)
    means = covariances @ pull
    log_evidence = (means @ pull - np.linalg.slogdet(spreads).logabsdet) / 2
    weights = np.exp(log_evidence - log_evidence.max())
    weights /= weights.sum()
    mean = weights @ means
    apart = means - mean
    # The mixture's covariance is that within its parts, plus that between their means.
    return _Posterior(mean, np.tensordot(weights, covariances, 1) + (apart.T * weights) @ apart)


def _likelihood(cells: Cells, default: np.ndarray, loosest_prior: np.ndarray) -> _Likelihood:
    """Of x, the log of examination over the default's from position 2, around its peak by Newton's method.

    Given its total, an item's clicks are multinomial, with shares in proportion to impressions × default × exp(x). So
    the gradient is each position's clicks less those expected, and the information is the multinomials' covariance.
    """
    precision = np.linalg.inv(loosest_prior)
    item_clicks, position_clicks = cells.clicks.sum(axis=1), cells.clicks.sum(axis=0)
    x = np.zeros(len(default) - 1)
    for _ in range(50):
        shares = cells.impressions * (default * np.exp(np.append(0, x)))
        shares /= shares.sum(axis=1, keepdims=True)
        expected = item_clicks @ shares
        information = (np.diag(expected) - (shares.T * item_clicks) @ shares)[1:, 1:]
        pull = information @ x + (position_clicks - expected)[1:]
        step = np.linalg.solve(information + precision, pull) - x
        if np.abs(step).max() < 1e-3:
            break
        x += step / max(1, np.abs(step).max())
    return _Likelihood(information, pull)


def _priors(positions: int) -> np.ndarray:
    """Covariances from smooth to jagged, the loosest last. None of them forces the curve to fall."""
    steps = np.arange(1, positions)
    x = np.log(steps + 1)
    near, far = np.minimum.outer(x, x), np.maximum.outer(x, x)
    slope = np.outer(x, x)  # another power of the position
    bend = near**2 * (3 * far - near) / 6  # a slope that drifts: integrated Brownian motion
    walk = np.minimum.outer(steps, steps)  # a step at any position
    jitter = np.eye(len(x)) + 1  # each position on its own, the first included
    sizes = itertools.product((0.03, 0.2, 0.8), (0, 0.05, 0.25), (0.005, 0.04, 0.25))
    return np.array(
        [
            0.6**2 * slope + bend_size**2 * bend + walk_size**2 * walk + jitter_size**2 * jitter
            for bend_size, walk_size, jitter_size in sizes
        ]
    )


def _rounded(curve: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in curve]
