"""Fit a Gamma prior to decayed click rates, by moments (Bühlmann and Straub, 1970).

Let item i have a true rate r, drawn with mean m and variance v. Its clicks are C = Σ g·click over its impressions,
each with decay g and examination θ, and its examinations are E = Σ g·θ. Given r, each click is a Bernoulli trial
with chance θ·r, so C has mean r·E and variance r·N − r²·O, where N = Σ g²·θ and O = Σ g²·θ². Averaging over r:

    expected (C − m·E)²  =  (m·N − m²·O)  +  v·(E² − O)

The first term is what chance alone gives. So v is the excess of the squared residuals over it, divided by the sum of
E² − O. The best linear estimate of r is then (C + a·m) / (E + a), where the prior's strength a is the variance
within an item, for each examination, over v. Each item is weighted by 1 / (E + a), so a and m are found by iteration.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MAX_PRIOR_CLICKS = 1000.0
NO_GROUP = -1
_ROUNDS = 12


class Sums(NamedTuple):
    """Per item, over impressions with decay g and examination θ."""

    clicks: np.ndarray  # Σ g·click
    examinations: np.ndarray  # Σ g·θ
    noise: np.ndarray  # Σ g²·θ
    overlap: np.ndarray  # Σ g²·θ²

    def scaled(self, lifts: np.ndarray) -> Sums:
        """As if each item were examined `lifts` times as much, which takes a known lift out of its rate."""
        return Sums(self.clicks, self.examinations * lifts, self.noise * lifts, self.overlap * lifts**2)


@dataclass(frozen=True)
class Prior:
    mean: float
    strength: float  # how many examinations the prior is worth

    def lifts(self, sums: Sums, parents: np.ndarray | float = 1.0) -> np.ndarray:
        """(C + a·prior) / (E + a) over the mean, where an item's prior is `parents` times the mean."""
        rates = (sums.clicks + self.strength * self.mean * parents) / (sums.examinations + self.strength)
        return np.asarray(rates / self.mean)


def fit(sums: Sums, min_prior_clicks: float) -> Prior:
    """`min_prior_clicks` keeps a lucky click or two from making a winner, however much items differ."""
    seen = Sums(*(column[sums.examinations > 0] for column in sums))
    if not seen.clicks.any():
        return Prior(1.0, MAX_PRIOR_CLICKS)
    mean = float(seen.clicks.sum() / seen.examinations.sum())
    strength = min_prior_clicks / mean
    for _ in range(_ROUNDS):
        weights = 1 / (seen.examinations + strength)
        # Not the pooled rate, which the few items with most of the traffic would set.
        mean = float(weights @ seen.clicks / (weights @ seen.examinations))
        strength = float(np.clip(_prior_clicks(seen, weights, mean), min_prior_clicks, MAX_PRIOR_CLICKS)) / mean
    return Prior(mean, strength)


def _prior_clicks(sums: Sums, weights: np.ndarray, mean: float) -> float:
    """How many clicks the prior is worth: a·m."""
    clicks, examinations, noise, overlap = sums
    by_chance = np.maximum(mean * noise - mean**2 * overlap, 0)
    excess = weights**2 @ ((clicks - mean * examinations) ** 2 - by_chance)
    per_variance = weights**2 @ (examinations**2 - overlap)
    if per_variance <= 1e-9 * (weights**2 @ examinations**2):
        return 0.0  # single impressions say nothing about spread
    if excess <= 0:
        return MAX_PRIOR_CLICKS  # items differ no more than chance explains
    between = excess / per_variance
    within = (by_chance - between * overlap).sum() / examinations.sum()
    return float(mean * within / between)


def group_lifts(sums: Sums, groups: np.ndarray, count: int, prior: Prior, min_prior_clicks: float) -> np.ndarray:
    """Each group's prior over the global one."""
    grouped = groups != NO_GROUP
    # No item passes up more than the prior's strength, so one best-seller cannot speak for its category.
    share = (prior.strength / (sums.examinations + prior.strength))[grouped]
    clicks = np.bincount(groups[grouped], share * sums.clicks[grouped], count)
    examinations = np.bincount(groups[grouped], share * sums.examinations[grouped], count)
    totals = Sums(clicks, examinations, examinations, np.zeros(count))
    between = fit(totals, min_prior_clicks)
    return Prior(prior.mean, between.strength).lifts(totals)
