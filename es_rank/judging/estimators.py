"""Relevance from clicks, for each query and document that was shown.

The click model is P(click) = α·relevance + β at each position, where β is the clicks that trust in the position
earns by itself. IPS, doubly robust and the clipping follow Oosterhuis (2023); MIPS follows Saito and Joachims (2022).
"""

from typing import NamedTuple

import numpy as np

TRUST_ROUNDS = 60


class Cells(NamedTuple):
    """One row for each pair at each position. Positions count from 0 here."""

    pair: np.ndarray
    position: np.ndarray
    impressions: np.ndarray
    clicks: np.ndarray

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pair, values)

    def exposure(self, by_position: np.ndarray) -> np.ndarray:
        return self.by_pair(self.impressions * by_position[self.position])


class ClickModel(NamedTuple):
    alpha: np.ndarray
    beta: np.ndarray


def naive(cells: Cells) -> np.ndarray:
    return np.asarray(cells.by_pair(cells.clicks) / cells.by_pair(cells.impressions))


def doubly_robust(cells: Cells, model: ClickModel, least: np.ndarray | float, guess: np.ndarray | float) -> np.ndarray:
    """`least` clips exposure from below. Where it binds, the estimate leans on `guess`."""
    exposure = cells.exposure(model.alpha)
    surprise = cells.by_pair(cells.clicks) - cells.exposure(model.beta) - exposure * guess
    return np.asarray(guess + surprise / np.maximum(exposure, least))


def ips(cells: Cells, model: ClickModel, least: np.ndarray | float) -> np.ndarray:
    return doubly_robust(cells, model, least, 0.0)


def mips(cells: Cells, model: ClickModel, clusters: np.ndarray) -> np.ndarray:
    """Pairs of one query whose documents look alike share a cluster, and one estimate."""
    return np.asarray(ips(cells._replace(pair=clusters[cells.pair]), model, 1e-9)[clusters])


def ips_sim(estimates: np.ndarray, similarity: np.ndarray, alpha: float) -> np.ndarray:
    """`similarity` is NaN where the query has no clicked document to compare with."""
    return np.where(np.isnan(similarity), estimates, (1 - alpha) * estimates + alpha * similarity)


def best_alpha(
    estimates: np.ndarray, similarity: np.ndarray, later: np.ndarray, weights: np.ndarray, queries: np.ndarray
) -> float:
    """The blend that best tells each query's results apart in held-out logs. It is 0 unless one does better."""

    def within_query(values: np.ndarray) -> np.ndarray:
        means = np.bincount(queries, weights * values) / np.maximum(np.bincount(queries, weights), 1e-12)
        return np.asarray(values - means[queries])

    def agreement(alpha: float) -> float:
        blend = within_query(ips_sim(estimates, similarity, alpha))
        return round(float(weights @ (blend * within_query(later)) / np.sqrt(weights @ blend**2 + 1e-12)), 9)

    return max((0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9), key=agreement)


def with_trust(cells: Cells, examination: np.ndarray) -> ClickModel:
    """Fit α and β by expectation-maximisation, from almost no trust, which stays so unless the logs disagree."""
    shown, clicks, place = cells.impressions, cells.clicks, cells.position
    if_relevant = np.minimum(examination / examination.max(), 0.999)
    if_not = 0.02 * if_relevant
    relevance = np.clip((cells.by_pair(clicks) + 0.2) / (cells.exposure(if_relevant) + 1), 0.01, 0.99)
    # Only a pair seen at several positions can tell trust from relevance.
    telling = (np.bincount(cells.pair) > 1)[cells.pair]

    def by_position(values: np.ndarray) -> np.ndarray:
        return np.bincount(place, values * telling, len(examination))

    start = if_relevant, if_not
    for _ in range(TRUST_ROUNDS):
        r, p, b = relevance[cells.pair], if_relevant[place], if_not[place]
        clicked = clicks * p * r / (p * r + b * (1 - r))
        skipped = (shown - clicks) * (1 - p) * r / ((1 - p) * r + (1 - b) * (1 - r))
        relevance = np.clip(cells.by_pair(clicked + skipped) / cells.by_pair(shown), 1e-4, 1 - 1e-4)
        # Ten impressions' worth of the starting point hold a position with no evidence where it was.
        if_relevant = (by_position(clicked) + 10 * start[0]) / (by_position(clicked + skipped) + 10)
        if_not = (by_position(clicks - clicked) + 10 * start[1]) / (by_position(shown - clicked - skipped) + 10)
    return ClickModel(np.maximum(if_relevant - if_not, 1e-3), if_not)
