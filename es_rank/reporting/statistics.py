"""Summaries that count what was never seen."""

import numpy as np


def gini(values: np.ndarray, population: int) -> float:
    """Over `population` items, of which those not in `values` are 0.

    The Gini is Σ|x − y| over all pairs, divided by n·Σx. Sorted, the item of rank i is above i − 1 others and below
    n − i, so it enters that sum 2i − n − 1 times. The zeros take the lowest ranks and add nothing.
    """
    population = max(population, len(values))
    if not values.any():
        return 0.0
    ranks = np.arange(population - len(values), population) + 1
    return float((2 * ranks - population - 1) @ np.sort(values) / (population * values.sum()))


def share_happened(waits: np.ndarray, happened: np.ndarray) -> list[float]:
    """By whole days waited, the share to which it had happened, counting those still waiting (Kaplan-Meier)."""
    waited_this_long = np.bincount(waits)[::-1].cumsum()[::-1]
    chance_that_day = np.bincount(waits, happened) / waited_this_long
    return [float(share) for share in 1 - np.cumprod(1 - chance_that_day)]
