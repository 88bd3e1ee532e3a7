"""`rerank`: the whole page, from hits that the caller fetched or fused. Clicks are simulated."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from es_rank.errors import BodyError
from tests.support.paging import slots
from tests.support.shop import PLAIN_PAGE, graded, ids, shoes

VISIT = {"query": "shoes", "session_id": "s"}


@pytest.fixture(scope="module")
def shop(module_shop):
    shop = module_shop(shoes(300), shards=2)
    shop.update(graded(30))
    return shop


def fused(scores):
    return [{"_id": f"d{n}", "_score": score, "mine": [n]} for n, score in enumerate(scores)]


def test_each_score_is_multiplied_as_a_search_would_and_the_hits_are_left_alone(shop):
    hits, multipliers = (
        [*fused(1 - n / 100 for n in range(50)), {"_id": "gone", "_score": 0.1}],
        shop.multipliers(query="shoes"),
    )
    before = copy.deepcopy(hits)
    page = shop.ranker(**PLAIN_PAGE).rerank(hits, size=60, **VISIT)
    expected = {hit["_id"]: hit["_score"] * multipliers.get(hit["_id"], multipliers["d299"]) for hit in hits}
    assert {hit["_id"]: hit["_score"] for hit in page.hits} == pytest.approx(expected, rel=1e-5)
    assert ids(page.hits) == sorted(expected, key=expected.get, reverse=True)
    assert page.hits[0].keys() == {"_id", "_score", "mine", "_es_rank"}
    assert [(each["doc_id"], each["position"]) for each in page.impressions] == [
        (key, place) for place, key in enumerate(ids(page.hits), 1)
    ]
    assert hits == before


@pytest.mark.parametrize(
    "scores",
    [[0.0] * 40, [None] * 40, [-1 - n / 100 for n in range(40)]],
    ids=["zero", "none", "negative"],
)
def test_popularity_helps_whatever_the_scores_are(shop, scores):
    order = ids(shop.ranker(**PLAIN_PAGE).rerank(fused(scores), size=40, **VISIT).hits)
    assert order.index("d25") < order.index("d5")
    assert order.index("d32") < order.index("d38")


@settings(max_examples=15)
@given(
    scores=st.lists(st.floats(-5, 50), max_size=160),
    sizes=st.lists(st.integers(7, 60), min_size=1, max_size=3),
    session=st.text(max_size=3),
)
def test_pages_neither_repeat_nor_skip(shop, scores, sizes, session):
    hits, ranker, seen = fused(sorted(scores, reverse=True)), shop.ranker(), []
    for size in sizes * 25:
        if len(seen) <= len(hits) - 1:
            page = ranker.rerank(hits + hits[:2], query="shoes", session_id=session, size=size, offset=len(seen))
            assert page.ranked
            seen += ids(page.hits)
    assert sorted(seen) == sorted(ids(hits))


def test_hits_may_come_in_any_order_and_name_an_alias(shop):
    hits, ranker = fused(1 - n / 100 for n in range(50)), shop.ranker()
    shuffled = [hit | {"_index": "an-alias"} for hit in reversed(hits)]
    expected, found = (ranker.rerank(each, **VISIT).hits for each in (hits, shuffled))
    assert [(hit["_id"], hit["_score"]) for hit in found] == [(hit["_id"], hit["_score"]) for hit in expected]


def test_documents_that_differ_only_in_routing_stay_apart(new_shop):
    shop = new_shop({}, shards=8)
    for routing in "abcd":
        shop.add(shoes(3), routing=routing)
    shop.update(graded(3))
    hits = shop.search({"size": 20})["hits"]["hits"]
    assert len(shop.ranker().rerank(hits, size=20, **VISIT).hits) == len(hits) > 3


def test_promoted_hits_pass_the_filter(shop):
    ranker = shop.ranker(promote_filter={"term": {"category": "c1"}}, tail_floor=0.3)
    hits = ranker.rerank(fused([1.0] * 100), size=20, **VISIT).hits
    assert "explore" in slots(hits)
    assert {int(hit["_id"][1:]) % 3 for hit in hits if hit["_es_rank"]["slot"] == "explore"} == {1}


def test_with_no_model_the_hits_keep_their_order(new_shop):
    page = new_shop(shoes(5)).ranker().rerank(fused([3, 2, 1]), size=2, offset=1, **VISIT)
    assert (page.reason, ids(page.hits), page.impressions[0]["position"]) == ("no_model", ["d1", "d2"], 2)


@pytest.mark.parametrize(
    "hits",
    [["d1"], [{"id": "d1"}], [{"_id": "d1", "_score": "1"}], {"hits": []}, fused([float("nan")]), fused([1] * 10_001)],
)
def test_what_is_not_a_list_of_hits_is_refused(shop, hits):
    with pytest.raises(BodyError, match="Give"):
        shop.ranker().rerank(hits)
