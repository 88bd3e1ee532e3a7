"""The marked clause: `"_name": "es_rank"` says that a clause holds what the person typed, and may gain matches.

It becomes a choice between itself and a copy for the learned matches, in the same place, so every other clause still
applies to them. In the copy the typed text matches anything, and is scored as the query that people chose them for.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from es_rank.dsl import Json, listed, without
from es_rank.scoring.boost import Boost
from es_rank.stored.queries import normalise_query

MARK = "es_rank"
LEARNED_PREFIX = "es_rank.learned."  # of the names that tell a learned match

_TEXT_KINDS = ("match", "multi_match", "simple_query_string")
# The parts of a compound clause in which a new match of a part can only add matches to the whole.
_PARTS = {
    "bool": ("must", "filter", "should"),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "script_score": ("query",),
    "constant_score": ("filter",),
    "boosting": ("positive",),
    "pinned": ("organic",),
}
# Within a marked `bool`, those that can hold the typed text.
_SCORED_PARTS = {kind: tuple(part for part in parts if part != "filter") for kind, parts in _PARTS.items()}
# Any other kind of clause might be made from what was typed.
_RULE_KINDS = ("term", "terms", "range", "exists", "ids", "match_all", "geo_distance", "rank_feature")
_OPTIONAL_PARTS = ("should", "queries")
_STRICTNESS = ("operator", "default_operator", "minimum_should_match", "fuzziness")
_EXCLUSION = re.compile(r"(^|[\s(+|])-\S")


def has_mark(body: Json) -> bool:
    return any(_marked_in(body.get("query")))


def typed_text(body: Json) -> str | None:
    """None if there is no mark, or if the marked clauses hold more than one text."""
    leaves = [leaf for clause in _marked_in(body.get("query")) for leaf in _typed_leaves(clause)]
    texts = {text for leaf in leaves if (text := _text_of(leaf)) is not None}
    if len(texts) != 1:
        return None
    text = texts.pop()
    return text if all(_mentions(leaf, text) for leaf in leaves) else None


def with_learned_matches(body: Json, query: str | None, boost: Boost) -> Json:
    """The very same body if it gains nothing."""
    if not boost.learned or not has_mark(body):
        return body
    groups, numbers, typed = defaultdict(list), itertools.count(), _typed_texts(body, query)
    for key, source, share in boost.learned:
        groups[source, share].append(key)

    def widened(clause: Any, choice: Any) -> Any:
        """`choice` is the outermost clause that may match without this one. Its matches keep their scores."""
        if not _is_marked(clause):
            return _with_parts(clause, lambda part, each: widened(each, choice or (part in _OPTIONAL_PARTS and clause)))
        copies = []
        for (source, share), keys in groups.items():
            copy = _matching_anything(clause, typed, source)
            copies.append({"bool": {"must": _silent(copy), "filter": boost.model.documents(keys), "boost": share}})
        learned = {"must": {"dis_max": {"queries": copies}}, "must_not": _silent(choice or clause)}
        return {"bool": {"should": [clause, {"bool": learned | {"_name": f"{LEARNED_PREFIX}{next(numbers)}"}}]}}

    changes = {"query": widened(body["query"], None)}
    if "highlight" in body:
        changes["highlight"] = {"highlight_query": _silent(body["query"]), **body["highlight"]}
    return body | changes


def is_learned(hit: Json) -> bool:
    return any(name.startswith(LEARNED_PREFIX) for name in hit.get("matched_queries", ()))


def _kind_and_options(clause: Any) -> tuple[str, Mapping[str, Any]]:
    """The options are empty for whatever is not a clause, which is left for the engine to reject."""
    if not isinstance(clause, Mapping) or len(clause) != 1:
        return "", {}
    ((kind, options),) = clause.items()
    if kind == "match" and isinstance(options, Mapping) and len(options) == 1:
        (value,) = options.values()
        options = value if isinstance(value, Mapping) else {"query": value}
    return kind, options if isinstance(options, Mapping) else {}


def _is_marked(clause: Any) -> bool:
    kind, options = _kind_and_options(clause)
    return kind in (*_TEXT_KINDS, "bool") and options.get("_name") == MARK


def _marked_in(clause: Any) -> Iterator[Json]:
    if _is_marked(clause):
        yield clause
        return
    kind, options = _kind_and_options(clause)
    for part in _PARTS.get(kind, ()):
        for each in listed(options.get(part)):
            yield from _marked_in(each)


def _with_parts(clause: Any, changed: Callable[[str, Any], Any]) -> Any:
    kind, options = _kind_and_options(clause)
    parts = {
        part: [changed(part, each) for each in inner] if isinstance(inner, list | tuple) else changed(part, inner)
        for part in _PARTS.get(kind, ())
        if (inner := options.get(part))
    }
    return {kind: {**options, **parts}} if parts else clause


def _typed_parts(clause: Any) -> tuple[str, ...]:
    """Where a `bool` requires several texts, any of them may be a rule, so they all still hold."""
    kind, options = _kind_and_options(clause)
    if kind == "bool" and sum(map(_may_be_typed, listed(options.get("must")))) > 1:
        return ("should",)
    return _SCORED_PARTS.get(kind, ())


def _may_be_typed(clause: Any) -> bool:
    kind, options = _kind_and_options(clause)
    if not (parts := _SCORED_PARTS.get(kind)):
        return kind not in _RULE_KINDS
    return any(_may_be_typed(each) for part in parts for each in listed(options.get(part)))


def _typed_leaves(clause: Any) -> list[Any]:
    """The simple clauses within a marked one that may hold what was typed."""
    kind, options = _kind_and_options(clause)
    if not (parts := _typed_parts(clause)):
        return [] if kind in _RULE_KINDS else [clause]
    return [leaf for part in parts for each in listed(options.get(part)) for leaf in _typed_leaves(each)]


def _text_of(clause: Any) -> str | None:
    kind, options = _kind_and_options(clause)
    return str(options["query"]) if kind in _TEXT_KINDS and "query" in options else None


def _mentions(part: Any, text: str) -> bool:
    if isinstance(part, Mapping | list | tuple):
        return any(_mentions(each, text) for each in (part.values() if isinstance(part, Mapping) else part))
    return normalise_query(str(part)) == normalise_query(text)


def _typed_texts(body: Json, query: str | None) -> set[str]:
    """A text that is not the query may be a rule, and still holds, unless it is marked itself and has no rival."""
    marked = list(_marked_in(body.get("query")))
    if len(stated := set(map(_text_of, marked))) == 1 and (text := stated.pop()) is not None:
        return {text}
    texts = {_text_of(leaf) for clause in marked for leaf in _typed_leaves(clause)}
    return {text for text in texts if text is not None and normalise_query(text) == normalise_query(query)}


def _matching_anything(clause: Any, typed: set[str], source: str) -> Any:
    kind, options = _kind_and_options(clause)
    if parts := _typed_parts(clause):
        return _with_parts(
            clause, lambda part, each: _matching_anything(each, typed, source) if part in parts else each
        )
    if _text_of(clause) not in typed:
        return clause
    relaxed = without(options, *_STRICTNESS) | {"query": source, "lenient": True}
    if kind == "simple_query_string":
        if _EXCLUSION.search(str(options["query"])):  # the person ruled something out
            return clause
        relaxed["flags"] = "WHITESPACE"  # other people's text stays text
    scored = {kind: dict.fromkeys(clause[kind], relaxed) if kind == "match" else relaxed}
    return {"dis_max": {"queries": [scored, {"match_all": {"boost": options.get("boost", 1.0)}}]}}


def _silent(part: Any) -> Any:
    """A copy that reports nothing, since names and inner hits must be unique."""
    if isinstance(part, Mapping):
        return {key: _silent(value) for key, value in part.items() if not _reports(key, value, part)}
    return list(map(_silent, part)) if isinstance(part, list | tuple) else part


def _reports(key: str, value: Any, options: Mapping[str, Any]) -> bool:
    """An only key is a field's name."""
    return len(options) > 1 and (isinstance(value, str) if key == "_name" else key == "inner_hits")
