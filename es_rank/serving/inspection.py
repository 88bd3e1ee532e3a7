"""The order that a boost gives, with nothing promoted, for the commands that explain or preview it."""

from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json, without
from es_rank.engine.client import explain
from es_rank.errors import BodyError, EsRankError
from es_rank.page.flow import page_flow
from es_rank.page.hit import Hit
from es_rank.page.proved import ProvedSource
from es_rank.page.request import Request, Way
from es_rank.page.source import ONCE, Source
from es_rank.page.window import WindowSource
from es_rank.scoring.body import scores_nothing
from es_rank.scoring.boost import Boost
from es_rank.serving import searches
from es_rank.serving.calls import Calls, run
from es_rank.serving.families import FamilyBoosts

SECONDS = 60


def unpromoted(config: Config) -> Config:
    return config.replace(explore=0, tail_floor=0, swap=0, lambda_max=0)


def by_family(client: Any, index: str, body: Json, boost: Boost) -> Boost:
    return run(FamilyBoosts(index).of(boost, Request.of(body, {}).family_field), client)


def best_hits(client: Any, index: str, body: Json, query: str, boost: Boost, size: int) -> list[Hit]:
    """So many, or the window of a fused search, but at least a page. `boost` must have `unpromoted` settings."""
    request = Request.of(without(body, "from", "search_after", *ONCE, "aggs", "aggregations"), {})
    if not request.is_by_score or (way := request.way(boost.model)) is None:
        raise BodyError("This body is not ranked by popularity. Give the one that has your default order.")
    size = min(max(boost.config.window if way is Way.OWN_WINDOW else size, request.size), boost.model.max_window)
    request = Request.of(request.body | {"size": size}, {})
    try:
        hits = run(_hits(index, request.with_learned_matches(query, boost), way, boost), client)
    except EsRankError:
        raise
    except Exception as error:
        raise explain(error, "the search") from error
    if scores_nothing(request.body.get("query")):  # so that only multipliers give the order
        for hit in hits:
            hit.relevance, hit.score = 1.0, hit.multiplier
    return hits


def _hits(index: str, request: Request, way: Way, boost: Boost) -> Calls[list[Hit]]:
    source: Source
    if way is Way.PROVED:
        source = ProvedSource(request, boost, "", None, None)
    else:
        source = WindowSource(request, way, boost, "", None, sources_apart=False)
    sender = searches.Sender(index, {}, SECONDS, one_at_a_time=False)
    return (yield from sender.carry_out(page_flow(request, source))).hits
