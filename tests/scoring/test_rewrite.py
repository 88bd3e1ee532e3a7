import copy
import json
import re

import elasticsearch.dsl
import elasticsearch_dsl
import numpy as np
import opensearchpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

import es_rank
from es_rank import BodyError, Config, Ranker
from tests.support.logs import count
from tests.support.shop import SHOES, graded, ids, shoes

BUSINESS = {
    "margin": {"w": 0.2, "field": "price", "low": 5, "high": 25},
    "promotion": {"w": 0.5, "filter": {"term": {"category": "c1"}}},
}
AGES, POSITIONS = (0, 12, 45), (1, 4, 9)
RNG = np.random.default_rng(0)
SHOWN = RNG.integers(0, 400, (30, 3))
CLICKS = RNG.binomial(SHOWN, RNG.beta(2, 5, (30, 1)) / POSITIONS)


@pytest.fixture(scope="module")
def fitted(module_shop):
    shop = module_shop(
        {key: source | {"title": "shoes" + " lace" * (n % 4)} for n, (key, source) in enumerate(shoes(33).items())}
    )
    rows = [
        count(f"d{n}", SHOWN[n, j], CLICKS[n, j], position=POSITIONS[j], age=AGES[j])
        for n in range(30)
        for j in range(3)
    ]
    return shop, shop.update(rows, settings={"tolerance": 0}).fit


@pytest.fixture
def shop(fitted):
    return fitted[0]


def expected_rates(fit):
    decay = 0.5 ** (np.array(AGES) / 30)
    clicks, examinations = CLICKS @ decay, SHOWN @ (decay / POSITIONS)
    return np.r_[(clicks + fit.strength * fit.prior) / (examinations + fit.strength), [fit.prior] * 3]


def in_order(multipliers):
    return np.array([multipliers[f"d{n}"] for n in range(33)])


@pytest.mark.parametrize("settings", [{}, {"w": 2}, {"k": 0.05}, {"transform": "log"}])
@pytest.mark.needs("painless")
def test_the_engines_scores_match_numpy(fitted, settings):
    shop, fit = fitted
    rates = expected_rates(fit)
    if "transform" in settings:
        pop = np.minimum(np.log1p(rates) / np.log1p(np.percentile(rates[:30], 99)), 1)
    else:
        pop = rates / (rates + settings.get("k", np.median(rates[:30])))
    assert in_order(shop.multipliers(**settings)) == pytest.approx(1 + settings.get("w", 0.3) * pop, rel=5e-4)


def test_query_evidence_matches_numpy_to_within_a_step(fitted):
    shop, fit = fitted
    decay = 0.5 ** (np.array(AGES) / 30)
    lifts = (CLICKS @ decay / fit.pair_prior + fit.pair_strength) / (SHOWN @ (decay / POSITIONS) + fit.pair_strength)
    cubes = np.r_[lifts, 1, 1, 1] ** 3
    third, second, _ = np.sort(cubes)[-3:]
    straight = 0.8 * cubes / max((second + third) / 2, 0.85 * second)
    expected = 1 + 7 * straight / (1 + straight**6) ** (1 / 6)
    assert in_order(shop.multipliers(query="  SHOES ", w=0)) == pytest.approx(expected / expected.min(), rel=0.068)


@pytest.mark.needs("painless")
def test_business_signals_match_numpy(shop):
    number = np.arange(33)
    expected = (1 + 0.2 * np.clip((number - 5) / 20, 0, 1)) * np.where(number % 3 == 1, 1.5, 1)
    assert in_order(shop.multipliers(w=0, business=BUSINESS)) == pytest.approx(expected, rel=1e-5)
    assert es_rank.caps(Config(business=BUSINESS)).together == pytest.approx(1.3 * 8 * 1.2 * 1.5)


@pytest.mark.needs("painless")
def test_clicks_on_other_queries_move_a_document_by_at_most_w(shop):
    multipliers = in_order(shop.multipliers(query="never searched"))
    assert 1.05 < multipliers.max() / multipliers.min() <= 1.3


@pytest.fixture(scope="module")
def absurd(module_shop):
    shop = module_shop(shoes(6))
    shop.update(graded(6))
    stored = [-1, -1e30, 0, 1e-40, 3e38, None, [], [5, -5], 1, 1e9]
    shop.add({f"x{n}": {"title": "shoes", "_es_rank": {"lift": value}} for n, value in enumerate(stored)})
    return shop


@given(
    w=st.floats(0, 100),
    w_query=st.floats(0, 100),
    k=st.floats(1e-9, 1e9),
    transform=st.sampled_from(["saturation", "log"]),
)
@pytest.mark.needs("painless")
def test_no_stored_value_or_setting_breaks_the_cap(absurd, w, w_query, k, transform):
    for multiplier in absurd.multipliers(query="shoes", w=w, w_query=w_query, k=k, transform=transform).values():
        assert 1 - 1e-6 <= multiplier <= (1 + w) * (1 + w_query) * (1 + 1e-6)


