"""The product without an engine: its own estimates, and its own lists from given matches."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from es_rank.catalogue.catalogue import Catalogue
from es_rank.config import Config
from es_rank.page.eligibility import Kind, eligible
from es_rank.page.hit import Hit, Ranked
from es_rank.scoring.boost import Boost
from es_rank.scoring.borrowing import Lenders
from es_rank.scoring.scopes import in_scope
from es_rank.signals.examination import Curve
from es_rank.signals.profiles import build_profiles
from es_rank.signals.shrink import fit_signals
from es_rank.signals.weigh import Weighed
from es_rank.stored.lenders import LenderPart
from es_rank.stored.model import Model
from es_rank.stored.people import interest_name
from es_rank.stored.queries import NO_EVIDENCE, QueryEvidence, normalise_query, normalise_scope
from es_rank.stored.values import NO_VALUES, Values
from es_rank.tables.database import Table


class Match(NamedTuple):
    id: str
    relevance: float
    category: str | None = None
    is_new: bool = False


class Lists(NamedTuple):
    boost: Boost
    organic: list[Hit]
    candidates: dict[Kind, Ranked]


@dataclass(frozen=True)
class Learned:
    """What an update with no tolerance would publish."""

    model: Model
    curve: Curve
    documents: dict[str, Values]
    categories: dict[str | None, Values]
    evidence: dict[tuple[str, str | None], QueryEvidence]  # by query and scope
    profiles: dict[str, dict[str, float]]  # by user id, each interest's affinity
    lenders: Lenders = field(default_factory=Lenders, compare=False)

    def boost(self, config: Config, query: str, scope: str | None = None) -> Boost:
        text, scope = normalise_query(query), normalise_scope(scope)
        everywhere = self.evidence.get((text, None), NO_EVIDENCE)
        own = self.evidence.get((text, scope), NO_EVIDENCE) if scope else NO_EVIDENCE
        return Boost.for_query(config, self.model, text, in_scope(everywhere, own, self.model.fit), self.lenders)

    def values(self, match: Match) -> Values:
        return self.documents.get(match.id) or self.categories.get(match.category, NO_VALUES)

    def lists(self, config: Config, query: str, matches: Iterable[Match], scope: str | None = None) -> Lists:
        """What the engine would return, given every match in order of relevance."""
        boost = self.boost(config, query, scope)
        hits = [self._hit(match, boost) for match in matches]
        candidates = {kind: Ranked(eligible(kind, hits, boost), complete=True) for kind in Kind}
        return Lists(boost, sorted(hits, key=lambda hit: -hit.score), candidates)

    def _hit(self, match: Match, boost: Boost) -> Hit:
        values = self.values(match)
        parts = boost.parts((match.id,), values.lift)
        multiplier = boost.multiplier(parts)
        return Hit(
            identity=match.id,
            key=match.id,
            score=match.relevance * multiplier,
            relevance=match.relevance,
            multiplier=multiplier,
            parts=parts,
            lift=values.lift,
            head=values.head,
            settled=values.settled,
            new=match.is_new,
            interests=[interest_name("category", match.category)] if match.category else [],
        )


def lenders_in(table: Table) -> Lenders:
    columns = table.database.arrow(f"SELECT text AS texts, loan AS loans FROM {table} ORDER BY place").to_pydict()
    return Lenders([LenderPart(**columns)])


def learn(weighed: Weighed, catalogue: Catalogue, config: Config, person_clicks: Table | None = None) -> Learned:
    database, signals = weighed.cells.database, fit_signals(weighed, catalogue, config)
    profiles = {}
    if config.lambda_max and person_clicks:
        built = build_profiles(person_clicks, weighed, catalogue, config, key_of=str, controls={})
        profiles = dict(database.rows(f"SELECT key, affinities FROM {built}"))
    documents = database.rows(f"SELECT doc_id, lift, head, settled FROM {signals.documents}")
    queries = database.rows(f"SELECT query, scope, {', '.join(QueryEvidence._fields)} FROM {signals.queries}")
    return Learned(
        model=Model(f"offline-{weighed.day}", weighed.day, signals.fit),
        curve=weighed.curve,
        documents={key: Values(*values) for key, *values in documents},
        categories={category: Values(lift) for category, lift in database.rows(f"FROM {signals.categories}")},
        evidence={(query, scope): QueryEvidence(*fields) for query, scope, *fields in queries},
        profiles=profiles,
        lenders=lenders_in(signals.lenders),
    )
