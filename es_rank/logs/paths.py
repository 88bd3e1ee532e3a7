"""Paths into a record, through its objects, arrays and key-value lists: find them in a sample, and read them in SQL."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from es_rank.rendering import sql_text

_MAX_DEPTH = 8
_KEY_NAMES = ("key", "name")


class Each(NamedTuple):
    """The step into every element of an array."""


class Entry(NamedTuple):
    """The step to one `value` in a list such as [{"key": "search_term", "value": "shoes"}]."""

    key_name: str
    key: str


Step = str | Each | Entry
Path = tuple[Step, ...]
EACH = Each()


class Sample:
    """The paths in a file's first records, each with the values that it led to."""

    def __init__(self, records: Iterable[dict[str, Any]]) -> None:
        self.values: defaultdict[Path, list[Any]] = defaultdict(list)
        for record in records:
            for path, value in _leaves(record, ()):
                self.values[path] += [] if value in (None, "") else [value]
        self._by_name: dict[str, Path] = {}
        # Where a name has both an array and a single value, the array's path reads both.
        for path in sorted(self.values, key=lambda path: EACH not in path):
            for length in range(len(path), 0, -1):
                self._by_name.setdefault(plain_name(name_of(path[:length])), path[:length])

    @property
    def paths(self) -> list[Path]:
        return [path for path in self.values if name_of(path)]

    def has(self, name: str) -> bool:
        return plain_name(name) in self._by_name

    def seen(self, name: str) -> Path | None:
        """However it is spelt."""
        path = self._by_name.get(plain_name(name))
        return path if path in self.values else None

    def path(self, name: str) -> Path:
        """As far as the sample shows, and from there as it is written, with `[]` for an array."""
        if seen := self.seen(name):
            return seen
        words = name.split(".")
        known = next((length for length in range(len(words) - 1, 0, -1) if self.has(".".join(words[:length]))), 0)
        path = self._by_name[plain_name(".".join(words[:known]))] if known else ()
        if path and isinstance(path[-1], Entry):
            return path
        for other in self.values if path else ():
            if other[:-1] == path and isinstance(entry := other[-1], Entry):
                return (*path, Entry(entry.key_name, words[known]))
        if known and words[known - 1].endswith("[]") and path[-1] != EACH:
            path += (EACH,)
        for word in words[known:]:
            path += (word.removesuffix("[]"), EACH) if word.endswith("[]") else (word,)
        return path


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def name_of(path: Path) -> str:
    return ".".join(step.key if isinstance(step, Entry) else step for step in path if not isinstance(step, Each))


def pointer(keys: Iterable[Step]) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def within(json: str, steps: Path) -> str:
    """SQL for the text at these steps into some JSON, or for a list of texts if they pass through an array."""
    if not steps:
        return json
    step, rest = steps[0], steps[1:]
    if isinstance(step, Entry):
        return f"entry_of({json}, {sql_text(step.key_name)}, {sql_text(step.key)})"
    if isinstance(step, Each):
        return f"[{within('element', rest)} FOR element IN elements({json})]" if rest else f"elements({json})"
    return within(f"part_of({json}, {sql_text(pointer([step]))})", rest)


def _leaves(value: Any, above: Path) -> Iterator[tuple[Path, Any]]:
    if len(above) > _MAX_DEPTH or not isinstance(value, dict | list):
        yield above, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*above, key))
    elif key_name := _key_name(value):
        for entry in value:
            held = entry["value"].values() if isinstance(entry["value"], dict) else [entry["value"]]
            yield (*above, Entry(key_name, entry[key_name])), next((each for each in held if each is not None), None)
    else:
        for inner in value or [None]:
            yield from _leaves(inner, (*above, EACH))


def _key_name(entries: list[Any]) -> str | None:
    """If this is a key-value list."""
    if entries and all(isinstance(each, dict) and len(each) == 2 and "value" in each for each in entries):
        return next((name for name in _KEY_NAMES if all(isinstance(each.get(name), str) for each in entries)), None)
    return None
