"""A tie-break or a collapse bars the rescore that a proof needs.

So the proof runs without them, a little deeper, and the user's own search then runs over only the hits that it found.
"""

from es_rank.page.hit import Hit

MOST_PER_PLACE = 10  # past which scoring every match is faster
_ROUNDING = 1e-6


def first_length(depth: int) -> int:
    return depth + max(depth // 2, 10)


def enough_of(best: list[Hit], depth: int, asked: int) -> list[Hit] | None:
    """The hits that could fill `depth` places, however ties fall. None if the ties may go on past `best`."""
    if len(best) < asked:
        return best
    placed = set()
    for hit in best:
        placed.add(hit.identity)
        if len(placed) == depth:
            contenders = [each for each in best if each.score >= hit.score * (1 - _ROUNDING)]
            return contenders if len(contenders) < len(best) else None
    return None
