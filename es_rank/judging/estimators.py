"""Relevance from clicks, for each query and document that was shown.

The click model is P(click) = α·relevance + β at each position, where β is the clicks that trust in the position
earns by itself. IPS, doubly robust and the clipping follow Oosterhuis (2023); MIPS follows Saito and Joachims (2022).
"""

from typing import NamedTuple

import numpy as np

UNCLIPPED = 1e-9  # as a least exposure, it only keeps a divisor above 0
ALPHAS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
TRUST_ROUNDS = 60
# The fit of trust starts from these, and each position keeps this many impressions' worth of its start.
FIRST_TRUST, FIRST_RELEVANCE, START_IMPRESSIONS = 0.02, 0.2, 10
MIN_ALPHA = 1e-3
_TINY = 1e-12


class Cells(NamedTuple):
    """One row for each pair at each position. A position is an index into the click model."""

    pair: np.ndarray
    position: np.ndarray
    impressions: np.ndarray
    clicks: np.ndarray

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pair, values)

    def exposure(self, by_position: np.ndarray) -> np.ndarray:
        return self.by_pair(self.impressions * by_position[self.position])

    def only(self, kept: np.ndarray) -> Cells:
        """The other rows are emptied, not removed, so that every pair keeps its place in a sum."""
        return self._replace(impressions=self.impressions * kept, clicks=self.clicks * kept)


class ClickModel(NamedTuple):
    alpha: np.ndarray
    beta: np.ndarray

    @classmethod
    def without_trust(cls, examination: np.ndarray) -> ClickModel:
        return cls(examination, np.zeros(len(examination)))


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
    return np.asarray(ips(cells._replace(pair=clusters[cells.pair]), model, UNCLIPPED)[clusters])


def ips_sim(estimates: np.ndarray, similarity: np.ndarray, alpha: float) -> np.ndarray:
    """`similarity` is NaN where the query has no clicked document to compare with."""
    return np.where(np.isnan(similarity), estimates, (1 - alpha) * estimates + alpha * similarity)


def best_alpha(
    estimates: np.ndarray, similarity: np.ndarray, later: np.ndarray, weights: np.ndarray, queries: np.ndarray
) -> float:
    """The blend that best tells each query's results apart in held-out logs. It is 0 unless one does better."""

    def within_query(values: np.ndarray) -> np.ndarray:
        means = np.bincount(queries, weights * values) / np.maximum(np.bincount(queries, weights), _TINY)
        return np.asarray(values - means[queries])

    def agreement(alpha: float) -> float:
        """Their weighted correlation, but for a constant. It is rounded so that a tie goes to the smaller α."""
        blend = within_query(ips_sim(estimates, similarity, alpha))
        return round(float(weights @ (blend * within_query(later)) / np.sqrt(weights @ blend**2 + _TINY)), 9)

    return max(ALPHAS, key=agreement)


def with_trust(cells: Cells, examination: np.ndarray) -> ClickModel:
    """Fit α and β by expectation-maximisation, from almost no trust, which stays so unless the logs disagree.

    An impression is relevant with its pair's chance r. It is then clicked with its position's chance p, and otherwise
    with chance b, so α = p − b and β = b. By Bayes' rule, a click was on a relevant one with chance
    p·r / (p·r + b·(1 − r)), and a skip likewise with 1 − p and 1 − b. Each round counts those, and takes r, p and b
    afresh from the counts.
    """
    impressions, clicks, skips = cells.impressions, cells.clicks, cells.impressions - cells.clicks
    # No chance may reach 0 or 1, from which it could never move.
    first_if_relevant = np.minimum(examination / examination.max(), 0.999)
    first_if_not = FIRST_TRUST * first_if_relevant
    relevance = np.clip((cells.by_pair(clicks) + FIRST_RELEVANCE) / (cells.exposure(first_if_relevant) + 1), 0.01, 0.99)
    # Only a pair seen at several positions can tell trust from relevance.
    is_telling = (np.bincount(cells.pair) > 1)[cells.pair]

    def click_chance(clicked: np.ndarray, shown: np.ndarray, start: np.ndarray) -> np.ndarray:
        """By position. One with no evidence stays at its start."""
        clicked = np.bincount(cells.position, clicked * is_telling, len(start))
        shown = np.bincount(cells.position, shown * is_telling, len(start))
        return np.asarray((clicked + START_IMPRESSIONS * start) / (shown + START_IMPRESSIONS))

    if_relevant, if_not = first_if_relevant, first_if_not
    for _ in range(TRUST_ROUNDS):
        r, p, b = relevance[cells.pair], if_relevant[cells.position], if_not[cells.position]
        relevant_clicks = clicks * p * r / (p * r + b * (1 - r))
        relevant_skips = skips * (1 - p) * r / ((1 - p) * r + (1 - b) * (1 - r))
        relevant = relevant_clicks + relevant_skips
        relevance = np.clip(cells.by_pair(relevant) / cells.by_pair(impressions), 1e-4, 1 - 1e-4)
        if_relevant = click_chance(relevant_clicks, relevant, first_if_relevant)
        if_not = click_chance(clicks - relevant_clicks, impressions - relevant, first_if_not)
    return ClickModel(np.maximum(if_relevant - if_not, MIN_ALPHA), if_not)
