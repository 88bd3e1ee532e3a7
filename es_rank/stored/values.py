"""The values that es_rank keeps in each of the user's documents, and how a query reads them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from es_rank.dsl import Json, first

# The engine leaves a name that starts with an underscore out of every search of all fields.
OBJECT = "_es_rank"
FORMAT_1_OBJECT = "es_rank"

# A lift is a rate over the global prior, so 1 is neutral whatever the traffic or the model.
NEUTRAL = 1.0
MAX_LIFT = 1e9


class Values(NamedTuple):
    lift: float = NEUTRAL
    head: bool = False  # at or above the 80th percentile of decayed clicks
    settled: bool = False  # shown enough to need no more exploring
    new_until: int | None = None  # the day on which a new document's allowance ends

    def to_source(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value is not None}


FIELD_TYPES = dict(zip(Values._fields, ("float", "boolean", "boolean", "integer"), strict=True))
MAPPING = {OBJECT: {"properties": {name: {"type": kind} for name, kind in FIELD_TYPES.items()}}}
NO_VALUES = Values()


@dataclass(frozen=True)
class ValueFields:
    """Where an index holds its values. Until format 1's are all migrated, a document may have either object."""

    with_format_1: bool = False

    @property
    def objects(self) -> tuple[str, ...]:
        return (OBJECT, FORMAT_1_OBJECT) if self.with_format_1 else (OBJECT,)

    def names(self, *fields: str) -> list[str]:
        return [f"{name}.{field}" for name in self.objects for field in fields]

    def exist(self) -> Json:
        """A filter for the documents that have values."""
        return {"bool": {"should": [{"exists": {"field": name}} for name in self.names("lift")]}}

    def are_true(self, field: str) -> Json:
        return self._filter("term", field, True)

    def are_above(self, field: str, limit: float) -> Json:
        return self._filter("range", field, {"gt": limit})

    def read(self, fields: Json) -> Values:
        """From a hit's doc values."""
        for lift, head, settled, new_until in self._names_by_object:
            # Another index behind the same alias may have mapped it as text.
            if (lifts := fields.get(lift)) and not isinstance(lifts[0], str):
                is_head, is_settled = fields.get(head) == [True], fields.get(settled) == [True]
                return Values(lifts[0], is_head, is_settled, first(fields, new_until, None))
        return NO_VALUES

    @cached_property
    def _names_by_object(self) -> list[list[str]]:
        return [[f"{name}.{field}" for field in Values._fields] for name in self.objects]

    def _filter(self, kind: str, field: str, condition: object) -> Json:
        current: Json = {kind: {f"{OBJECT}.{field}": condition}}
        if not self.with_format_1:
            return current
        unmigrated = {"filter": {kind: {f"{FORMAT_1_OBJECT}.{field}": condition}}, "must_not": ValueFields().exist()}
        return {"bool": {"should": [current, {"bool": unmigrated}]}}


def without_values(source: Json) -> Json:
    """A document's source as its application wrote it."""
    return {name: value for name, value in source.items() if not _is_ours(name, value)}


def _is_ours(name: str, value: object) -> bool:
    # An application may have a field of its own under format 1's name.
    return name == OBJECT or (
        name == FORMAT_1_OBJECT and isinstance(value, dict) and "lift" in value and value.keys() <= FIELD_TYPES.keys()
    )
