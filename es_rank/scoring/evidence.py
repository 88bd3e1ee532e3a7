"""What one query's clicks say about its documents: their multipliers, and which are worth exploring."""

import math
from collections import defaultdict

import numpy as np

from es_rank.scoring.query_pop import query_pops
from es_rank.stored.model import Fit, Posterior
from es_rank.stored.queries import QueryEvidence

# The engine takes one filter for each distinct multiplier, so they are rounded to this many steps.
PAIR_STEPS = 32
# Exploration starts from what an untried result really tends to be: this lift, give or take a great deal.
UNTRIED_LIFT, UNTRIED_CLICKS = 0.4, 0.5
# A result could still belong on the page while its lift, this many standard errors high, reaches the tenth best.
HOPE, PAGE = 1.6, 10
# So many of the most hopeful never wait their turn, until this many clicks have shown what they are worth. They need
# only this share of the hope.
CONTENDERS, CONTENDER_CLICKS, CONTENDER_HOPE = 5, 20, 0.6
_UNTRIED = Posterior(UNTRIED_CLICKS, UNTRIED_CLICKS / UNTRIED_LIFT)


class PairSignal:
    """A pair's multiplier is `neutral` times its weight. All is by logged id."""

    def __init__(self, fit: Fit, evidence: QueryEvidence, w_query: float) -> None:
        ids = evidence.ids
        # The last entry stands for the results with no evidence.
        clicks, examinations = np.append(evidence.clicks, 0), np.append(evidence.examinations, 0)
        lifts = fit.pair_posterior(clicks, examinations).mean
        people = np.append(evidence.people or evidence.clicks, 0)
        *multipliers, self.neutral = _multipliers(query_pops(lifts, people, fit), w_query)
        self.lifts = dict(zip(ids, lifts[:-1].tolist(), strict=True))
        # Where they are not 1.
        self.weights = {
            key: each / self.neutral for key, each in zip(ids, multipliers, strict=True) if each != self.neutral
        }

        beliefs = Posterior(_UNTRIED.shape + clicks[:-1], _UNTRIED.rate + examinations[:-1] * fit.pair_prior)
        each_belief = map(Posterior, beliefs.shape.tolist(), beliefs.rate.tolist(), strict=True)
        self._beliefs = dict(zip(ids, each_belief, strict=True))
        # With no impressions, nothing rules a result out.
        hopes = _upper_bound(beliefs) / _tenth_best(lifts) if fit.basis == "rate" else np.ones(len(ids))
        open_cases = np.flatnonzero((hopes >= CONTENDER_HOPE) & (clicks[:-1] < CONTENDER_CLICKS))
        self.contenders = [ids[n] for n in open_cases[np.argsort(-hopes[open_cases], kind="stable")[:CONTENDERS]]]
        is_waiting = (hopes < 1) | np.array(evidence.resting or [False] * len(ids), bool)
        # Those that are not explored now.
        self.settled = [ids[n] for n in np.flatnonzero(is_waiting) if ids[n] not in self.contenders]

    def belief(self, key: str) -> Posterior[float]:
        """In its lift, for exploration."""
        return self._beliefs.get(key, _UNTRIED)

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


def _tenth_best(lifts: np.ndarray) -> float:
    """Or the least, where there are fewer."""
    return float(np.sort(lifts)[-PAGE:][0])


def _upper_bound(posterior: Posterior[np.ndarray]) -> np.ndarray:
    """A Gamma variable's cube root is close to normal (Wilson and Hilferty, 1931)."""
    variance = 1 / (9 * posterior.shape)
    return np.asarray(posterior.mean * (1 - variance + HOPE * np.sqrt(variance)) ** 3)
