"""The product without an engine: its own estimation on a table of counts, and its own lists from given matches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import orjson
import pyarrow as pa

from es_rank.config import Config
from es_rank.page.compose import NEW, TAIL, UNCERTAIN
from es_rank.page.hit import Hit, Ranked
from es_rank.scoring.boost import Boost
from es_rank.signals.profiles import build_profiles
from es_rank.signals.shrink import shrink
from es_rank.signals.weigh import Weighing
from es_rank.stored.model import Model
from es_rank.stored.people import interest_name
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence, normalise_query
from es_rank.stored.values import NEUTRAL
from es_rank.tables.database import Database


class Match(NamedTuple):
    id: str
    relevance: float
    category: str | None = None
    is_new: bool = False


class Lists(NamedTuple):
    boost: Boost
    organic: list[Hit]
    candidates: dict[str, Ranked]


@dataclass(frozen=True)
class Learned:
    """What an update with no tolerance would publish."""

    model: Model
    documents: dict[str, tuple[float, bool, bool]]  # lift, head, settled
    categories: dict[str | None, float]
    evidence: dict[str, QueryEvidence]
    profiles: dict[str, dict[str, float]]

    def boost(self, config: Config, query: str) -> Boost:
        return Boost(config, self.model, self.evidence.get(normalise_query(query), NO_EVIDENCE))

    def values(self, match: Match) -> tuple[float, bool, bool]:
        return self.documents.get(match.id) or (self.categories.get(match.category, NEUTRAL), False, False)

    def lists(self, config: Config, query: str, matches: Iterable[Match]) -> Lists:
        """What the engine would return, given every match in order of relevance."""
        boost, hits, new = self.boost(config, query), [], []
        for match in matches:
            lift, head, settled = self.values(match)
            parts = boost.parts((match.id,), lift)
            multiplier = boost.multiplier(parts)
            interests = [interest_name("category", match.category)] if match.category else []
            score = match.relevance * multiplier
            hits.append(
                Hit(
                    match.id,
                    match.id,
                    score,
                    match.relevance,
                    multiplier,
                    parts,
                    lift,
                    head,
                    settled,
                    False,
                    interests,
                )
            )
            new.append(match.is_new)
        uncertain = [boost.is_uncertain(hit.key, hit.settled) for hit in hits]
        chosen = {
            UNCERTAIN: [hit for hit, wanted in zip(hits, uncertain, strict=True) if wanted],
            NEW: [hit for hit, wanted, is_new in zip(hits, uncertain, new, strict=True) if wanted and is_new],
            TAIL: [hit for hit in hits if not hit.head],
        }
        ranked = {name: Ranked(each, complete=True) for name, each in chosen.items()}
        return Lists(boost, sorted(hits, key=lambda hit: -hit.score), ranked)


def put_catalogue(database: Database, ids: list[str], categories: list[str | None]) -> None:
    interests = [[interest_name("category", each)] if each else [] for each in categories]
    database.put(
        "catalogue",
        {
            "doc_id": pa.array(ids, pa.string()),
            "category": pa.array(categories, pa.string()),
            "interests": pa.array(interests, pa.list_(pa.string())),
            "copies": pa.repeat(1, len(ids)),
        },
    )


def learn(database: Database, weighing: Weighing, config: Config) -> Learned:
    """Needs the table `catalogue`."""
    fit = shrink(database, weighing, config, database.value("SELECT count(*) FROM catalogue"))
    profiles = {}
    if config.lambda_max:
        build_profiles(database, config, weighing.day, str, {})
        profiles = {user: orjson.loads(stored)[1] for user, stored in database.rows("FROM profiles")}
    return Learned(
        Model(f"offline-{weighing.day}", weighing.day, fit),
        {row[0]: row[1:] for row in database.rows("SELECT doc_id, lift, head, settled FROM targets")},
        dict(database.rows("FROM category_lifts")),
        {row[0]: QueryEvidence(*row[1:]) for row in database.rows("FROM query_evidence")},
        profiles,
    )
