"""Fit a Gamma prior to decayed click rates, by moments (Bühlmann and Straub, 1970)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MAX_PRIOR_CLICKS = 1000.0


class Sums(NamedTuple):
    """Per item, over impressions with decay g and examination θ."""

    clicks: np.ndarray  # Σ g·click
    examinations: np.ndarray  # Σ g·θ
    noise: np.ndarray  # Σ g²·θ
    overlap: np.ndarray  # Σ g²·θ²

    def scaled(self, lifts: np.ndarray) -> "Sums":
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
    clicks, examinations, noise, overlap = (column[sums.examinations > 0] for column in sums)
    if not clicks.any():
        return Prior(1.0, MAX_PRIOR_CLICKS)
    mean = float(clicks.sum() / examinations.sum())
    strength = min_prior_clicks / mean
    for _ in range(12):
        weights = 1 / (examinations + strength)
        # Not the pooled rate, which the few items with most of the traffic would set.
        mean = float(weights @ clicks / (weights @ examinations))
        chance = np.maximum(mean * noise - mean**2 * overlap, 0)
        excess = weights**2 @ ((clicks - mean * examinations) ** 2 - chance)
        capacity = weights**2 @ (examinations**2 - overlap)
        if capacity <= 1e-9 * (weights**2 @ examinations**2):
            prior_clicks = min_prior_clicks  # single impressions say nothing about spread
        elif excess <= 0:
            prior_clicks = MAX_PRIOR_CLICKS  # items differ no more than chance explains
        else:
            variance = excess / capacity
            prior_clicks = mean * (chance - variance * overlap).sum() / (variance * examinations.sum())
        strength = float(np.clip(prior_clicks, min_prior_clicks, MAX_PRIOR_CLICKS)) / mean
    return Prior(mean, strength)


def group_lifts(sums: Sums, groups: np.ndarray, count: int, prior: Prior, min_prior_clicks: float) -> np.ndarray:
    """Each group's prior over the global one. Group -1 means none."""
    grouped = groups >= 0
    # No item passes up more than the prior's strength, so one best-seller cannot speak for its category.
    share = (prior.strength / (sums.examinations + prior.strength))[grouped]
    clicks, examinations = (np.bincount(groups[grouped], share * column[grouped], count) for column in sums[:2])
    totals = Sums(clicks, examinations, examinations, np.zeros(count))
    between = fit(totals, min_prior_clicks)
    return Prior(prior.mean, between.strength).lifts(totals)
