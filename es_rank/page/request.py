"""A user's search, read once: what it asks for, and how much of the kit it allows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import Any

from es_rank.dsl import Json, listed
from es_rank.scoring import body as bodies
from es_rank.scoring.boost import Boost
from es_rank.scoring.marked import with_learned_matches
from es_rank.stored.model import Model

# Each search with one of these may run inference, or find other neighbours. A `wrapper` may hold any of them.
_VECTOR_QUERIES = {"knn", "neural", "neural_sparse", "semantic", "sparse_vector", "text_expansion", "wrapper"}
_MATCHING_ALL_FIELDS = {"multi_match", "query_string", "simple_query_string"}
_READING_SCORES = ("top_hits", "_score", "sampler")
# The clients take these as keywords too.
_IN_BODY = {
    "aggregations", "aggs", "collapse", "docvalue_fields", "explain", "ext", "fields", "from", "from_", "highlight",
    "indices_boost", "knn", "min_score", "pit", "post_filter", "profile", "rank", "rescore", "retriever",
    "runtime_mappings", "script_fields", "search_after", "seq_no_primary_term", "size", "slice", "sort",
    "stored_fields", "suggest", "terminate_after", "track_scores", "track_total_hits", "version",
}  # fmt: skip
_BY_SCORE_ALONE: tuple[list[Any], ...] = ([], ["_score"], [{"_score": "desc"}], [{"_score": {"order": "desc"}}])


class Way(Enum):
    """How a page is made."""

    PROVED = auto()  # see proved.py
    OWN_WINDOW = auto()  # see window.py, as for the next two
    BOOSTED_WINDOW = auto()
    BOOSTED = auto()  # a window of nothing, so multipliers only


@dataclass(frozen=True)
class Request:
    body: Json
    params: Json
    start: int
    size: int
    filter_path: str | list[str] | None = None
    offset: int | None = None  # how many hits the caller says came before this page
    own_query: Json | None = None  # as the caller wrote it, if `body` has gained learned matches

    @classmethod
    def of(cls, given: Any, params: Mapping[str, Any], offset: int | None = None) -> Request:
        body = bodies.as_dict(given)
        # A Search keeps routing and the like outside its body.
        params = {**getattr(given, "_params", {}), **params}
        params |= params.pop("params", None) or {}
        filter_path = params.pop("filter_path", None)  # applied last, or it could strip what a page is composed from
        params = {name: value for name, value in params.items() if value is not None}
        for name in _IN_BODY.intersection(params):
            value = params.pop(name)
            if isinstance(value, str) and name.endswith("_fields"):
                value = value.split(",")
            body[name.rstrip("_")] = _sort_in_url(value) if name == "sort" else value
        try:
            start, size = int(body.get("from", 0)), int(body.get("size", 10))
        except TypeError, ValueError:
            start, size = 0, 0  # for the engine to reject
        return cls(body, params, start, size, filter_path, offset)

    def with_learned_matches(self, query: str | None, boost: Boost) -> Request:
        body = with_learned_matches(self.body, query, boost)
        return self if body is self.body else replace(self, body=body, own_query=self.body["query"])

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def hits_before(self) -> int | None:
        """A cursor does not say how deep it is."""
        if self.offset is not None:
            return self.offset
        return None if "search_after" in self.body else self.start

    @property
    def is_by_score(self) -> bool:
        return self.size > 0 and self.start >= 0 and bodies.ordered_by_score(self.body)

    @property
    def is_export(self) -> bool:
        return "scroll" in self.params or "slice" in self.body

    @property
    def has_tie_break(self) -> bool:
        """Under a point in time, Elasticsearch adds one to any sort."""
        sort = listed(self.body.get("sort"))
        return sort not in _BY_SCORE_ALONE or ("pit" in self.body and bool(sort))

    @property
    def bars_a_rescore(self) -> bool:
        return self.has_tie_break or "collapse" in self.body

    @property
    def family_field(self) -> str | None:
        """The field that the search collapses on, unless the body has it formatted, which could merge two values."""
        field: str | None = self.body.get("collapse", {}).get("field")
        formatted = [
            each["field"]
            for each in listed(self.body.get("docvalue_fields"))
            if "format" in each and isinstance(each, dict)
        ]
        return None if field and any(fnmatchcase(field, pattern) for pattern in formatted) else field

    @property
    def search_pipeline(self) -> Json | str | None:
        """A name or a definition. None leaves it to the index."""
        chosen: Json | str | None = self.params.get("search_pipeline", self.body.get("search_pipeline"))
        return chosen

    @property
    def can_fetch_sources_apart(self) -> bool:
        """Whether it returns sources, and a search by id with its `_source` would return the same."""
        overruled = any(name == "q" or "source" in name for name in self.params)
        is_plain = {"stored_fields", "script_fields", "suggest"}.isdisjoint(self.body)
        return self.body.get("_source") is not False and is_plain and not overruled

    @property
    def names_a_range(self) -> bool:
        clauses = _every_clause([self.body.get("query"), self.body.get("post_filter")])
        return any(kind == "range" and "_name" in str(inner) for kind, inner in clauses)

    @property
    def aggregations(self) -> Json | None:
        return self.body.get("aggs") or self.body.get("aggregations")

    @property
    def aggregates_scores(self) -> bool:
        aggregations = str(self.aggregations)
        return any(name in aggregations for name in _READING_SCORES)

    def why_unboostable(self) -> str | None:
        if "q" in self.params:
            return "The `q` parameter would replace the boosted query"
        if "scroll" in self.params and self.aggregates_scores:
            return "A scroll's aggregations would see the boosted scores"
        return bodies.why_unboostable(self.body)

    def returns(self, field: str, model: Model | None) -> bool:
        """Whether the user's own search returns this field's indexed values. Asking again would double them."""
        is_stored = field in (model.stored_fields if model else listed(self.body.get("stored_fields")))
        return self._asks(field, "docvalue_fields") or (is_stored and self._asks(field, "stored_fields"))

    def shows(self, field: str) -> bool:
        """Whether the user's reply would have this field in some other way, in place of the values that we ask for."""
        return self._asks(field, "fields") or field == self.body.get("collapse", {}).get("field")

    def _asks(self, field: str, key: str) -> bool:
        patterns = [each["field"] if isinstance(each, dict) else each for each in listed(self.body.get(key))]
        return any(fnmatchcase(field, pattern) for pattern in patterns)

    def is_indivisible(self, model: Model) -> bool:
        """Whether asking in parts would change what matches, or repeat inference."""
        return (
            not {"knn", "terminate_after"}.isdisjoint(self.body)
            or self.is_export
            or (model.has_search_pipeline if self.search_pipeline is None else self.search_pipeline != "_none")
            or _uses_vectors([self.body.get(key) for key in ("query", "post_filter")], model.inference_fields)
        )

    def way(self, model: Model) -> Way | None:
        """None if it cannot be ranked."""
        body, is_boostable = self.body, not self.why_unboostable()
        is_refused = self.end > model.max_window or ("search_after" in body and (self.start or not self.has_tie_break))
        if self.is_export or is_refused or bodies.keys_before_score(body) != 0:
            return Way.BOOSTED if is_boostable else None
        if not is_boostable or self.is_indivisible(model):
            return Way.OWN_WINDOW
        # A second search, under another filter, would rescore or explain differently.
        if bodies.has_pins(body) or any(body.get(key) for key in ("rescore", "explain", "profile")):
            return Way.BOOSTED_WINDOW
        if "collapse" in body and not self.family_field:
            return Way.BOOSTED_WINDOW
        return Way.PROVED


def _uses_vectors(queries: Any, inference_fields: list[str]) -> bool:
    for kind, inner in _every_clause(queries):
        # A plain `match` on an inference field is a vector query too.
        if kind in _VECTOR_QUERIES or kind in inference_fields:
            return True
        if inference_fields and kind in _MATCHING_ALL_FIELDS and isinstance(inner, Mapping):
            fields = listed(inner.get("fields") or inner.get("default_field") or "*")
            patterns = [field.partition("^")[0] for field in fields]
            if any(fnmatchcase(name, pattern) for name in inference_fields for pattern in patterns):
                return True
    return False


def _every_clause(part: Any) -> Iterator[tuple[str, Any]]:
    """Each key and its value, at any depth."""
    if isinstance(part, dict):
        for key, value in part.items():
            yield key, value
            yield from _every_clause(value)
    elif isinstance(part, list | tuple):
        for each in part:
            if isinstance(each, dict):
                yield from _every_clause(each)


def _sort_in_url(value: Any) -> list[Any]:
    items = value.split(",") if isinstance(value, str) else listed(value)
    return [dict([item.rsplit(":", 1)]) if isinstance(item, str) and ":" in item else item for item in items]
