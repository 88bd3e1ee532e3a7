"""One published ranking, and the parameters that were fitted for it."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from es_rank.config import Config
from es_rank.dsl import MAX_DEPTH, with_ids
from es_rank.stored.days import date_of
from es_rank.stored.values import NO_VALUES, ValueFields, Values

# The version of everything kept in the engine: the document fields and the side index. A reader ignores the keys
# that it does not know and has a default for each that it misses, so only a changed meaning needs a new format.
FORMAT = 2

# Why a hit was where it was. Rollups store a slot's place in this list, so it only grows at its end.
SLOTS = ("organic", "tail", "explore", "sorted", "pinned", "buried")
# The slots before this one are the ranking's doing. The rest teach it nothing.
RANKED_SLOTS = SLOTS.index("sorted")


class Posterior[Number: (float, np.ndarray)](NamedTuple):
    """A Gamma distribution over a pair's lift."""

    shape: Number
    rate: Number

    @property
    def mean(self) -> Number:
        return self.shape / self.rate  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Fit:
    """The parameters fitted to the logs. `k` and `p99` are in the unit of `prior`."""

    basis: Literal["rate", "count"]
    prior: float
    strength: float
    k: float
    p99: float
    pair_prior: float
    pair_strength: float
    examination: list[float]
    engaged_share: float | None = None  # of visits, that usually have a click

    def pair_posterior[Number: (float, np.ndarray)](self, clicks: Number, examinations: Number) -> Posterior[Number]:
        """What one query's clicks say about one document, or about each of an array of such pairs.

        The prior has a mean lift of 1, and is worth `pair_strength` examinations of an average pair. Clicks add to
        its shape, and the clicks that an average pair would have earned in their place add to its rate.
        """
        prior_clicks = self.pair_prior * self.pair_strength
        return Posterior(prior_clicks + clicks, prior_clicks + examinations * self.pair_prior)


@dataclass(frozen=True)
class Write:
    """One write of one of the user's documents."""

    index: str
    id: str
    seq_no: int


@dataclass(frozen=True)
class Model:
    """One published ranking."""

    version: str
    day: int  # the day that ages count from, in days since 1970
    fit: Fit
    format: int = FORMAT
    settings: dict[str, Any] | None = None  # format 1 has none
    id_field: str | None = None
    shards: int = 1
    max_window: int = MAX_DEPTH
    has_search_pipeline: bool = False
    has_source: bool = True
    has_format_1_values: bool = False
    inference_fields: list[str] = field(default_factory=list)
    stored_fields: list[str] = field(default_factory=list)
    query_buckets: int = 0
    has_scopes: bool = False  # whether any query has evidence of one scope alone
    lender_parts: int = 0
    people_buckets: int = 0
    value_parts: int = 0
    interest_fields: list[str] = field(default_factory=list)
    recent_clicks: float = 0.0
    # By index, the spans of sequence numbers (after, up to) in which new documents were written.
    new_spans: dict[str, list[list[int]]] = field(default_factory=dict)
    # A point in time that does not see these was opened before this model was published.
    last_writes: list[Write] = field(default_factory=list)

    @property
    def date(self) -> date:
        return date_of(self.day)

    @cached_property
    def config(self) -> Config | None:
        """The settings that the update had."""
        if self.settings is None:
            return None
        return Config(**{name: value for name, value in self.settings.items() if name in Config.model_fields})

    @cached_property
    def value_fields(self) -> ValueFields:
        return ValueFields(self.has_format_1_values)

    def is_new(self, index: str, seq_no: int, values: Values) -> bool:
        """Sequence numbers stand in for a date field, until a document has values."""
        if values is NO_VALUES:
            return any(after < seq_no <= up_to for after, up_to in self.new_spans.get(index, ()))
        return (values.new_until or 0) > self.day

    def documents(self, ids: list[str]) -> dict[str, Any]:
        return with_ids(self.id_field, ids)
