"""Tell which documents are new from their sequence numbers, with no date field and no stamp on every document.

For each index, an update notes the spans of sequence numbers in which the application wrote, by day. A document
without es_rank's values that was last written in a recent span is new.
"""

import itertools

from es_rank.catalogue.target import Target
from es_rank.engine import scan
from es_rank.engine.index import Index
from es_rank.stored.state import Arrivals

MANY_WRITES = 1000
_OPEN_ENDED = 2**62

ByIndex = dict[str, list[Arrivals]]  # by its UUID


def advanced(arrivals: ByIndex, target: Target, day: int, new_days: int) -> ByIndex:
    """With a span open for this day, and without those that ended `new_days` ago."""
    result = {}
    for index in target.indices:
        spans = arrivals.get(index.uuid, [])
        if index.has_sequence_numbers and (not spans or spans[-1].day < day):
            reached = scan.written_up_to(target.engine, index)
            spans = _reopened(spans, day, closed_at=reached, opened_at=reached)
        # A span lasts until the next one opens.
        recent = [span for span, following in itertools.pairwise(spans) if following.day > day - new_days]
        result[index.uuid] = recent + spans[-1:]
    return result


def sequence_numbers(target: Target) -> dict[str, int]:
    """How far each index has been written, by its UUID."""
    return {each.uuid: scan.written_up_to(target.engine, each) for each in target.indices}


def skipping(arrivals: ByIndex, before: dict[str, int], target: Target, day: int) -> ByIndex:
    """Without the sequence numbers that were used since `before`."""
    now = sequence_numbers(target)
    return {
        uuid: _reopened(spans, day, closed_at=before[uuid], opened_at=now[uuid]) for uuid, spans in arrivals.items()
    }


def new_spans(arrivals: ByIndex, indices: list[Index]) -> dict[str, list[list[int]]]:
    """[after, up to] by index name, with neighbouring spans joined."""
    result = {}
    for index in indices:
        joined: list[list[int]] = []
        for span in arrivals[index.uuid]:
            if joined and joined[-1][1] >= span.after:
                joined[-1][1] = span.up_to
            elif span.after < span.up_to:
                joined.append([span.after, span.up_to])
        result[index.name] = joined
    return result


def _reopened(spans: list[Arrivals], day: int, *, closed_at: int, opened_at: int) -> list[Arrivals]:
    closed = [span._replace(up_to=min(span.up_to, closed_at)) for span in spans]
    return [*closed, Arrivals(day, opened_at, _OPEN_ENDED)]
