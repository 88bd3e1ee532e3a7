"""`tune` on logs that have scopes and crawlers."""

from dataclasses import replace

import pytest

import es_rank
from es_rank import Config, ConfigError
from es_rank.catalogue.catalogue import Catalogue
from es_rank.logs import sources
from es_rank.offline.ranking import Match, learn
from es_rank.signals.weigh import weigh
from es_rank.stored.days import day_number
from es_rank.tables.database import scratch_database
from es_rank.tuning import samples
from es_rank.tuning.querying import Search, commonest_queries, ranked_pages
from es_rank.tuning.replay import Replay
from tests.support.logs import DAY, count, write_csv
from tests.support.shop import shoes
from tests.support.traffic import crawl, scoped, visits
from tests.support.tuning import BODY, tuning_log

pytestmark = pytest.mark.sampled(2)

DAYS = range(15, 21)
IDS = ["a", "b"]
MATCHES = {"shoes": [Match("a", 1.0), Match("b", 1.0)]}
FAVOURITES = {"us": "a", "ca": "b"}


@pytest.fixture(scope="module")
def shop(module_shop):
    return module_shop(shoes(60))


def counts_of(scope):
    rows = [count(key, 1000, 400 if key == FAVOURITES[scope] else 10, age=age) for key in IDS for age in range(4)]
    return scoped(rows, scope)


def test_each_scope_has_its_own_held_out_clicks(tmp_path):
    with scratch_database() as database:
        log = write_csv(tmp_path / "log.csv", counts_of("us") + counts_of("ca"))
        catalogue = Catalogue.listed(database, IDS, [None] * 2, category_priors=False)
        daily = sources.count(database, log, Config()).daily
        experiment = samples.from_logs(daily, catalogue, MATCHES, Config(), day_number(DAY))
    assert experiment.replay.searches == [("shoes", "ca"), ("shoes", "us")]
    assert experiment.confirming.values[:, :2].round(4).tolist() == [[0.01, 0.4], [0.4, 0.01]]


def test_each_scope_is_ranked_by_its_own_evidence(tmp_path):
    config, evidence = Config(w=0), {}
    with scratch_database() as database:
        catalogue = Catalogue.listed(database, IDS, [None] * 2, category_priors=False)
        for scope in FAVOURITES:
            counts = sources.count(database, write_csv(tmp_path / "log.csv", counts_of(scope)), config)
            learned = learn(weigh(counts, config), catalogue, config)
            evidence["shoes", scope] = learned.evidence["shoes", None]
    searches = [Search("shoes", scope) for scope in FAVOURITES]
    replay = Replay(MATCHES, {config.half_life_days: replace(learned, evidence=evidence)}, config, searches)
    assert replay.attention(replay.current)[:, :2].tolist() == [[1, 0.5], [0.5, 1]]


@pytest.mark.sampled(1)
def test_one_scope_can_be_asked_for(shop):
    indifferent = [row | {"clicks": 10} for row in tuning_log()]
    log = shop.log(scoped(tuning_log(), "us") + scoped(indifferent, "ca"))
    advice = {scope: es_rank.tune(shop.client, shop.name, log, body=BODY, scope=scope) for scope in (None, "us", "ca")}
    assert advice["us"].best.gain > advice[None].best.gain > 0.5
    assert (advice["ca"].recommended, advice["ca"].scope) == (False, "ca")
    with pytest.raises(ConfigError, match="They have: ca, us"):
        es_rank.tune(shop.client, shop.name, log, body=BODY, scope="uk")


def test_a_query_is_not_named_for_a_scope_where_few_used_it(shop):
    common = [row for row in tuning_log() if row["query"] in {"query 8", "query 9"}]
    own = [
        row | {"user_id": "jane"}
        for row in visits("own", 1, {"d9": 1}, query="query 8", scope="acme", days=DAYS)
        + visits("own", 1, {"d10": 1}, query="query 9", scope="acme", days=DAYS)
    ]
    others = [row for row in tuning_log() if row["query"] == "query 7"]
    logs = [shop.log(scoped(common, "us") + scoped(others, "acme")), shop.log(own)]
    advice = es_rank.tune(shop.client, shop.name, logs, body=BODY, scope="acme")
    assert [query for query, _ in advice.changed_queries] == ["query 7"]


def test_judgments_with_scopes_are_read_back_by_scope(shop, tmp_path):
    contrary = [row | {"clicks": 8 if row["clicks"] == 4 else 0, "impressions": 20} for row in tuning_log()]
    log, grades = shop.log(scoped(tuning_log(), "ca") + scoped(contrary, "us")), tmp_path / "grades.csv"
    es_rank.judgments(log, grades, estimator="ips")
    # Were the scopes' grades mixed up, the later ones, of us, would punish what ca likes.
    assert es_rank.tune(shop.client, shop.name, log, body=BODY, judgments=grades, scope="ca").best.low > 1


def test_a_crawler_does_not_change_the_advice(shop):
    def page(query):
        return {f"d{n}": 0.9 if n == 5 + query else 0.05 for n in range(10)}

    people = [row for q in range(4) for row in visits("people", 150, page(q), query=f"query {q}", days=DAYS)]
    flood = [row for q in range(4) for row in crawl(1500, [f"d{5 + q}"], query=f"query {q}", days=range(15, 24))]
    options = {"body": BODY, "config": Config(w=0, w_query=0, examination=[1, 0.5])}
    honest, flooded = (
        es_rank.tune(shop.client, shop.name, shop.log(rows), **options) for rows in (people, people + flood)
    )
    assert honest.changes
    assert flooded.changes == honest.changes
    assert flooded.best.gain == pytest.approx(honest.best.gain, rel=0.05)


def test_pages_sorted_by_a_field_choose_no_query_to_replay(tmp_path):
    rows = [row | {"slot": "sorted"} for row in visits("people", 9, {"a": 1}, query="cheap")]
    rows += [row | {"slot": "organic"} for row in visits("people", 3, {"a": 1})]
    with scratch_database() as database:
        daily = sources.count(database, write_csv(tmp_path / "log.csv", rows), Config()).daily
        assert commonest_queries(ranked_pages(daily, None)) == ["shoes"]
