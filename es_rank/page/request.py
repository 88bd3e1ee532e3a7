"""A user's search, read once: what it asks for, and how much of the kit it allows."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from es_rank.errors import BodyError
from es_rank.model import Model
from es_rank.scoring import body as bodies
from es_rank.scoring.boost import Json

_VECTOR_QUERIES = {"knn", "neural", "semantic"}


class Mode(Enum):
    UNTOUCHED = auto()  # sent as it is
    BOOSTED = auto()  # multipliers only
    NEARBY = auto()  # promotes from the hits just below the page
    FULL = auto()


@dataclass(frozen=True)
class Request:
    body: Json
    params: Json
    start: int
    size: int

    @classmethod
    def of(cls, given: Any, params: Mapping[str, Any]) -> "Request":
        body = bodies.as_dict(given)
        # A Search keeps routing and the like outside its body.
        params = {**getattr(given, "_params", {}), **params}
        params |= params.pop("params", None) or {}
        params.pop("filter_path", None)  # it could strip what a page is composed from
        for name, key in (("from_", "from"), ("from", "from"), ("size", "size"), ("sort", "sort")):
            if (value := params.pop(name, None)) is not None:
                body[key] = _sort_in_url(value) if key == "sort" else value
        try:
            start, size = int(body.get("from", 0)), int(body.get("size", 10))
        except (TypeError, ValueError):
            start, size = 0, 0  # for the engine to reject
        return cls(body, params, start, size)

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def is_ranked(self) -> bool:
        return self.size > 0 and self.start >= 0 and bodies.ordered_by_score(self.body)

    def check(self) -> None:
        if self.is_ranked:
            bodies.check_boostable(self.body)
            if "q" in self.params:
                raise BodyError("The `q` parameter would replace the boosted query. Put it in the body.")

    def mode(self, model: Model) -> Mode:
        body = self.body
        if not self.is_ranked:
            return Mode.UNTOUCHED
        # A cursor must be the engine's own last hit, and asking for more hits changes a vector search's matches.
        if (
            bodies.listed(body.get("sort"))
            not in ([], ["_score"], [{"_score": "desc"}], [{"_score": {"order": "desc"}}])
            or not {"search_after", "knn", "slice", "terminate_after", "search_pipeline"}.isdisjoint(body)
            or not {"scroll", "terminate_after", "search_pipeline"}.isdisjoint(self.params)
            or not _VECTOR_QUERIES.isdisjoint(bodies.clauses(body.get("query")))
            or model.has_search_pipeline
            or self.end > model.max_window
        ):
            return Mode.BOOSTED
        # A second search, under another filter, would group, rescore or explain differently.
        if bodies.has_pins(body) or any(
            body.get(key) or self.params.get(key) for key in ("collapse", "rescore", "explain", "profile")
        ):
            return Mode.NEARBY
        return Mode.FULL


def _sort_in_url(value: Any) -> list[Any]:
    items = value.split(",") if isinstance(value, str) else bodies.listed(value)
    return [dict([item.rsplit(":", 1)]) if isinstance(item, str) and ":" in item else item for item in items]
