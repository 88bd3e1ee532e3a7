"""Pages from a real ranker, simulated clicks on them, and the next update."""

import random

import pytest

import es_rank
from es_rank import BodyError
from tests.support.logs import write_jsonl
from tests.support.shop import PLAIN_PAGE, SHOES, ids, shoes
from tests.support.visits import learned_from, visits, written

BY_SCORE = SHOES | {"sort": ["_score", {"price": "asc"}], "size": 10}


def with_clicks(impressions, searches, chance, seed=0):
    """As if so many people had each been given these impressions, whose true positions run from 1."""
    rng, rows = random.Random(seed), []
    for person in range(searches):
        for position, shown in enumerate(impressions, 1):
            shown = shown | {"search_id": f"{shown['search_id']}-{person}", "session_id": f"{seed}-{person}"}
            rows.append(shown)
            if rng.random() < chance(shown["doc_id"]) / position:
                rows.append({key: shown[key] for key in ("timestamp", "search_id", "doc_id")} | {"action": "click"})
    return rows


def test_a_field_sorted_page_does_not_teach_the_default_order(new_shop, tmp_path):
    ranker = new_shop(shoes(30)).ranker()
    by_price = ranker.search(SHOES | {"sort": [{"price": "desc"}]}, query="shoes")
    assert {each["slot"] for each in by_price.impressions} == {"sorted"}
    default = write_jsonl(
        tmp_path / "a", with_clicks(ranker.search(SHOES, query="shoes").impressions, 200, lambda _: 0.2)
    )
    cheap = write_jsonl(tmp_path / "b", with_clicks(by_price.impressions, 200, lambda _: 0.9, seed=1))
    assert learned_from([default, cheap]) == learned_from([default])


@pytest.mark.parametrize(
    ("sort", "slot"),
    [
        ([{"price": "asc"}, "_score"], "sorted"),
        ([{"_score": "asc"}], "sorted"),
        ([{"category": "asc"}, "_score"], "organic"),
    ],
)
def test_a_page_is_sorted_unless_the_score_decides_most_of_its_order(new_shop, sort, slot):
    page = new_shop(shoes(24)).ranker().search(SHOES | {"sort": sort}, query="shoes")
    assert {each["slot"] for each in page.impressions} == {slot}


def scrolled(ranker, *, with_offset):
    first = ranker.search(BY_SCORE, query="shoes")
    offset = {"offset": 10} if with_offset else {}
    second = ranker.search(BY_SCORE | {"search_after": first.hits[-1]["sort"]}, query="shoes", **offset)
    return first.impressions + second.impressions


def test_with_offset_later_pages_teach_and_without_it_they_mislead_nothing(new_shop, client, tmp_path):
    shop = new_shop(shoes(30))
    placed, unplaced = scrolled(shop.ranker(), with_offset=True), scrolled(shop.ranker(), with_offset=False)
    assert [each["position"] for each in placed] == list(range(1, 21))
    assert [each["position"] for each in unplaced[10:]] == [None] * 10

    def chance(doc_id):
        return 0.6 if int(doc_id[1:]) >= 10 else 0.2

    without = write_jsonl(tmp_path / "without", with_clicks(unplaced, 600, chance))
    assert set(learned_from([without]).evidence["shoes", None].ids) == {f"d{n}" for n in range(10)}
    assert any("`offset`" in each.fix for each in es_rank.check(without).findings)

    es_rank.update(client, shop.name, write_jsonl(tmp_path / "with", with_clicks(placed, 600, chance)))
    assert set(ids(shop.ranker(**PLAIN_PAGE).search(SHOES, query="shoes").hits)) == {f"d{n}" for n in range(10, 20)}


@pytest.mark.parametrize("offset", [-1, "10", 1.5, True])
def test_a_bad_offset_is_refused(new_shop, offset):
    with pytest.raises(BodyError, match="`offset`"):
        new_shop(shoes(1)).ranker().search(SHOES, offset=offset)


@pytest.mark.parametrize("as_ubi", [False, True])
def test_a_pages_scope_reaches_its_logs_the_model_and_rewrite(new_shop, client, tmp_path, as_ubi):
    shop, favourites, rows, rng = new_shop(shoes(10)), {"de": "d3", 42: "d7"}, [], random.Random(0)
    ranker = shop.ranker()
    for scope, favourite in favourites.items():
        for visit in range(150):
            page = ranker.search(SHOES, query="shoes", scope=scope, session_id=f"{scope}-{visit}")
            for shown, event in zip(page.impressions, page.ubi_events() if as_ubi else page.impressions, strict=True):
                clicked = rng.random() < (0.5 if shown["doc_id"] == favourite else 0.1 / shown["position"])
                rows += [event] + [event | {"action_name" if as_ubi else "action": "click"}] * clicked
    assert es_rank.update(client, shop.name, write_jsonl(tmp_path / "log", rows)).queries == 1
    ranker = shop.ranker(**PLAIN_PAGE)
    for scope, favourite in favourites.items():
        order = ids(ranker.search(SHOES, query="shoes", scope=scope).hits)
        assert order[0] == favourite
        assert order == ids(shop.search(ranker.rewrite(SHOES, query="shoes", scope=scope))["hits"]["hits"])


def explored(ranker, sessions=200):
    pages = [ranker.search(SHOES, query="shoes", session_id=str(n)) for n in range(sessions)]
    return {each["doc_id"] for page in pages for each in page.impressions if each["slot"] == "explore"}


def test_exploration_goes_on_for_a_result_that_could_still_belong_and_stops_for_one_that_cannot(
    new_shop, client, tmp_path
):
    shop = new_shop({f"d{n}": {"title": "shoes" + " x" * (n // 10)} for n in range(60)})
    page = {f"d{n}": 0.3 for n in range(9)}
    logs = [
        visits(page | {"d9": 0.3}, range(1, 11), 200),
        visits(page | {"d45": 0}, [1], 52),
        visits(page | {"d45": 10}, [1], 1),
        visits(page | {"d10": 0}, [5], 1000),
    ]
    es_rank.update(client, shop.name, written(tmp_path, *logs))
    tried = explored(shop.ranker())
    assert "d45" in tried
    assert "d10" not in tried


def test_results_take_turns_even_where_nobody_clicks(new_shop, client, tmp_path):
    shop, elsewhere = new_shop(shoes(60)), visits({"d59": 0.5}, [1], 50, query="other")
    es_rank.update(client, shop.name, written(tmp_path, elsewhere))
    first = explored(shop.ranker())
    shown = visits(dict.fromkeys([*(f"d{n}" for n in range(10)), *first], 0), [1], 5)
    es_rank.update(client, shop.name, written(tmp_path, elsewhere, shown))
    assert len(explored(shop.ranker()) - first) >= 6
