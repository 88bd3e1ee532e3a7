"""Whether es_rank can write into an index's documents without harm, and in which way."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.index import NUMBER_TYPES, Index
from es_rank.errors import RefusedError
from es_rank.stored.values import FIELD_TYPES, OBJECT

# A write at a document's own version is refused only while the engine remembers that it was deleted.
MIN_DELETE_MEMORY_SECONDS = 60
OWN_INDEXER = "Or set write_documents = false and add the values in your own indexer with es_rank.current_values"
REUSED_VERSION = "Your application edits documents without raising their versions, so a write could undo an edit"

_ALSO_ACCEPTED = {"float": "double", "integer": "long"}
_ELASTIC_VECTORS = {"dense_vector", "sparse_vector", "rank_vectors"}
_VECTORS = {"knn_vector", *_ELASTIC_VECTORS}
# These index a number's value. Every other type indexes its spelling.
_BY_VALUE = NUMBER_TYPES | _VECTORS | {
    "geo_point", "geo_shape", "point", "shape", "xy_point", "xy_shape", "rank_feature", "rank_features",
    "float_range", "double_range", "histogram", "aggregate_metric_double", "percolator",
}  # fmt: skip
_FIRST_ELASTICSEARCH_9_INDEX = 9_000_000
_SECONDS = {"nanos": 1e-9, "micros": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BLOCKING_SETTINGS = {
    "index.blocks.write": "Lift the block",
    "index.blocks.read_only": "Lift the block",
    "index.blocks.read_only_allow_delete": "Free disk space, and the engine lifts the block",
    "index.verified_before_close": "Open the index",
    "index.append_only.enabled": f"Reindex without it. {OWN_INDEXER}",
    "index.disable_sequence_numbers": f"Reindex without it. {OWN_INDEXER}",
}


class Way(Enum):
    """How a document gets its values."""

    # Its source is indexed again, byte for byte, at the version that it has.
    SAME_VERSION = auto()
    # The same, if nothing has written it since it was read. Its version rises.
    NEXT_VERSION = auto()
    # A partial update, which runs no pipeline or inference. Its version rises, and its numbers are spelt anew.
    PARTIAL = auto()


class NoWay(NamedTuple):
    """Every way could do harm."""

    note: str


def way_to_write(index: Index, config: Config, *, reuses_versions: bool = False) -> Way | NoWay:
    if index.source_mode == "synthetic":
        return _no_way(
            index, "Its `_source` is derived, so a write would index other spellings. Reindex with it stored"
        )
    # Nothing reveals an application's own version counter, so only a data stream is known to have none.
    if config.internal_versions or index.data_stream:
        return Way.PARTIAL if _reindexing_hazard(index) else Way.NEXT_VERSION
    if reuses_versions:
        return _no_way(index, REUSED_VERSION + ". Give each edit a higher version, and reindex")
    if hazard := _same_version_hazard(index):
        return _no_way(
            index,
            f"A write must either raise their versions, or index them again, and then {hazard}. If your application "
            "never sets a version, set internal_versions = true",
        )
    return Way.SAME_VERSION


def _no_way(index: Index, why: str) -> NoWay:
    return NoWay(f"The documents of '{index.name}' are left alone. {why}. {OWN_INDEXER}.")


def _same_version_hazard(index: Index) -> str | None:
    if _seconds(index.settings.get("index.gc_deletes", "60s")) < MIN_DELETE_MEMORY_SECONDS:
        return f"index.gc_deletes is under {MIN_DELETE_MEMORY_SECONDS}s, so it could bring a deleted document back"
    return _reindexing_hazard(index)


def _reindexing_hazard(index: Index) -> str | None:
    if (pipeline := index.settings.get("index.final_pipeline", "_none")) != "_none":
        return f"it would run the final pipeline '{pipeline}' again"
    if index.inference_fields:
        return f"it would run inference for `{index.inference_fields[0]}` again"
    created = int(index.settings.get("index.version.created", _FIRST_ELASTICSEARCH_9_INDEX))
    excluded = index.settings.get("index.mapping.exclude_source_vectors", created >= _FIRST_ELASTICSEARCH_9_INDEX)
    if str(excluded).lower() == "true" and index.fields_of(_ELASTIC_VECTORS):
        return "it would lose the vectors that Elasticsearch keeps out of `_source`"
    return None


def _seconds(duration: str) -> float:
    found = re.fullmatch(r"(\d+)\s*([a-z]+)", duration.strip().lower())
    return int(found[1]) * _SECONDS.get(found[2], 0) if found else 0


def respells_source(index: Index, way: Way) -> bool:
    """Whether the source that gets written may differ from what the application sent.

    Engines take vectors out of the source and put them back, and write the rest of it anew as they do.
    """
    return way is Way.PARTIAL or bool(index.fields_of(_VECTORS))


def respelling_hazard(index: Index, value: Any, field: str = "") -> str | None:
    """What writing this source anew could change in the index."""
    spec = index.all_fields.get(field, {})
    kind = spec.get("type", "object")
    if kind in _VECTORS:
        # OpenSearch 3.6 gives a 1 in place of a derived vector whose name has a capital.
        return f"the engine does not give its vector `{field}` back" if isinstance(value, int | float) else None
    if kind not in ("object", "nested"):
        is_spelt = kind not in _BY_VALUE or "fields" in spec or "copy_to" in spec
        return f"`{field}` indexes how a decimal number is spelt" if is_spelt and _has_decimal(value) else None
    if isinstance(value, dict):
        parts = [(each, f"{field}.{name}" if field else name) for name, each in value.items()]
    else:
        parts = [(each, field) for each in value] if isinstance(value, list) else []
    return next(filter(None, (respelling_hazard(index, *part) for part in parts)), None)


def _has_decimal(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_decimal, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float)


def mapping_problems(index: Index) -> Iterator[str]:
    fix = f"A mapping cannot be changed in place: reindex with `{OBJECT}` unmapped"
    own = index.fields.get(OBJECT, {})
    if own.get("type", "object") != "object" or not own.get("enabled", True):
        yield f"its field `{OBJECT}` is not a plain object. {fix}"
    for field, spec in index.fields.items():
        if field.startswith(f"{OBJECT}."):
            wanted = FIELD_TYPES.get(field.removeprefix(f"{OBJECT}."))
            if wanted is None:
                yield f"its field `{field}` is not one of es_rank's. Rename it"
            elif spec.get("type") not in (wanted, _ALSO_ACCEPTED.get(wanted, wanted)):
                yield f"`{field}` is mapped as {spec.get('type', 'object')}, and must be {wanted}. {fix}"
            elif not spec.get("doc_values", True):
                yield f"`{field}` has no doc values. {fix}"


def write_problems(index: Index) -> Iterator[str]:
    source: Json = index.mappings.get("_source", {})
    if not index.has_source:
        yield f"`_source` is disabled, so documents cannot be updated. Reindex with it enabled. {OWN_INDEXER}"
    for key in ("excludes", "includes"):
        if source.get(key):
            yield (
                f"its mapping has `_source.{key}` {source[key]}, and an update would erase every field "
                f"that `_source` lacks. Reindex without it. {OWN_INDEXER}"
            )
    for setting, fix in _BLOCKING_SETTINGS.items():
        if index.is_set(setting):
            yield f"{setting} is set, which stops updates. {fix}"


def check_safe(indices: list[Index], *, writing: bool) -> None:
    for index in indices:
        for problem in (*mapping_problems(index), *(write_problems(index) if writing else ())):
            raise RefusedError(f"Nothing was written to '{index.name}': {problem}.")
