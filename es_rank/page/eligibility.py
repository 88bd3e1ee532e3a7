"""Who may be promoted. Each rule is a filter for the engine and a test of a hit, side by side."""

from collections.abc import Callable
from enum import StrEnum, auto
from typing import NamedTuple

from es_rank.dsl import Json
from es_rank.page.hit import Hit
from es_rank.scoring.boost import Boost


class Kind(StrEnum):
    """The lists that promoted hits are drawn from."""

    TAIL = auto()  # for the floor: not in the head
    UNCERTAIN = auto()  # for exploration: not settled
    FAVOURED = auto()  # the same, among new documents and the query's contenders


class Rule(NamedTuple):
    """The documents that a list leaves out."""

    filters: list[Json]
    leaves_out: Callable[[Hit], bool]


def rule_for(kind: Kind, boost: Boost) -> Rule:
    fields, pairs = boost.model.value_fields, boost.pairs
    if kind is Kind.TAIL:
        return Rule([fields.are_true("head")], lambda hit: hit.head)
    # Settled for this query if it has evidence, or else across all queries.
    if not pairs.lifts:
        return Rule([fields.are_true("settled")], lambda hit: hit.settled)
    settled = set(pairs.settled)
    return Rule([boost.documents(pairs.settled)] if settled else [], lambda hit: hit.pair_key in settled)


def eligible(kind: Kind, hits: list[Hit], boost: Boost) -> list[Hit]:
    leaves_out = rule_for(kind, boost).leaves_out
    hits = [hit for hit in hits if not (hit.pinned or leaves_out(hit))]
    return [hit for hit in hits if hit.new or hit.pair_key in boost.pairs.contenders] if kind is Kind.FAVOURED else hits


def favoured(boost: Boost) -> Json:
    """The query's contenders, and the documents for which `Model.is_new` holds."""
    model, fields = boost.model, boost.model.value_fields
    contenders = [boost.documents(boost.pairs.contenders)] if boost.pairs.contenders else []
    arrived = []
    for index, spans in model.new_spans.items():
        if written := [{"range": {"_seq_no": {"gt": after, "lte": up_to}}} for after, up_to in spans]:
            in_spans = [{"term": {"_index": index}}, {"bool": {"should": written}}]
            arrived.append({"bool": {"filter": in_spans, "must_not": fields.exist()}})
    return {"bool": {"should": [*arrived, fields.are_above("new_until", model.day), *contenders]}}
