"""The engine's `filter_path` parameter, for a response that was put together here."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

_Path = tuple[str, ...]
_GONE: Any = object()


def filtered(response: dict[str, Any], filter_path: str | Sequence[str], *, keep_empty: bool = False) -> dict[str, Any]:
    """The parts of `response` that the paths name, less those that a path with a leading `-` names.

    A container that loses all it held goes too. So does one that an exclusion looks into and finds empty already,
    as on OpenSearch, unless `keep_empty` is set, as on Elasticsearch. `response` is not changed.
    """
    parts = [filter_path] if isinstance(filter_path, str) else filter_path
    texts = [text.strip() for part in parts for text in part.split(",")]
    included = {path for text in texts if not text.startswith("-") and (path := _steps(text))}
    excluded = {path for text in texts if text.startswith("-") and (path := _steps(text[1:]))}
    kept = response
    if included:
        kept = _filter(kept, included, include=True, keep_empty=False)
    if excluded:
        kept = _filter(kept, excluded, include=False, keep_empty=keep_empty)
    return {} if kept is _GONE else kept


def _steps(text: str) -> _Path:
    """A dot that is part of a key has a backslash before it."""
    steps = [step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", text.strip())]
    while steps and not steps[-1]:
        steps.pop()
    return tuple(steps)


def _filter(value: Any, paths: set[_Path], *, include: bool, keep_empty: bool) -> Any:
    """`paths` are what is left of each path at this depth. An array takes no step."""
    if not paths or not isinstance(value, dict | list):
        return _GONE if include else value
    if not value:
        return value if keep_empty else _GONE
    if isinstance(value, list):
        items = (_filter(item, paths, include=include, keep_empty=keep_empty) for item in value)
        return [item for item in items if item is not _GONE] or _GONE
    kept = {}
    for key, inner in value.items():
        rest = {path[1:] for path in paths if _matches(path[0], key)}
        if () in rest:
            part = inner if include else _GONE
        else:
            # `**` stands for one key or more, so it also stays in play.
            rest |= {path for path in paths if path[0] == "**"}
            part = _filter(inner, rest, include=include, keep_empty=keep_empty)
        if part is not _GONE:
            kept[key] = part
    return kept or _GONE


def _matches(step: str, key: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(key, step.replace("[", "[[]").replace("?", "[?]")) if "*" in step else step == key
