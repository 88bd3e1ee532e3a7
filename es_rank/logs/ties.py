"""Tie each click, cart and purchase to the search that led to it, where its own search id does not settle that.

This runs on Spark too.
"""

from dataclasses import dataclass
from enum import IntFlag

from es_rank.logs.sql import CLICK, IMPRESSION, SEARCH_MS, Tables, converted, has, logs_sql
from es_rank.stored.days import MS_PER_DAY

CLOCK_SKEW_MS = 60_000  # by which an event may seem to precede what led to it
_ANY_TIME = 2**62
_EVENT = "hash(search, doc, kinds, ms, person, session, query, scope)"  # equal for events that must be tied alike


class _Field(IntFlag):
    NONE = 0
    ID = 1
    PERSON = 2
    SESSION = 4
    QUERY = 8
    SCOPE = 16
    SORTED = 32
    CLICKED = 64  # not compared: the leader must be a click


_COMPARED = {field: str(field.name).lower() for field in _Field if field and field != _Field.CLICKED}
_PAGE = _Field.QUERY | _Field.SCOPE | _Field.SORTED


@dataclass(frozen=True)
class _Way:
    """What an event must share with an earlier one on the same document, to follow from it."""

    preference: int  # the lowest wins, and then the latest
    needs: _Field
    compares: _Field = _Field.NONE  # too, where the follower has them
    when: str = "true"  # SQL about the follower
    max_before: int | str = _ANY_TIME  # how many ms the leader may come before it
    max_after: int | str = CLOCK_SKEW_MS

    @property
    def needed(self) -> _Field:
        return self.needs & ~_Field.CLICKED


@dataclass(frozen=True)
class _Rule:
    follows: str  # SQL, as is `leads`
    leads: str
    ways: list[_Way]


def tie_clicks[Handle](tables: Tables[Handle], events: Handle, window_ms: int) -> Handle:
    """To the latest impression of the document that the person had."""
    rest_of_day = f"{MS_PER_DAY - 1} - ms % {MS_PER_DAY}"
    # A click that names a search which is not in the logs was probably not on a much older page.
    recently = f"CASE WHEN id IS NULL THEN {window_ms} ELSE {min(window_ms, SEARCH_MS)} END"
    ways = [_Way(5, _Field.ID, _PAGE, "reused"), _Way(6, _Field.ID, when="reused AND vague")]
    for who in (_Field.PERSON, _Field.SESSION):
        ways += [
            _Way(1, _Field.ID | who, _PAGE, "reused", max_after=_ANY_TIME),
            _Way(2, _Field.ID | who, when="reused", max_after=_ANY_TIME),
            _Way(3, who, _PAGE, max_before=recently),
            # With no ids, a person's day with one query is one search, whatever the clocks say.
            _Way(4, who | _Field.QUERY, when="id IS NULL", max_before=window_ms, max_after=rest_of_day),
            # "null" was tried as a query first, since somebody may have typed it.
            _Way(4, who, when="(vague OR query IS NULL)", max_before=recently),
        ]
    return _tie(tables, events, _Rule(f"kinds = {CLICK} AND NOT shown", has("kinds", IMPRESSION), ways))


def tie_conversions[Handle](tables: Tables[Handle], events: Handle, window_ms: int) -> Handle:
    """To their own search, or else to the last click on the document by the person or in the session."""
    ways = [
        _Way(1, _Field.ID, when="NOT reused", max_before=window_ms, max_after=_ANY_TIME),
        _Way(3, _Field.ID, _Field.QUERY, "reused", max_before=window_ms),
    ]
    for who in (_Field.PERSON, _Field.SESSION):
        ways += [
            _Way(1, _Field.ID | who | _Field.CLICKED, when="reused", max_before=window_ms),
            _Way(2, _Field.ID | who, when="reused", max_before=window_ms),
            _Way(2, who | _Field.CLICKED, max_before=window_ms),
        ]
    return _tie(tables, events, _Rule(converted("kinds"), f"NOT {converted('kinds')}", ways))


def _tie[Handle](tables: Tables[Handle], events: Handle, rule: _Rule) -> Handle:
    values = {"events": events, "rule": rule, "event": _EVENT, "COMPARED": _COMPARED, "CLICKED": _Field.CLICKED}
    asked = tables.create("asked", logs_sql("reduce/asked", **values))
    ties = tables.create("ties", logs_sql("reduce/ties", asked=asked, **values))
    return tables.view("tied", logs_sql("reduce/tied", ties=ties, **values))
