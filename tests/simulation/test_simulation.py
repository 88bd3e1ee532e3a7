import subprocess
import sys

import numpy as np
import pytest

import es_rank
from es_rank import Config, LogError, Scenario
from es_rank.simulation import loop, shop
from es_rank.simulation.collection import Collection, Matches
from es_rank.simulation.comparison import IMPERSONAL, KIT
from es_rank.simulation.kit import Kit
from es_rank.simulation.policy import Day, Searches
from es_rank.tables.database import scratch_database
from tests.support.logs import write_csv, write_jsonl
from tests.support.shop import ids

SMALL = shop.collection(700)


@pytest.mark.slow
def test_the_simulator_serves_the_pages_that_the_real_engine_does(new_shop, client, tmp_path):
    real = new_shop({})
    config, scenario = Config(tolerance=0), Scenario(days=3, searches_per_day=1500, late_share=0)
    # Each score gets a factor of its own, so that none ties and index order plays no part.
    real.add({each.id: {"title": each.text, "price": 1 + n / 5000} for n, each in enumerate(SMALL.products)})

    def body(query):
        return {
            "query": {
                "function_score": {
                    "query": {"match": {"title": query}},
                    "field_value_factor": {"field": "price"},
                }
            }
        }

    def matches():
        found = {query: real.scores(body(query)) for query in SMALL.matches}
        return {
            query: Matches(np.array([int(key[1:]) for key in scores]), np.array(list(scores.values())))
            for query, scores in found.items()
        }

    collection = Collection(SMALL.products, SMALL.grades, matches())
    with scratch_database() as database:
        kit = Kit(collection, config, database)
        loop.run(collection, scenario, kit, 0, tmp_path, 20_000)
    assert es_rank.update(client, real.name, tmp_path, config=config).fit == kit.learned.model.fit

    # Rewritten documents shift the engine's term statistics a little, so the text scores are read again.
    collection = Collection(SMALL.products, SMALL.grades, matches())
    queries, again = list(collection.matches), Kit(collection, config, None)
    again.learned = kit.learned
    searches = Searches(np.arange(len(queries)), *np.zeros((3, len(queries)), int))
    served = again.serve(Day(3, 20_001, [each.id for each in SMALL.products], np.zeros(700), searches))
    ranker = real.ranker()
    for search, query in enumerate(queries):
        simulated = [SMALL.products[n].id for n in collection.matches[query].products[served.candidates[search]]]
        assert ids(ranker.search(body(query), query=query, session_id=f"3-{search}").hits) == simulated


@pytest.mark.sampled(0)
def test_the_kit_beats_the_baselines_and_personalisation_helps_only_where_tastes_differ(tmp_path):
    config, scenario = (
        Config(lambda_max=0.3, category_field="category"),
        Scenario(days=12, searches_per_day=1500, regulars=300),
    )
    result = es_rank.simulate(config=config, scenario=scenario, output=tmp_path / "page.html")
    by_name = {each.name: each for each in result.standings}
    kit, impersonal, usual = by_name[KIT], by_name[IMPERSONAL], by_name["Usual recipe"]
    assert impersonal.ndcg > max(
        by_name[name].ndcg for name in ("BM25", "Usual recipe", "Per-query counts", "Smoothed rate")
    )
    assert impersonal.coverage > 2 * usual.coverage
    assert kit.ndcg_by_entropy["high"] > impersonal.ndcg_by_entropy["high"] + 0.01
    assert kit.ndcg_by_entropy["low"] > impersonal.ndcg_by_entropy["low"] - 0.01
    assert "<svg" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("users", ["cascade", "trust"])
@pytest.mark.slow
def test_runs_on_the_users_own_catalogue_and_repeats_with_its_seed(tmp_path, users):
    catalogue = write_csv(
        tmp_path / "products.csv",
        [{"ID": f"00{n}", "Title": "red shoes" + " lace" * (n % 5)} for n in range(40)],
        delimiter=";",
    )
    judgments = write_jsonl(
        tmp_path / "grades.jsonl", [{"query": "Shoes", "doc_id": f"00{n}", "grade": n % 5} for n in range(40)]
    )
    first, again = (
        es_rank.simulate(catalogue, judgments, scenario=Scenario(days=4, searches_per_day=300, users=users, drift=0.01))
        for _ in range(2)
    )
    assert first == again
    assert first.standings[0].daily_ndcg[-1] > first.standings[0].daily_ndcg[0] + 0.1
    with pytest.raises(LogError, match="no column query"):
        es_rank.simulate(catalogue, catalogue)


def test_the_kit_keeps_only_its_history_from_night_to_night(tmp_path):
    config, tables = Config(lambda_max=0.3, category_field="category"), []
    with scratch_database() as database:

        def list_tables():
            tables.append({name for (name,) in database.rows("SHOW TABLES")})

        kit = Kit(SMALL, config, database)
        loop.run(SMALL, Scenario(days=3, searches_per_day=200), kit, 0, tmp_path, 20_000, on_day=list_tables)
    assert kit.learned.profiles
    assert tables == [{kit.history.daily.name, kit.history.person_clicks.name}] * 3


def test_check_and_update_load_neither_the_charts_nor_the_simulator():
    code = "from es_rank import check, update; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {"matplotlib", "bm25s"}.isdisjoint(loaded)
