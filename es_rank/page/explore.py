"""Thompson sampling with exact propensities.

Each document's chance of having the best draw is simulated, and the pick is then drawn from those chances.
So the logged propensity is exact, however rough the simulation.
"""

import math
import random
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

DRAWS = 200
# Spread evenly over the pool, so that no propensity is near zero.
EVEN_SHARE = 0.1
NEW_ALLOWANCE = 2.0


class Belief(NamedTuple):
    """A Gamma distribution over what a document is worth on this page."""

    shape: float
    scale: float


@lru_cache(maxsize=4096)
def chances(beliefs: tuple[Belief, ...]) -> list[float]:
    shapes, scales = np.array(beliefs).T
    draws = np.random.default_rng(0).standard_gamma(shapes, (DRAWS, len(beliefs))) * scales
    wins = np.bincount(draws.argmax(axis=1), minlength=len(beliefs)) / DRAWS
    return [float(chance) for chance in (1 - EVEN_SHARE) * wins + EVEN_SHARE / len(beliefs)]


def slots_for(expected: float) -> int:
    return math.ceil(expected - 1e-9)


def pick(beliefs: Sequence[Belief], expected: float, rng: random.Random) -> list[tuple[int, float]]:
    """On average `expected` indices into `beliefs`, each with the probability that it was picked."""
    slots = min(slots_for(expected), len(beliefs))
    picks = []
    for slot in range(slots):
        # No two slots share a candidate, so a document has one way onto the page.
        pool = range(slot, len(beliefs), slots)
        filled = min(1.0, expected / slots)
        if rng.random() < filled:
            odds = chances(tuple(beliefs[index] for index in pool))
            (choice,) = rng.choices(range(len(pool)), odds)
            picks.append((pool[choice], filled * odds[choice]))
    return picks
