"""What a user's index is like, and whether it is safe to write to."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from es_rank.config import Config
from es_rank.engine.client import Engine, Json, path
from es_rank.errors import ConfigError, EngineError, RefusedError
from es_rank.model import FIELDS, MAX_DEPTH, OBJECT

INTEGER_RANGES = {"unsigned_long": range(2**64)} | {
    name: range(-(2**bits), 2**bits) for name, bits in (("byte", 7), ("short", 15), ("integer", 31), ("long", 63))
}
_EXACT_TYPES = {"keyword", "constant_keyword", *INTEGER_RANGES}
_NUMBER_TYPES = {"float", "double", "half_float", "scaled_float", *INTEGER_RANGES}
_ALSO_ACCEPTED = {"float": "double", "integer": "long"}
OWN_INDEXER = "Or set write_documents = false and add the values in your own indexer with es_rank.current_values"
_BLOCKING_SETTINGS = {
    "index.blocks.write": "Lift the block",
    "index.blocks.read_only": "Lift the block",
    "index.blocks.read_only_allow_delete": "Free disk space, and the engine lifts the block",
    "index.verified_before_close": "Open the index",
    "index.append_only.enabled": f"Reindex without it. {OWN_INDEXER}",
    "index.disable_sequence_numbers": f"Reindex without it. {OWN_INDEXER}",
}


@dataclass(frozen=True)
class Index:
    """One concrete index."""

    name: str
    mappings: Json
    settings: Json

    @cached_property
    def fields(self) -> dict[str, Json]:
        return dict(_flatten(self.mappings, ""))

    @property
    def shards(self) -> int:
        return int(self.settings.get("index.number_of_shards", 1))

    @property
    def uuid(self) -> str:
        return str(self.settings.get("index.uuid", self.name))

    @property
    def is_resized(self) -> bool:
        """Shrinking merges shards, whose sequence numbers then overlap."""
        return any(name.startswith(("index.resize.", "index.shrink.")) for name in self.settings)

    @property
    def max_window(self) -> int:
        limits = (self.settings.get(f"index.max_{kind}_window", MAX_DEPTH) for kind in ("result", "rescore"))
        return min(MAX_DEPTH, *map(int, limits))

    @property
    def has_search_pipeline(self) -> bool:
        return bool(self.settings.get("index.search.default_pipeline", "_none") != "_none")

    @property
    def is_mapped(self) -> bool:
        return all(f"{OBJECT}.{name}" in self.fields for name in FIELDS)


def describe(engine: Engine, name: str) -> list[Index]:
    """The concrete indices behind a name, alias or pattern."""
    if not name.strip():
        raise ConfigError("The index name is empty. Give an index or an alias.")
    try:
        # Not retried: this is the first call, and a wrong URL should fail at once.
        found = engine.once("GET", path(name), flat_settings=True)
    except EngineError as error:
        if error.status != 404:
            raise
        found = {}
    if not isinstance(found, dict) or not all(isinstance(each, dict) and "mappings" in each for each in found.values()):
        raise EngineError("The server at that URL is not Elasticsearch or OpenSearch. Check the URL.")
    if not found:
        raise EngineError(f"There is no index or alias '{name}'. Check the name; es_rank never creates it.", 404)
    return [Index(each, about["mappings"], about["settings"]) for each, about in sorted(found.items())]


def exact_fields(indices: list[Index]) -> list[str]:
    specs = [(name, spec) for index in indices for name, spec in index.fields.items()]
    return sorted({name for name, spec in specs if spec.get("type") in _EXACT_TYPES and spec.get("doc_values", True)})


def exact_field(indices: list[Index], setting: str, name: str | None) -> str | None:
    """The field, or its keyword subfield, that holds `name` as an exact value."""
    if name in (None, "_id"):
        return None
    fields = {field: spec for index in indices for field, spec in index.fields.items()}
    for field in exact_fields(indices):
        if field == name or ("fields" in fields.get(str(name), {}) and field.startswith(f"{name}.")):
            return field
    if name in fields:
        raise ConfigError(f"{setting} '{name}' must be a keyword or integer field with doc values. Map one.")
    near = "".join(f" Did you mean '{each}'?" for each in difflib.get_close_matches(str(name), fields, n=1))
    raise ConfigError(f"{setting} '{name}' is not a field of the index.{near}")


def check_numeric(indices: list[Index], config: Config) -> None:
    numeric = {name for index in indices for name, spec in index.fields.items() if spec.get("type") in _NUMBER_TYPES}
    for name, signal in config.business.items():
        if signal.field and signal.field not in numeric:
            raise ConfigError(f"business.{name}.field '{signal.field}' is not a numeric field of the index.")


def mapping_problems(index: Index) -> Iterator[str]:
    fix = f"A mapping cannot be changed in place: reindex with `{OBJECT}` unmapped"
    own = index.fields.get(OBJECT, {})
    if own.get("type", "object") != "object" or not own.get("enabled", True):
        yield f"its field `{OBJECT}` is not a plain object. {fix}"
    for field, spec in index.fields.items():
        if field.startswith(f"{OBJECT}."):
            wanted = FIELDS.get(field.removeprefix(f"{OBJECT}."), {}).get("type")
            if wanted is None:
                yield f"its field `{field}` is not one of es_rank's. Rename it"
            elif spec.get("type") not in (wanted, _ALSO_ACCEPTED.get(wanted, wanted)):
                yield f"`{field}` is mapped as {spec.get('type', 'object')}, and must be {wanted}. {fix}"
            elif not spec.get("doc_values", True):
                yield f"`{field}` has no doc values. {fix}"


def write_problems(index: Index) -> Iterator[str]:
    source = index.mappings.get("_source", {})
    mode = index.settings.get("index.mapping.source.mode", source.get("mode", ""))
    if not source.get("enabled", True) or mode.lower() == "disabled":
        yield f"`_source` is disabled, so documents cannot be updated. Reindex with it enabled. {OWN_INDEXER}"
    for key in ("excludes", "includes"):
        if source.get(key):
            yield (
                f"its mapping has `_source.{key}` {source[key]}, and an update would erase every field "
                f"that `_source` lacks. Reindex without it. {OWN_INDEXER}"
            )
    for setting, fix in _BLOCKING_SETTINGS.items():
        if str(index.settings.get(setting)).lower() == "true":
            yield f"{setting} is set, which stops updates. {fix}"


def check_safe(indices: list[Index], *, writing: bool) -> None:
    for index in indices:
        for problem in (*mapping_problems(index), *(write_problems(index) if writing else ())):
            raise RefusedError(f"Nothing was written to '{index.name}': {problem}.")


def add_mapping(engine: Engine, indices: list[Index]) -> None:
    for index in indices:
        if missing := {name: spec for name, spec in FIELDS.items() if f"{OBJECT}.{name}" not in index.fields}:
            engine.call("PUT", path(index.name, "_mapping"), {"properties": {OBJECT: {"properties": missing}}})


def _flatten(mapping: Json, prefix: str) -> Iterator[tuple[str, Json]]:
    for name, spec in (mapping.get("properties", {}) | mapping.get("fields", {})).items():
        yield prefix + name, spec
        if spec.get("type") != "nested":
            yield from _flatten(spec, f"{prefix}{name}.")
