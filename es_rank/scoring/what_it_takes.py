"""How many more people would have to choose a result for it to reach a place."""

from bisect import bisect_left
from collections.abc import Mapping

from es_rank.scoring.boost import Boost
from es_rank.stored.queries import PairEvidence

MOST_PEOPLE = 100_000


def people_needed(boost: Boost, key: str, worth: float, rivals: Mapping[str, float], places: int) -> int | None:
    """Each of whom examines it and chooses it. None if no number would do.

    `worth`, like each rival's by its logged id, is a score without the query's multiplier.
    """
    pairs = boost.evidence.by_id()
    own = pairs.get(key, PairEvidence(0, 0, 0, resting=False))

    def is_enough(people: int) -> bool:
        more = PairEvidence(own.clicks + people, own.examinations + people, own.people + people, resting=False)
        weights = Boost(boost.config, boost.model, boost.evidence.with_pairs(pairs | {key: more})).pairs.weights
        score = worth * weights.get(key, 1)
        return sum(each * weights.get(rival, 1) >= score for rival, each in rivals.items()) < places

    counts = range(1, MOST_PEOPLE + 1)
    return counts[bisect_left(counts, True, key=is_enough)] if is_enough(MOST_PEOPLE) else None
