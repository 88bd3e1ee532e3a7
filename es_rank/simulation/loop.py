"""The closed loop: rank, click, learn, and rank again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from es_rank.simulation.collection import Collection
from es_rank.simulation.policies import Day, Policy, Served
from es_rank.simulation.world import PAGE, Scenario, World
from es_rank.stored.model import SLOTS

LAST_DAYS = 14
NEWCOMER_DAYS = 10
DISCOUNT = 1 / np.log2(np.arange(2, PAGE + 2))


@dataclass(frozen=True)
class Run:
    """nDCG is against the true click chances. It and coverage are over the last 14 days."""

    ndcg: float
    clicks: float  # a search, over the whole run
    coverage: float
    newcomers: float | None  # of late arrivals good enough for an ideal page, those shown within ten days
    daily_ndcg: list[float]
    query_ndcg: np.ndarray  # the sum over each query's searches
    query_searches: np.ndarray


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
    world, count = World(collection, scenario, seed), len(collection.products)
    first_shown, last_shown = np.full(count, np.inf), np.full(count, -np.inf)
    good = np.zeros(count, bool)
    query_ndcg, query_searches = np.zeros((2, len(world.queries)))
    daily, clicked = [], 0
    for number in range(scenario.days):
        day = Day(number, last_day - scenario.days + 1 + number, world.arrival, *world.next_day())
        served = policy.serve(day)
        chances = world.chances(number, day.queries, day.people)
        shown = np.take_along_axis(chances, served.candidates, axis=1)
        clicks = world.clicks(shown)
        ideal = -np.sort(np.partition(-chances, PAGE - 1, axis=1)[:, :PAGE], axis=1)
        ndcg = np.divide(shown @ DISCOUNT, ideal @ DISCOUNT, out=np.ones(len(shown)), where=ideal[:, 0] > 0)

        products = world.products[day.queries[:, None], served.candidates]
        seen = products[products >= 0]
        first_shown[seen], last_shown[seen] = np.minimum(first_shown[seen], number), number
        good[_ideal_newcomers(world, number)] = True
        daily.append(float(ndcg.mean()))
        clicked += int(clicks.sum())
        if number >= scenario.days - LAST_DAYS:
            np.add.at(query_ndcg, day.queries, ndcg)
            np.add.at(query_searches, day.queries, 1)

        policy.learn(day, served, clicks, partial(_write_log, folder, collection, day, served, products, clicks))
        on_day()
    return Run(
        ndcg=float(query_ndcg.sum() / query_searches.sum()),
        clicks=clicked / (scenario.days * scenario.searches_per_day),
        coverage=float(np.mean(last_shown >= scenario.days - LAST_DAYS)),
        newcomers=float(np.mean((first_shown - world.arrival)[good] < NEWCOMER_DAYS)) if good.any() else None,
        daily_ndcg=daily,
        query_ndcg=query_ndcg,
        query_searches=query_searches,
    )


def _ideal_newcomers(world: World, day: int) -> np.ndarray:
    """Today's arrivals that belong on some query's ideal page, and not merely to fill it."""
    chances = world.chances(day, np.arange(len(world.queries)))
    eleventh = -np.partition(-chances, PAGE, axis=1)[:, [PAGE]]
    products = world.products[chances > eleventh]
    return np.asarray(products[(world.arrival[products] == day) & (day > 0)])


def _write_log(
    folder: Path, collection: Collection, day: Day, served: Served, products: np.ndarray, clicks: np.ndarray
) -> Path:
    searches, places = np.nonzero(products >= 0)
    queries, candidates = day.queries[searches], served.candidates[searches, places]
    starts = np.cumsum([0, *(len(each.relevance) for each in collection.matches.values())])

    def text(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pc.cast(pa.array(numbers), pa.string()), "")

    table = {
        "timestamp": pa.array(day.since_1970 * 86_400_000 + searches * 86_400_000 // len(products), pa.timestamp("ms")),
        "search_id": text(f"{day.number}-", searches),
        "query": pa.array(list(collection.matches)).take(queries),
        "doc_id": pa.array([each.id for each in collection.products]).take(products[searches, places]),
        "position": places + 1,
        "clicked": clicks[searches, places],
        "user_id": text("u", day.people[searches]),
        "slot": pa.array(SLOTS).take(served.slots[searches, places]),
        "relevance": np.concatenate([each.relevance for each in collection.matches.values()])[
            starts[queries] + candidates
        ],
        "model_version": pa.repeat(pa.scalar(served.version, pa.string()), len(searches)),
    }
    path = folder / f"simulated-{day.number:04}.parquet"
    pq.write_table(pa.table(table), path)
    return path
