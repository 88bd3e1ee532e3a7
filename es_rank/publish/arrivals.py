"""Tell which documents are new from their sequence numbers, with no date field and no stamp on every document.

For each index, an update notes the spans of sequence numbers in which the application wrote, by day. A document
without es_rank's values that was last written in a recent span is new.
"""

import itertools
from dataclasses import replace

from es_rank.engine import scan
from es_rank.engine.client import Engine
from es_rank.engine.index import Index
from es_rank.engine.side import Marks
from es_rank.stored.state import State

# An update's own writes are cut out of the spans when they are many enough to slow a search.
MANY_WRITES = 1000
_OPEN_ENDED = 2**62


def advanced(marks: Marks, engine: Engine, indices: list[Index], day: int, new_days: int) -> Marks:
    """Each mark is [day, after, up to]."""
    result = {}
    for index in indices:
        spans = marks.get(index.uuid, [])
        if index.has_sequence_numbers and (not spans or spans[-1][0] < day):
            reached = scan.written_up_to(engine, index)
            spans = _reopened(spans, day, reached, reached)
        # A span lasts until the next one opens.
        result[index.uuid] = [span for span, later in itertools.pairwise(spans) if later[0] > day - new_days] + spans[
            -1:
        ]
    return result


def skipping(state: State, before: dict[str, int], engine: Engine, indices: list[Index]) -> State:
    """Without the sequence numbers used since the reading `before`."""
    assert state.current
    after = readings(engine, indices)
    marks = {
        uuid: _reopened(spans, state.current.day, before[uuid], after[uuid]) for uuid, spans in state.marks.items()
    }
    return replace(state, marks=marks, current=replace(state.current, new_spans=new_spans(marks, indices)))


def readings(engine: Engine, indices: list[Index]) -> dict[str, int]:
    return {index.uuid: scan.written_up_to(engine, index) for index in indices}


def new_spans(marks: Marks, indices: list[Index]) -> dict[str, list[list[int]]]:
    """By index name, with neighbouring spans joined."""
    result = {}
    for index in indices:
        joined: list[list[int]] = []
        for _, after, up_to in marks[index.uuid]:
            if joined and joined[-1][1] >= after:
                joined[-1][1] = up_to
            elif after < up_to:
                joined.append([after, up_to])
        result[index.name] = joined
    return result


def _reopened(spans: list[list[int]], day: int, closed_at: int, opened_at: int) -> list[list[int]]:
    closed = [[since, after, min(up_to, closed_at)] for since, after, up_to in spans]
    return [*closed, [day, opened_at, _OPEN_ENDED]]
