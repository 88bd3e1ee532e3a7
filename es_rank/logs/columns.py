"""Work out from a sample of a file where each of our columns is, and so what its rows are."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_args

from es_rank.config import Column, Config
from es_rank.errors import LogError
from es_rank.logs.exports import NO_EXPORT, Export, export_in
from es_rank.logs.paths import EACH, Path, Sample, name_of, plain_name
from es_rank.logs.suggestions import is_action, likely_columns, settings_text

_MAX_SEGMENTS = 20
_NAMES_QUOTED, _CHARACTERS_QUOTED = 20, 40  # in an error
_ENGAGEMENT = ("action", "clicked", "clicks")
_IN_EVERY_FILE = ("doc_id", "timestamp", *_ENGAGEMENT)  # if they are set. Any other need be in only one
_MAY_START_LATER = ("search_id", "query", "position", "user_id", "session_id", "scope", "slot", "swapped", "propensity")
_OTHER_NAMES = {
    "timestamp": ("date", "time"),
    "search_id": ("query_id",),
    "query": ("user_query",),
    "doc_id": ("object_id", "event_attributes.object.object_id"),
    "position": ("ordinal", "event_attributes.position.ordinal"),
    "action": ("action_name",),
    "session_id": ("client_id", "user_pseudo_id", "anonymous_id"),
}
# What else a query's column is called, as the plain name of the last part of its path.
_QUERY_NAME = re.compile(
    r"q|(user|raw|original|typed|site)?"
    r"(search(ed)?(text|string|words?|for)|(search(ed)?)?(query|queries|terms?|keywords?|phrase)(text|string|terms?)?)"
)
# A table with one of these is not a plain table of clicks.
_MEASURE_NAME = re.compile(
    r"(is|was|has|num|total|items?)?(click(s|ed)?|impressions?|view(s|ed)?)(count|inlist|ids?|items|products|results)?"
    r"|count|total|n|rating|grade|relevance|label|(event|interaction)(name|type)?"
)
_FLAGS = {"true", "false", "0", "1"}


class NotALogError(LogError):
    """Nothing in the file looks like a log."""


@dataclass(frozen=True)
class Columns:
    # events, impressions, counts, searches (each a row, with an array of hits) or clicks
    shape: str
    paths: dict[str, list[Path]]  # for each of our columns, of which the first that a row has counts
    export: Export
    numbers: frozenset[str]  # the columns that the file holds as numbers, and not as text
    has_dotted_ids: bool  # such as 1.1, beside which 1.0 is no float
    lacking: frozenset[str]  # of those that are set
    unread: tuple[str, ...]  # if it has no query, the columns that might be one
    suggested: dict[str, str]  # for [columns]


def known_count(sample: Sample, config: Config) -> int:
    """How many of its columns are known."""
    return len(_match(sample, config, export_in(sample), is_open=False))


def columns_in(sample: Sample, config: Config, actions: Iterable[str], *, is_open: bool) -> Columns:
    """A file `is_open` if its later rows may have columns that the sample lacks."""
    export = export_in(sample)
    paths = _match(sample, config, export, is_open=is_open)
    others = [path for path in sample.paths if not any(path in each for each in paths.values())]
    if "query" not in paths and export is NO_EXPORT and (query := _query_among(others)):
        paths["query"] = [query]
        others.remove(query)
    lacking = frozenset(ours for ours, names in config.column_names.items() if not any(map(sample.has, _roots(names))))
    likely = likely_columns(sample, paths, others) if export is NO_EXPORT else {}
    suggested = {ours: name_of(path) for ours, path in likely.items()}
    if export.actions:  # a warehouse keeps its searches in a table of their own
        paths.setdefault("doc_id", [])
    try:
        _check(paths, lacking, config)
        paths = _with_clicked_ids(paths, sample)
        shape = _shape(paths, others, sample)
    except LogError as error:
        found = ", ".join(name_of(path)[:_CHARACTERS_QUOTED] for path in sample.paths[:_NAMES_QUOTED]) or "none"
        logged = _values(sample, [likely["action"]] if "action" in likely else paths.get("action", []))
        known = set(map(plain_name, actions))
        suggestion = settings_text(suggested, {str(each) for each in logged if plain_name(str(each)) not in known})
        advice = f". These settings may do, in es-rank.toml:\n\n{suggestion}\n" if suggestion else ""
        # One familiar name may be chance. With more, this is a log that lacks something.
        kind = LogError if len(paths) > 1 else NotALogError
        raise kind(str(error).replace("{found}", found) + advice) from None
    unread = () if "query" in paths else tuple(name_of(path)[:_CHARACTERS_QUOTED] for path in others)
    if is_open:  # JSON may leave out an empty key for longer than the sample
        for name in _MAY_START_LATER:
            paths.setdefault(name, [(name,)])
        if shape == "searches":
            paths.setdefault("clicked_ids", [("clicked", EACH), ("clicks", EACH)])
    if shape == "counts":  # its other columns, such as a platform, can tell two rows for one cell apart
        segments = sorted((path for path in others if EACH not in path), key=name_of)[:_MAX_SEGMENTS]
        paths |= {f"segment_{number}": [path] for number, path in enumerate(segments)}
    numbers = frozenset(
        ours for ours in paths if any(isinstance(each, float | int) for each in _values(sample, paths[ours]))
    )
    is_dotted = any(re.fullmatch(r"\d+\.\d*[1-9]\d*", str(each)) for each in _values(sample, paths["doc_id"]))
    return Columns(shape, paths, export, numbers, is_dotted, lacking, unread, suggested)


def _roots(names: Iterable[str]) -> list[str]:
    """What a file must have, to have these paths. An array's elements may all come after the sample."""
    return [*names, *(name.rpartition(".")[0] for name in names if "." in name)]