@pytest.mark.needs("painless")
def test_script_source_is_constant(shop):
    def source(**settings):
        (script,) = re.findall(r'"source": (".*?")', json.dumps(shop.ranker(**settings).rewrite(SHOES, query="shoes")))
        return script

    assert source() == source(w=0.9, k=0.01, w_query=1)


@pytest.mark.needs("painless")
def test_an_alias_over_an_unmapped_index_loses_no_hit(new_shop, client):
    filled, unmapped = new_shop(shoes(5)), new_shop({"other": {"title": "shoes"}})
    alias = f"{filled.name}-alias"
    client.indices.put_alias(index=filled.name, name=alias)
    filled.update(graded(4), index=alias)
    client.indices.put_alias(index=unmapped.name, name=alias)
    ranker = Ranker(client, alias)
    assert client.search(index=alias, body=ranker.rewrite(SHOES))["hits"]["total"]["value"] == 6
    page = ranker.search(SHOES)
    assert len(page.hits) == 6
    assert all(hit["_es_rank"]["multiplier"] > 1 for hit in page.hits)


@pytest.mark.parametrize(
    "query",
    [
        {"bool": {"filter": {"range": {"price": {"lt": 30}}}}},
        {"bool": {"must_not": {"range": {"price": {"gte": 30}}}}},
        {"bool": {"filter": {"range": {"price": {"lt": 30}}}, "should": {"match": {"title": "absent"}}}},
    ],
)
@pytest.mark.needs("painless")
def test_a_filter_only_page_follows_popularity(fitted, query):
    shop, fit = fitted
    hits = shop.search(shop.ranker().rewrite({"query": query, "size": 30}))["hits"]["hits"]
    assert ids(hits) == [f"d{n}" for n in np.argsort(-expected_rates(fit)[:30])]


def test_min_score_keeps_the_users_matches(shop):
    body = SHOES | {"min_score": sorted(set(shop.scores(SHOES).values()))[2] * 0.999}
    assert 0 < len(shop.multipliers(body, query="shoes")) < 33


@pytest.mark.parametrize("library", [elasticsearch_dsl, elasticsearch.dsl, opensearchpy])
def test_takes_search_objects(shop, library):
    assert shop.ranker().rewrite(library.Search().query("match", title="shoes")) == shop.ranker().rewrite(SHOES)


def test_the_body_and_the_rankers_cache_are_never_shared(shop):
    body, ranker = copy.deepcopy(SHOES), shop.ranker()
    first = ranker.rewrite(body, query="shoes")
    again = copy.deepcopy(first)
    first["query"]["function_score"]["functions"].clear()
    first["query"]["function_score"]["query"]["function_score"]["query"]["match"].clear()
    assert body == SHOES
    assert ranker.rewrite(body, query="shoes") == again


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"query": {"hybrid": {"queries": []}}}, "hybrid"),
        ({"retriever": {"standard": {}}}, "retriever"),
        ({"rank": {"rrf": {}}}, "rank"),
        ({"query": {"bool": {"must": [{"pinned": {"ids": [], "organic": {}}}]}}}, "overflow"),
        ("shoes", "must be a dict"),
    ],
)
def test_rewrite_refuses_what_it_cannot_boost(shop, body, reason):
    with pytest.raises(BodyError, match=reason):
        shop.ranker().rewrite(body)


def test_top_level_knn_is_boosted_last_and_pins_not_at_all(shop):
    knn = {"knn": {"field": "v", "query_vector": [1], "k": 3}}
    rewritten = shop.ranker().rewrite(knn)
    assert rewritten.keys() == {"knn", "rescore"}
    assert rewritten["rescore"][0]["query"]["score_mode"] == "multiply"
    pinned = shop.ranker().rewrite({"query": {"pinned": {"ids": ["d1"], "organic": SHOES["query"]}}})
    assert pinned == {"query": {"pinned": {"ids": ["d1"], "organic": shop.ranker().rewrite(SHOES)["query"]}}}


@pytest.mark.needs("painless")
def test_the_exported_template_gives_the_same_scores(shop, client):
    config = Config(business=BUSINESS | {"odd": {"w": 0.1, "filter": {"term": {"category": "{{size}}"}}}})
    bundle = es_rank.export(client, shop.name, config=config, install=True)

    def scores(**params):
        reply = client.search_template(
            index=shop.name, body={"id": bundle["template"], "params": {"size": 50} | params}
        )
        return {hit["_id"]: hit["_score"] for hit in reply["hits"]["hits"]}

    try:
        quoted = {"query": {"match": {"title": 'shoes "}} {{w}} \\'}}}
        assert scores(**quoted) == pytest.approx(shop.scores(Ranker(client, shop.name, config=config).rewrite(quoted)))
        assert scores(w=5) == pytest.approx(
            shop.scores(Ranker(client, shop.name, config=config.replace(w=5)).rewrite({}))
        )
        rendered = client.render_search_template(id=bundle["template"], body={"params": {"size": 50}}, pretty=True)
        assert "{{size}}" in json.dumps(rendered)
        stored = client.get(index=shop.side, id="model")["_source"]["params"]
        assert stored == bundle["params"]
    finally:
        for name in bundle["scripts"]:
            client.delete_script(id=name)
