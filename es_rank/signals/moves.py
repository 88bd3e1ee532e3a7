"""Choose which of the results' changes of position to estimate position bias from."""

from functools import partial
from typing import Literal

import numpy as np

from es_rank.config import Config
from es_rank.signals.examination import MAX_ESTIMATED, Cells, Examination, default_curve, estimate
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Table, statement

# The curve orders every query, so it leaves its default only for people from this many of the 62 groups.
MIN_MOVER_GROUPS = 20
MIN_UNANIMOUS = 8  # clicks, by nine in ten of those who were shown a result in one place
# In mean log examination. Less is not worth letting clickless traffic have a say.
MIN_IMPROVEMENT = 0.1
_ENGAGED, _ALL = "coalesce(engaged_impressions, impressions)", "impressions"

# From the safest to the most plentiful.
_Moves = Literal["random", "within a ranking", "across days"]


def examination_in(usable: Table, config: Config) -> Examination:
    if config.examination:
        return Examination("configured", [value / config.examination[0] for value in config.examination])
    ((deepest, unversioned_days, has_swaps, has_visits),) = usable.database.rows(
        f"""SELECT max(position), count(DISTINCT day) FILTER (version IS NULL), bool_or(swapped),
                   bool_or(engaged_impressions IS NOT NULL)
            FROM {usable} WHERE {_ENGAGED} > 0"""
    )
    cells = partial(_cells, usable, min(deepest or 1, MAX_ESTIMATED))
    if has_swaps:
        return estimate(cells(_ENGAGED, "random"), partial(cells, _ENGAGED, "within a ranking"))

    def from_any_move(seen: str) -> Examination:
        across_days = partial(cells, seen, "across days") if unversioned_days > 1 else None
        return estimate(cells(seen, "within a ranking"), across_days)

    engaged = from_any_move(_ENGAGED)
    if not has_visits or _strangeness(engaged) < MIN_IMPROVEMENT:
        return engaged
    # Filters corrupt the estimate from visits with a click, and crawlers that from all visits. Each makes it strange.
    every = from_any_move(_ALL)
    return every if _strangeness(every) < _strangeness(engaged) - MIN_IMPROVEMENT else engaged


def _cells(usable: Table, positions: int, seen: str, moves: _Moves) -> Cells:
    values = {"positions": positions, "seen": seen, "moves": moves, "explore_slot": SLOTS.index("explore")}
    found = usable.database.arrays(
        statement("signals/moved_items", usable=usable, min_unanimous=MIN_UNANIMOUS, **values)
    )
    groups = np.bitwise_or.reduce(found["mover_bits"].astype(np.uint64), initial=np.uint64(0))
    if int(groups).bit_count() < MIN_MOVER_GROUPS:
        return Cells(*np.zeros((2, 0, positions)))
    items, places = found["number"], found["place"]
    impressions, clicks = np.zeros((2, items.max() + 1, positions))
    impressions[items, places], clicks[items, places] = found["impressions"], found["clicks"]
    return Cells(impressions, clicks)


def _strangeness(examination: Examination) -> float:
    default = default_curve(np.arange(1, len(examination.curve) + 1))
    return float(np.abs(np.log(examination.curve / default)).mean())