def _match(sample: Sample, config: Config, export: Export, *, is_open: bool) -> dict[str, list[Path]]:
    """Settings come first, then an export's names, and then ours."""
    tops = {path[0] for path in sample.paths}

    def readable(names: Iterable[str]) -> list[Path]:
        return [path for path in dict.fromkeys(map(sample.path, names)) if is_open or path[0] in tops]

    paths = {
        ours: readable(names) for ours, names in config.column_names.items() if any(map(sample.has, _roots(names)))
    }
    taken = {path for each in paths.values() for path in each}
    for ours in (*get_args(Column), "position_sum"):
        if not paths.get(ours):
            names = () if ours in ("list", "position_sum") else (ours, *_OTHER_NAMES.get(ours, ()))
            usual = [path for path in map(sample.seen, names) if path and not _leads_to(path, taken)][:1]
            paths[ours] = list(dict.fromkeys(readable(export.columns.get(ours, "").split()) + usual))
            taken.update(paths[ours])
    return {ours: each for ours, each in paths.items() if each}


def _leads_to(path: Path, others: Iterable[Path]) -> bool:
    return any(other[: len(path)] == path for other in others)


def _query_among(paths: list[Path]) -> Path | None:
    likely = [
        path
        for path in paths
        if EACH not in path and _QUERY_NAME.fullmatch(plain_name(name_of(path).rpartition(".")[2]))
    ]
    if len(likely) > 1:
        names = ", ".join(map(name_of, likely))
        raise LogError(f"it has no column 'query', and any of {names} could be it. Set query under [columns]")
    return likely[0] if likely else None


def _check(paths: dict[str, list[Path]], lacking: frozenset[str], config: Config) -> None:
    for ours in _IN_EVERY_FILE:
        if ours not in paths and (ours in lacking or ours == "doc_id"):
            theirs = "' or '".join(config.column_names.get(ours, [ours]))
            raise LogError(f"it has no column '{theirs}' (found: {{found}}). Set {ours} under [columns]")
    for path in (path for each in paths.values() for path in each if path.count(EACH) > 1):
        raise LogError(f"'{name_of(path)}' is in an array within an array. Save one event or search on each line")


def _with_clicked_ids(paths: dict[str, list[Path]], sample: Sample) -> dict[str, list[Path]]:
    """Beside an array of hits, clicks are ids, unless there is a yes or no for each hit."""
    name = next((name for name in ("clicked", "clicks") if name in paths), None)
    arrays = {path[: path.index(EACH) + 1] for path in paths["doc_id"] if EACH in path}
    if not (name and arrays) or any(paths[name][0][: len(array)] == array for array in arrays):
        return paths
    clicks, values = paths[name], _values(sample, paths[name])
    are_flags = bool(values) and {str(each).lower() for each in values} <= _FLAGS
    if EACH not in clicks[0] and (are_flags or name == "clicks"):
        raise LogError(f"'{name_of(clicks[0])}' may not say which hits were clicked. Make it an array of their ids")
    if are_flags and 2 * len(values) > len(_values(sample, paths["doc_id"])):
        return paths
    others = {ours: each for ours, each in paths.items() if ours != name}
    return others | {"clicked_ids": [path if EACH in path else (*path, EACH) for path in clicks]}


def _shape(paths: dict[str, list[Path]], others: list[Path], sample: Sample) -> str:
    for column, shape in (("action", "events"), ("clicked", "impressions"), ("clicks", "counts")):
        if column in paths:
            return shape
    if "clicked_ids" in paths:
        return "searches"
    is_event = paths.keys() & {"timestamp", "search_id", "user_id", "session_id"} and "impressions" not in paths
    if not is_event or any(
        _MEASURE_NAME.fullmatch(plain_name(name_of(path))) or is_action(sample, path) for path in others
    ):
        raise LogError("it has no column action, clicked or clicks (found: {found}). Set one under [columns]")
    if EACH in paths["doc_id"][0]:
        return "searches"
    ids = _values(sample, paths["doc_id"])
    if 2 * sum(bool(re.search("[,;|]", str(each))) for each in ids) > len(ids):
        raise LogError(f"'{name_of(paths['doc_id'][0])}' seems to hold several ids. Write them as a JSON array")
    return "clicks"


def _values(sample: Sample, paths: list[Path]) -> list[Any]:
    return [value for path in paths for value in sample.values.get(path, ())]
