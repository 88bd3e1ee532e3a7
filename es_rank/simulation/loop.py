"""The closed loop: rank, click, learn, and rank again."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from es_rank.simulation.collection import Collection
from es_rank.simulation.hostile import Hostile
from es_rank.simulation.log_files import write_log
from es_rank.simulation.policy import Day, Logged, Policy
from es_rank.simulation.scenario import Scenario
from es_rank.simulation.scorecard import Run, Scorecard, ndcg
from es_rank.simulation.world import World


def run(
    collection: Collection,
    scenario: Scenario,
    policy: Policy,
    seed: int,
    folder: Path,
    last_day: int,
    *,
    on_day: Callable[[], object] = lambda: None,
) -> Run:
    """Logs go to `folder`, one file a day, up to `last_day` (in days since 1970)."""
    world = World(collection, scenario, seed)
    hostile = Hostile(world, seed) if scenario.hostile else None
    scorecard, first_day = Scorecard(world), last_day - scenario.days + 1
    for number in range(scenario.days):
        searches = world.next_day(number)
        day = Day(number, first_day + number, world.ids, world.arrival, searches, scenario.small_scope_share > 0)
        served = policy.serve(day)

        chances = world.chances(number, searches.queries, searches)
        shown_chances = np.take_along_axis(chances, served.candidates, axis=1)
        clicks = world.clicks(shown_chances)
        products = world.products[searches.queries[:, None], served.candidates]
        scorecard.add(day, products, clicks, ndcg(shown_chances, chances))

        logged = Logged(day, served, clicks)
        logged = hostile.added_to(logged) if hostile else logged
        policy.learn(logged, partial(write_log, folder, collection, logged))
        on_day()
    return scorecard.result()
