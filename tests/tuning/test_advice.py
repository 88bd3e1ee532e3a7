import pytest

import es_rank
from es_rank import Config, LogError, Scenario
from es_rank.catalogue.catalogue import Catalogue
from es_rank.logs import sources
from es_rank.offline.ranking import Match
from es_rank.simulation.shop import collection
from es_rank.stored.days import day_number
from es_rank.tables.database import scratch_database
from es_rank.tuning.replay import Replay
from scripts.benchmarks.tune import trial
from tests.support.logs import DAY, count, write_csv
from tests.support.shop import shoes
from tests.support.tuning import BODY, tuning_log

SMALL = collection(700)


@pytest.fixture(scope="module")
def shop(module_shop):
    return module_shop(shoes(200))


def test_tune_advises_from_logs_or_judgments(shop, tmp_path):
    log, config = shop.log(tuning_log()), Config(w_query=0)
    grades = write_csv(
        tmp_path / "grades.csv",
        [{"query": row["query"], "doc_id": row["doc_id"], "relevance": row["clicks"]} for row in tuning_log(1)],
    )
    for judgments in (None, grades):
        advice = es_rank.tune(shop.client, shop.name, log, body=BODY, config=config, judgments=judgments)
        assert advice.changes.keys() == {"w_query"}
        assert 0 < advice.best.low < advice.best.gain < advice.best.high
    assert not es_rank.tune(shop.client, shop.name, log, body=BODY).changes
    with pytest.raises(LogError, match="cannot support a choice"):
        es_rank.tune(shop.client, shop.name, shop.log(tuning_log(2)), body=BODY)


def test_tune_wins_most_of_the_best_gain():
    advice, won, best = trial(SMALL, Config(w_query=0), Scenario(days=10, searches_per_day=2000, late_share=0), seed=0)
    assert advice.changes["w_query"] > 0
    assert won > 0.8 * best > 0.05


def test_tune_changes_nothing_when_clicks_are_noise():
    advice, _, _ = trial(
        SMALL, Config(), Scenario(days=10, searches_per_day=2000, late_share=0, noise_only=True), seed=0
    )
    assert not advice.changes
    assert "Keep what you have" in advice.verdict


def test_a_replay_goes_past_the_end_of_a_short_curve_as_an_update_does(tmp_path):
    config, ids = Config(examination=[1, 0.8], min_examination=0.35, w=0, w_query=0), list("abcde")
    matches = {"shoes": [Match(doc_id, relevance=10 - place) for place, doc_id in enumerate(ids)]}
    with scratch_database() as database:
        daily = sources.count(database, write_csv(tmp_path / "log.csv", [count("a", 10, 5)]), config).daily
        catalogue = Catalogue.listed(database, ids, [None] * 5, category_priors=False)
        replay = Replay.learned_until(day_number(DAY), daily, catalogue, matches, config)
    assert replay.attention(replay.current)[0] == pytest.approx([1, 0.8, 1.6 / 3, 0.4, 0.35, 0, 0, 0, 0, 0])
