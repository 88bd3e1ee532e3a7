"""What a user's index is like."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from es_rank.config import Config
from es_rank.dsl import MAX_DEPTH, Json
from es_rank.engine.client import Engine, path
from es_rank.errors import ConfigError, EngineError
from es_rank.stored.values import FIELD_TYPES, FORMAT_1_OBJECT, OBJECT, ValueFields

INTEGER_RANGES = {"unsigned_long": range(2**64)} | {
    name: range(-(2**bits), 2**bits) for name, bits in (("byte", 7), ("short", 15), ("integer", 31), ("long", 63))
}
_EXACT_TYPES = {"keyword", "constant_keyword", *INTEGER_RANGES}
NUMBER_TYPES = {"float", "double", "half_float", "scaled_float", *INTEGER_RANGES}
_SYNTHETIC_MODES = ("logsdb", "time_series")
_INFERENCE_TYPES = {"semantic_text", "semantic"}


@dataclass(frozen=True)
class Index:
    """One concrete index."""

    name: str
    mappings: Json
    settings: Json
    aliases: Json = field(default_factory=dict)
    data_stream: str | None = None

    @cached_property
    def fields(self) -> dict[str, Json]:
        """Those of the document itself, and not of its nested documents."""
        return dict(_flatten(self.mappings, "", into_nested=False))

    @cached_property
    def all_fields(self) -> dict[str, Json]:
        return dict(_flatten(self.mappings, "", into_nested=True))

    def fields_of(self, types: Collection[str]) -> list[str]:
        return [name for name, spec in self.all_fields.items() if spec.get("type") in types]

    @cached_property
    def inference_fields(self) -> list[str]:
        return self.fields_of(_INFERENCE_TYPES)

    @cached_property
    def value_fields(self) -> ValueFields:
        # An application may have a field of its own under format 1's name.
        mapped = self.fields.get(FORMAT_1_OBJECT, {}).get("properties", {})
        return ValueFields(with_format_1="lift" in mapped and mapped.keys() <= FIELD_TYPES.keys())

    @property
    def stored_fields(self) -> list[str]:
        return [name for name, spec in self.fields.items() if spec.get("store")]

    def is_set(self, setting: str) -> bool:
        return str(self.settings.get(setting)).lower() == "true"

    @property
    def shards(self) -> int:
        return int(self.settings.get("index.number_of_shards", 1))

    @property
    def uuid(self) -> str:
        return str(self.settings.get("index.uuid", self.name))

    @property
    def has_sequence_numbers(self) -> bool:
        return not self.is_set("index.disable_sequence_numbers")

    @property
    def is_safe_to_scroll(self) -> bool:
        """On OpenSearch 3.5 the end of a scroll closes the files of derived vectors, and searches then fail."""
        return not self.fields_of({"knn_vector"})

    @property
    def source_mode(self) -> str:
        """Either "stored", "disabled", or "synthetic" where the engine makes `_source` up from what it indexed."""
        source = self.mappings.get("_source", {})
        if not source.get("enabled", True):
            return "disabled"
        is_derived = self.is_set("index.derived_source.enabled") or self.settings.get("index.mode") in _SYNTHETIC_MODES
        default = "synthetic" if is_derived else "stored"
        return str(self.settings.get("index.mapping.source.mode", source.get("mode", default))).lower()

    @property
    def has_source(self) -> bool:
        return self.source_mode != "disabled"

    @property
    def max_window(self) -> int:
        limits = (self.settings.get(f"index.max_{kind}_window", MAX_DEPTH) for kind in ("result", "rescore"))
        return min(MAX_DEPTH, *map(int, limits))

    @property
    def has_search_pipeline(self) -> bool:
        return bool(self.settings.get("index.search.default_pipeline", "_none") != "_none")

    @property
    def unmapped_values(self) -> Json:
        return {name: {"type": kind} for name, kind in FIELD_TYPES.items() if f"{OBJECT}.{name}" not in self.fields}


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
    return [
        Index(each, about["mappings"], about["settings"], about.get("aliases", {}), about.get("data_stream"))
        for each, about in sorted(found.items())
    ]


def exact_fields(indices: list[Index]) -> list[str]:
    specs = [(name, spec) for index in indices for name, spec in index.fields.items()]
    return sorted({name for name, spec in specs if spec.get("type") in _EXACT_TYPES and spec.get("doc_values", True)})


def exact_field(indices: list[Index], setting: str, name: str | None) -> str | None:
    """The field, or its keyword subfield, that holds `name` as an exact value."""
    if name in (None, "_id"):
        return None
    fields = {each: spec for index in indices for each, spec in index.fields.items()}
    for exact in exact_fields(indices):
        if exact == name or ("fields" in fields.get(str(name), {}) and exact.startswith(f"{name}.")):
            return exact
    if name in fields:
        raise ConfigError(f"{setting} '{name}' must be a keyword or integer field with doc values. Map one.")
    near = "".join(f" Did you mean '{each}'?" for each in difflib.get_close_matches(str(name), fields, n=1))
    raise ConfigError(f"{setting} '{name}' is not a field of the index.{near}")


def check_numeric(indices: list[Index], config: Config) -> None:
    numeric = {name for index in indices for name, spec in index.fields.items() if spec.get("type") in NUMBER_TYPES}
    for name, signal in config.business.items():
        if signal.field and signal.field not in numeric:
            raise ConfigError(f"business.{name}.field '{signal.field}' is not a numeric field of the index.")


def add_mapping(engine: Engine, indices: list[Index]) -> None:
    for index in indices:
        if missing := index.unmapped_values:
            engine.call("PUT", path(index.name, "_mapping"), {"properties": {OBJECT: {"properties": missing}}})


def _flatten(mapping: Json, prefix: str, *, into_nested: bool) -> Iterator[tuple[str, Json]]:
    for name, spec in (mapping.get("properties", {}) | mapping.get("fields", {})).items():
        yield prefix + name, spec
        if into_nested or spec.get("type") != "nested":
            yield from _flatten(spec, f"{prefix}{name}.", into_nested=into_nested)
