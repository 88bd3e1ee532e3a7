"""What one query's clicks say about its documents: their multipliers, and which are worth exploring."""

import math
from collections import defaultdict

import numpy as np

from es_rank.scoring.query_pop import query_pops
from es_rank.stored.model import Fit, Posterior
from es_rank.stored.queries import QueryEvidence

# The engine takes one filter for each distinct multiplier, so they are rounded to this many steps.
PAIR_STEPS = 32
# A result could still belong on the page while its lift, this many standard errors high, reaches the tenth best.
HOPE, PAGE = 2.0, 10
# So many of the most hopeful are explored ahead of their turn, until this many clicks have shown what they are worth.
CONTENDERS, CONTENDER_CLICKS = 3, 10


class PairSignal:
    """A pair's multiplier is `neutral` times its weight. All is by logged id."""

    def __init__(self, fit: Fit, evidence: QueryEvidence, w_query: float) -> None:
        ids, self._prior = evidence.ids, fit.pair_posterior(0.0, 0.0)
        # The last entry stands for the results with no evidence.
        clicks = np.append(evidence.clicks, 0)
        posterior = fit.pair_posterior(clicks, np.append(evidence.examinations, 0))
        people = np.append(evidence.people or evidence.clicks, 0)
        self.posteriors = dict(
            zip(ids, map(Posterior, posterior.shape.tolist(), posterior.rate.tolist()), strict=False)
        )

        *multipliers, self.neutral = _multipliers(query_pops(posterior.mean, people, fit.basis), w_query)
        # Where they are not 1.
        self.weights = {
            key: each / self.neutral for key, each in zip(ids, multipliers, strict=True) if each != self.neutral
        }

        hopes = _upper_bound(posterior)[:-1]
        is_hopeful = hopes >= np.sort(np.append(posterior.mean, np.zeros(PAGE)))[-PAGE]
        open_cases = np.flatnonzero(is_hopeful & (clicks[:-1] < CONTENDER_CLICKS))
        self.contenders = [ids[n] for n in open_cases[np.argsort(-hopes[open_cases], kind="stable")[:CONTENDERS]]]
        is_waiting = ~is_hopeful | np.array(evidence.resting or [False] * len(ids), bool)
        # Those that are not explored now.
        self.settled = [ids[n] for n in np.flatnonzero(is_waiting) if ids[n] not in self.contenders]

    def posterior(self, key: str) -> Posterior[float]:
        return self.posteriors.get(key, self._prior)

    def ids_by_weight(self) -> dict[float, list[str]]:
        groups = defaultdict(list)
        for key, weight in self.weights.items():
            groups[weight].append(key)
        return groups


def _multipliers(pops: np.ndarray, w_query: float) -> list[float]:
    """Over the query's least, which so gets 1, and rounded on a log scale."""
    if not w_query:
        return [1.0] * len(pops)
    steps = np.round(PAIR_STEPS * np.log1p(w_query * pops) / math.log1p(w_query))
    return [float(each) for each in (1 + w_query) ** ((steps - steps.min()) / PAIR_STEPS)]


def _upper_bound(posterior: Posterior[np.ndarray]) -> np.ndarray:
    """A Gamma variable's cube root is close to normal (Wilson and Hilferty, 1931)."""
    variance = 1 / (9 * posterior.shape)
    return np.asarray(posterior.mean * (1 - variance + HOPE * np.sqrt(variance)) ** 3)
