"""The user's index or alias, and how to find logged ids in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json, with_ids
from es_rank.engine.client import Engine, path
from es_rank.engine.index import INTEGER_RANGES, Index, describe, exact_field
from es_rank.stored.values import ValueFields


@dataclass(frozen=True)
class Target:
    """The indices behind a name, and the fields that es_rank reads from them."""

    engine: Engine
    name: str
    indices: list[Index]
    id_field: str | None
    category_field: str | None
    interest_fields: list[str]
    created_field: str | None = None
    excluded: list[Json] = field(default_factory=list)  # filters for documents that no scan should see

    @property
    def value_fields(self) -> ValueFields:
        return ValueFields(any(index.value_fields.with_format_1 for index in self.indices))

    @property
    def has_sequence_numbers(self) -> bool:
        return all(index.has_sequence_numbers for index in self.indices)

    @property
    def has_unique_ids(self) -> bool:
        """Whether a logged id names one document at most."""
        return not self.id_field and len(self.indices) == 1

    @property
    def id_mappings(self) -> list[Json]:
        return [index.fields.get(self.id_field or "", {}) for index in self.indices]

    @property
    def id_ranges(self) -> list[range]:
        """Of an `id_field` that holds integers."""
        return [INTEGER_RANGES[each["type"]] for each in self.id_mappings if each.get("type") in INTEGER_RANGES]

    @property
    def max_window(self) -> int:
        return min(index.max_window for index in self.indices)

    @property
    def shard_numbers(self) -> range:
        return range(max(index.shards for index in self.indices))

    def refresh(self) -> None:
        """So that a scan sees every earlier write, ours and the application's."""
        self.engine.call("POST", path(self.name, "_refresh"))

    @classmethod
    def of(cls, client: Any, name: str, config: Config) -> Target:
        engine = Engine(client)
        indices = describe(engine, name)
        id_field = exact_field(indices, "id_field", config.id_field)
        category = exact_field(indices, "category_field", config.category_field)
        if config.interest_fields:
            interests = [exact_field(indices, "interest_fields", each) for each in config.interest_fields]
        else:
            interests = [category]
        return cls(engine, name, indices, id_field, category, [each for each in interests if each])


def lookups(target: Target, ids: list[str]) -> Iterator[Json]:
    """Filters that together find the documents with these logged ids."""
    for limits in target.id_ranges:
        # One id that the field could not hold would fail the whole request.
        ids = [each for each in ids if re.fullmatch(r"-?[0-9]{1,20}", each) and int(each) in limits]
    if not target.id_ranges:  # an indexer's ids may have passed through floats
        ids = sorted({*ids, *(f"{each}.0" for each in ids if each.isdecimal())})
    return (with_ids(target.id_field, chunk) for chunk in chunks(target, ids))


def chunks(target: Target, values: list[Any]) -> Iterator[list[Any]]:
    """Each few enough for one filter."""
    return (values[start : start + target.max_window] for start in range(0, len(values), target.max_window))
