import pytest

import es_rank
from es_rank import Config, LogError, Scenario
from es_rank.catalogue.catalogue import Catalogue
from es_rank.logs import sources
from es_rank.offline.ranking import Match
from es_rank.simulation.shop import collection
from es_rank.stored.days import day_number
from es_rank.tables.database import scratch_database
from es_rank.tuning import samples
from es_rank.tuning.advice import advise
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


@pytest.mark.slow
def test_tune_wins_most_of_the_best_gain():
    advice, won, best = trial(SMALL, Config(w_query=0), Scenario(days=10, searches_per_day=2000, late_share=0), seed=0)
    assert advice.changes["w_query"] > 0
    assert won > 0.8 * best > 0.05


@pytest.mark.sampled(0)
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


@pytest.mark.parametrize(("share", "is_advised"), [(0.5, True), (0.002, False)])
def test_a_wider_cap_is_advised_only_for_a_real_gain(tmp_path, share, is_advised):
    """In this share of searches, the best result's text score is so low that only a wider cap brings it first."""
    searches = {"far": int(10**7 * share), "near": int(10**7 * (1 - share))}
    matches = {
        query: [*(Match(f"d{n}", relevance) for n in range(1, 12)), Match("d0", 1)]
        for query, relevance in {"far": 4.25, "near": 1.1}.items()
    }
    rows = [
        count(f"d{n}", shown, shown // (2 if n == 0 else 10), query=query, age=age)
        for query, shown in searches.items()
        for n in range(12)
        for age in range(4)
    ]
    with scratch_database() as database:
        daily = sources.count(database, write_csv(tmp_path / "log.csv", rows), Config()).daily
        catalogue = Catalogue.listed(database, [f"d{n}" for n in range(12)], [None] * 12, category_priors=False)
        advice = advise(samples.from_logs(daily, catalogue, matches, Config(), day_number(DAY)))
    assert max(each.gain for each in advice.trials if each.setting["w_query"] > 7) > 0
    assert (advice.best.setting["w_query"] > 7) == is_advised
