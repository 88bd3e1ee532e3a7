"""Guess from their names what a file's columns and actions are. A guess is printed, and never acted on."""

import re
from collections.abc import Collection, Iterable, Mapping

import orjson

from es_rank.logs.paths import EACH, Path, Sample, name_of, plain_name

_MAX_ACTIONS = 20
_THING = "(doc|document|product|item|object|article|listing|variant|page|result|hit)s?"
# Each matches the end of a path, without its case or punctuation.
_COLUMNS = {
    "doc_id": rf"({_THING}(id|sku|code|key|number)s?|skus?|asin|ean|gtin|isbn|hits|results|pid)",
    "action": "((event|action|interaction|activity)(name|type|kind)?|type|kind|verb)",
    "clicked": f"((is|was|has)clicked|clicked{_THING}(ids?)?|clickedids?)",
    "impressions": "(views|shown|displays|.*viewedinlist|impressioncount)",
    "clicks": "(.*clickedinlist|clickcount|numclicks|totalclicks|taps)",
    "timestamp": "((event|created|occurred|received|logged|clicked|search)?(at|on|(date)?time|timestamp|date)|ts)",
    "position": "(.*(position|rank|listindex)|pos|idx|index)",
    "search_id": "((request|search|query|serp)(id|uuid|uid|token))",
    "user_id": "((user|customer|member|account|shopper)(id|token|key)?|uid)",
    "session_id": "((session|visitor|visit|device|cookie|distinct)(id|token|key)?|sid)",
}
_ACTIONS = {
    "ignore": "remove|refund|cancel|promo|banner|page|filter|wish",
    "purchase": "purchase|order|buy|bought|transaction",
    "add_to_cart": "cart|basket|bag|conver",
    "click": "click|tap|select|open",
    "impression": "impression|view|seen|show|display",
    "search": "search",
}


def likely_action(name: str) -> str:
    return next((action for action, words in _ACTIONS.items() if re.search(words, plain_name(name))), "ignore")


def likely_columns(sample: Sample, found: Collection[str], unread: list[Path]) -> dict[str, Path]:
    """For those of our columns that were not `found`."""
    has_engagement = any(name in found for name in ("action", "clicked", "clicked_ids", "clicks"))
    columns: dict[str, Path] = {}
    for ours, pattern in _COLUMNS.items():
        if ours in found or (ours in ("action", "clicked", "clicks") and has_engagement):
            continue
        for path in unread:
            if _is_named(path, pattern) and path not in columns.values() and _could_be(ours, sample, path):
                columns.setdefault(ours, path)
    return columns


def is_action(sample: Sample, path: Path) -> bool:
    """Whether it holds a few words, of which one is like an impression or a click."""
    words = {value for value in sample.values[path] if isinstance(value, str)}
    is_few = len(words) <= _MAX_ACTIONS and all(len(word) < 40 and "/" not in word for word in words)
    return is_few and any(likely_action(word) in ("impression", "click") for word in words)


def settings_text(columns: Mapping[str, str], actions: Iterable[str]) -> str:
    def quoted(text: str) -> str:
        return orjson.dumps(text).decode()

    tables = {
        "columns": [f"{ours} = {quoted(theirs)}" for ours, theirs in columns.items()],
        "actions": [f"{quoted(name)} = {quoted(likely_action(name))}" for name in sorted(actions)[:_MAX_ACTIONS]],
    }
    return "\n\n".join("\n".join([f"[{table}]", *lines]) for table, lines in tables.items() if lines)


def _could_be(ours: str, sample: Sample, path: Path) -> bool:
    if ours == "action":
        return is_action(sample, path)
    is_numeric = all(re.fullmatch(r"[-\d.,]+", str(value)) for value in sample.values[path])
    return path.count(EACH) <= 1 and (is_numeric or ours not in ("position", "impressions", "clicks"))


def _is_named(path: Path, pattern: str) -> bool:
    words = name_of(path).split(".")
    return any(re.fullmatch(pattern, plain_name("".join(words[-length:]))) for length in (1, 2))
