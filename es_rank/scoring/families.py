"""Variants that a search collapses into one hit are one result to the person, so they share a query's evidence."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from es_rank.stored.queries import PairEvidence, QueryEvidence


class Families(NamedTuple):
    """The families that one query has evidence for. Each goes by the logged id of one member, its key."""

    field: str
    keys: dict[Hashable, str]  # by the field's value


def shared(evidence: QueryEvidence, field: str, family_of: Mapping[str, Hashable]) -> tuple[QueryEvidence, Families]:
    """`family_of` is the field's value by logged id. A document without one keeps its own evidence."""
    keys: dict[Hashable, str] = {}
    members = defaultdict(list)
    for key, pair in evidence.by_id().items():
        members[keys.setdefault(family_of[key], key) if key in family_of else key].append(pair)
    return evidence.with_pairs({key: _summed(pairs) for key, pairs in members.items()}), Families(field, keys)


def _summed(pairs: list[PairEvidence]) -> PairEvidence:
    clicks, examinations, people, resting = zip(*pairs, strict=True)
    return PairEvidence(sum(clicks), sum(examinations), sum(people), any(resting))
