"""Settings: frozen, validated, and the same in Python and in es-rank.toml."""

import difflib
import tomllib
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    model_validator,
)

from es_rank.errors import ConfigError

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Cap = Annotated[float, Field(ge=0, le=100, strict=True)]
Positive = Annotated[float, Field(gt=0, le=1e9, strict=True)]
FieldName = Annotated[str, Field(min_length=1)]
FieldNames = Annotated[tuple[FieldName, ...], Field(min_length=1)]
Action = Literal["impression", "click", "add_to_cart", "purchase", "search", "ignore"]
Column = Literal[
    "timestamp", "search_id", "query", "doc_id", "position", "action", "clicked",
    "impressions", "clicks", "user_id", "session_id", "model_version", "slot", "scope", "swapped", "propensity", "list",
]  # fmt: skip


def _not_built_in(name: str) -> str:
    if name in ("popularity", "query"):
        raise ValueError("that is the name of a built-in signal")
    return name


def _unnamed(part: Any) -> Any:
    """A named filter would show in the user's `matched_queries`."""
    if isinstance(part, dict):
        return {key: _unnamed(value) for key, value in part.items() if key != "_name"}
    return list(map(_unnamed, part)) if isinstance(part, list) else part


def _dated(columns: Any) -> Any:
    """Files of counts call their timestamp `date`."""
    if not isinstance(columns, Mapping):
        return columns
    return {"timestamp" if ours == "date" else ours: theirs for ours, theirs in columns.items()}


Filter = Annotated[dict[str, Any], AfterValidator(_unnamed)]
SignalName = Annotated[str, Field(min_length=1), AfterValidator(_not_built_in)]
_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Business(BaseModel):
    """A multiplier of up to 1 + w: as `field` goes from `low` to `high`, or where `filter` matches."""

    model_config = _STRICT

    w: Cap
    field: FieldName | None = None
    low: Annotated[float, Field(strict=True)] = 0.0
    high: Annotated[float, Field(strict=True)] = 1.0
    filter: Filter | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.field is None) == (self.filter is None):
            raise ValueError("give either `field` or `filter`")
        if self.low == self.high:
            raise ValueError("`low` and `high` must differ")
        return self


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Texts = Annotated[
    tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_as_text)], ...],
    BeforeValidator(_as_list),
]


class Ignore(BaseModel):
    """Evidence to leave out: that which fits every key given. Each key takes one value or a list."""

    model_config = _STRICT

    days: Annotated[tuple[date, ...], BeforeValidator(_as_list)] = ()
    query: Texts = ()
    doc_id: Texts = ()
    user_id: Texts = ()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.days or self.query or self.doc_id or self.user_id):
            raise ValueError("give any of `days`, `query`, `doc_id` and `user_id`")
        return self


class Config(BaseModel):
    """Every setting, with its default. docs/settings.md explains each."""

    model_config = _STRICT

    # The score
    w: Cap = 0.3
    k: Positive | None = None
    transform: Literal["saturation", "log"] = "saturation"
    w_query: Cap = 7.0
    business: Annotated[dict[SignalName, Business], Field(max_length=10)] = {}

    # The page
    tail_floor: Share = 0.15
    explore: Share = 0.10
    swap: Share = 0.10
    relevance_guard: Share = 0.5
    promote_filter: Filter | None = None
    window: Annotated[int, Field(ge=10, le=1000, strict=True)] = 100

    # Personalisation
    lambda_max: Share = 0.0
    personal_band: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.2
    interest_fields: tuple[FieldName, ...] | None = None
    profile_half_life_weeks: Annotated[float, Field(gt=0, le=520, strict=True)] = 4.0

    # The index
    id_field: FieldName | None = None
    category_field: FieldName | None = None
    tolerance: Annotated[float, Field(ge=0, le=0.5, strict=True)] = 0.02
    new_days: Annotated[int, Field(ge=0, le=365, strict=True)] = 14
    write_documents: StrictBool = True
    internal_versions: StrictBool = False

    # The evidence
    half_life_days: Positive = 30.0
    examination: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=1000)] | None = None
    min_examination: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.02
    cart_weight: Cap = 2.0
    purchase_weight: Cap = 4.0
    attribution_hours: Annotated[float, Field(gt=0, le=8760, strict=True)] = 24.0
    min_people: Annotated[int, Field(ge=1, le=20, strict=True)] = 3
    ignore: Annotated[tuple[Ignore, ...], BeforeValidator(_as_list), Field(max_length=200)] = ()

    # The logs
    columns: Annotated[dict[Column, FieldName | FieldNames], BeforeValidator(_dated)] = {}
    actions: dict[str, Action] = {}
    search_lists: FieldNames | None = None
    day_first: StrictBool | None = None

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise ConfigError(" ".join(_explain(problem) for problem in error.errors())) from None

    @property
    def column_names(self) -> dict[str, list[str]]:
        return {ours: [theirs] if isinstance(theirs, str) else list(theirs) for ours, theirs in self.columns.items()}

    @classmethod
    def load(cls, path: str | Path) -> Config:
        """Read a TOML file."""
        try:
            return cls(**tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise ConfigError(f"Cannot read {path}: {error.strerror}. `es-rank init` writes one.") from None
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path}: {error}") from None

    def replace(self, **changes: Any) -> Config:
        """A copy with some settings changed, and checked."""
        return Config(**(self.model_dump() | changes))


# The settings that change a page. A change to one of them makes a new model.
SEARCH_SETTINGS = {
    "w", "k", "transform", "w_query", "business", "tail_floor", "explore", "swap", "relevance_guard",
    "promote_filter", "window", "lambda_max", "personal_band",
}  # fmt: skip


def _explain(problem: Mapping[str, Any]) -> str:
    name = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name.lower(), Config.model_fields, n=1)
        return f"Unknown setting '{name}'. " + (f"Did you mean '{near[0]}'?" if near else "Remove it.")
    return f"Setting '{name}' is {problem['input']!r}: {problem['msg'].removeprefix('Value error, ')}."
