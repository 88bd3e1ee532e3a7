"""From a query's lifts to each result's `query_pop`. Each list ends with an entry for those with no evidence."""

from typing import NamedTuple

import numpy as np

from es_rank.stored.model import Fit
from es_rank.stored.values import NEUTRAL

# A result is proven once this many people have chosen it.
PROVEN_PEOPLE = 20
# One that is not stays below this share of the lift of the query's fourth-best proven result. That keeps it out of the
# best three, even with a runaway leader above those.
UNPROVEN_SHARE, LEADERS = 0.8, 4
# The rule is at its strictest once that many results have as many people as this many visits usually bring. A quiet
# query must act on less.
BUSY_VISITS, USUAL_ENGAGED_SHARE = 120, 0.6
# Below this lift, a proven result starts to give way to those that are untried.
POOR_LIFT = 1 / 3

# What the average of the second and third best results earns. Above it, the curve bends over to 1.
RUNNERS_UP_POP, BEND = 0.8, 6
# That average is taken to be at least this share of the second best, which so leaves room for the best above it.
LEAST_OF_SECOND = 0.85
# However far the best leads, a proven result that beats the untried keeps this much of the root of what it would
# otherwise earn, or less if its own lift is below neutral.
KEPT = 0.25


class _Shape(NamedTuple):
    power: float  # of the lift. The steeper it is, the less say relevance has among the best results
    lead: float  # over the runners-up, from which the best result starts to push all others down


_SHAPES = {"rate": _Shape(power=3, lead=5), "count": _Shape(power=0.7, lead=1.5)}


def query_pops(lifts: np.ndarray, people: np.ndarray, fit: Fit) -> np.ndarray:
    shape, lifts = _SHAPES[fit.basis], believed(lifts, people, fit.engaged_share)
    appeals = lifts**shape.power
    # A query has any number of results with no evidence.
    third, second, best = np.sort(np.append(appeals, [appeals[-1]] * 2))[-3:]
    runners_up = max((second + third) / 2, LEAST_OF_SECOND * second)
    beside_runners_up = RUNNERS_UP_POP * appeals / runners_up
    beside_best = beside_runners_up * min(shape.lead * runners_up / best, 1)
    kept = np.minimum(beside_runners_up, KEPT * np.sqrt(beside_runners_up * np.minimum(lifts, NEUTRAL)))
    pops = np.maximum(beside_best, kept * (people >= PROVEN_PEOPLE) * (lifts > lifts[-1]))
    return np.asarray(pops / (1 + pops**BEND) ** (1 / BEND))


def believed(lifts: np.ndarray, people: np.ndarray, engaged_share: float | None) -> np.ndarray:
    """No higher than so many people can vouch for."""
    is_proven = people >= PROVEN_PEOPLE
    if not (leaders := min(int(is_proven.sum()), LEADERS)):
        return lifts
    busyness = min(np.sort(people)[-leaders] / (BUSY_VISITS * (engaged_share or USUAL_ENGAGED_SHARE)), 1)
    line = np.sort(lifts[is_proven])[-leaders]
    ceilings = line * np.maximum(UNPROVEN_SHARE, (people / PROVEN_PEOPLE) ** 2) / busyness
    return np.asarray(np.minimum(lifts, np.maximum(ceilings, NEUTRAL - line / POOR_LIFT)))
