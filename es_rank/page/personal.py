"""Reorder the top of the list for one person: (1 − λ)·rel + λ·affinity."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from es_rank.dsl import Json
from es_rank.page.hit import Hit
from es_rank.stored.people import interest_name

PERSONAL_DEPTH = 40
# Beside what the person is doing now, their history counts this much.
PROFILE_BESIDE_SESSION = 0.5


class Personal(NamedTuple):
    strength: float  # λ
    band: float
    affinities: dict[str, float]


def interests_in(fields: Json, interest_fields: Iterable[str]) -> list[str]:
    return [interest_name(field, value) for field in interest_fields for value in fields.get(field, ())]


def affinities(session: Iterable[str], profile: Mapping[str, float], dismissed: Iterable[str]) -> dict[str, float]:
    """`session` names an interest once for each time it was just seen."""
    unwanted = set(dismissed)
    seen = Counter(interest for interest in session if interest not in unwanted)
    weight = PROFILE_BESIDE_SESSION if seen else 1.0
    merged = {interest: weight * affinity for interest, affinity in profile.items() if interest not in unwanted}
    most = max(seen.values(), default=1)
    return merged | {interest: max(count / most, merged.get(interest, 0)) for interest, count in seen.items()}


def personalised(organic: list[Hit], personal: Personal | None) -> list[Hit]:
    """Only hits among the first PERSONAL_DEPTH whose score is within the band of the best can move."""
    if personal is None:
        return organic
    strength, band, liked = personal
    start = sum(hit.pinned for hit in organic)
    if start == len(organic) or (best := organic[start].score) <= 0:
        return organic
    head = [hit for hit in organic[start : max(start, PERSONAL_DEPTH)] if hit.score >= band * best]
    favourites = [max(hit.interests, key=lambda interest: liked.get(interest, 0), default="") for hit in head]
    blends = [
        (1 - strength) * hit.score / best + strength * liked.get(each, 0)
        for hit, each in zip(head, favourites, strict=True)
    ]
    reordered = []
    for place, origin in enumerate(sorted(range(len(head)), key=lambda n: -blends[n])):
        reordered.append(replace(head[origin], moved_by=favourites[origin]) if place < origin else head[origin])
    return organic[:start] + reordered + organic[start + len(head) :]
