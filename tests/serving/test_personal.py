import random

import pytest

import es_rank
from es_rank import RefusedError
from tests.support.logs import event
from tests.support.shop import PLAIN_PAGE, SHOES, ids, shoes

pytestmark = pytest.mark.sampled(2)

SETTINGS = {"lambda_max": 0.5, "category_field": "category"}


def history():
    """Clicks on "shoes" are spread over every hit; those on "that shoe" nearly all go to d0."""
    rng, rows = random.Random(0), []
    for n in range(240):
        query = ("shoes", "that shoe")[n % 2]
        rows += [event(f"s{n}", f"d{d}", query=query) for d in range(12)]
        rows.append(
            event(
                f"s{n}",
                f"d{n // 2 % 12 if query == 'shoes' or rng.random() < 0.1 else 0}",
                "click",
                query=query,
            )
        )
    for n in range(6):
        about = {"user": "fan@example.com", "query": f"rare {n}"}
        rows += [event(f"f{n}", "d2", action, **about) for action in ("impression", "click")]
    return rows


@pytest.fixture
def shop(new_shop):
    shop = new_shop(shoes(12))
    shop.update(history(), settings=SETTINGS)
    return shop


def top(shop, query="shoes", client=None, **visit):
    return shop.ranker(client, **SETTINGS | PLAIN_PAGE).search(SHOES, query=query, **visit).hits


def categories(hits):
    return {hit["_source"]["category"] for hit in hits[:4]}


def test_only_an_ambiguous_query_is_personalised_and_the_hit_says_why(shop, proxy):
    hits = top(shop, user_id="fan@example.com")
    assert categories(hits) == {"c2"} != categories(top(shop, user_id="stranger"))
    assert {hit["_es_rank"].get("interest") for hit in hits} == {"category=c2", None}
    for query in ("that shoe", "never typed"):
        assert ids(top(shop, query, user_id="fan@example.com", recent=["d2"])) == ids(top(shop, query))
    assert "fan" not in shop.side_text()

    ranker = shop.ranker(proxy.client(), **SETTINGS)
    ranker.search(SHOES, query="shoes", user_id="fan@example.com")
    proxy.requests.clear()
    ranker.search(SHOES, query="shoes", user_id="fan@example.com", recent=["d1"])
    assert len(proxy.requests) == 2


def test_the_session_comes_first_and_stores_nothing(shop):
    before = shop.side_text()
    for recent in (["d1", "d4"], [{"category": "c1"}]):
        assert categories(top(shop, user_id="fan@example.com", recent=recent)) == {"c1"}
    assert shop.side_text() == before


def test_paging_still_shows_every_hit_once(shop):
    ranker = shop.ranker(**SETTINGS)
    pages = [
        ranker.search(SHOES | {"from": start, "size": 4}, query="shoes", user_id="fan@example.com")
        for start in (0, 4, 8)
    ]
    assert sorted(hit["_id"] for page in pages for hit in page.hits) == sorted(shoes(12))


@pytest.mark.parametrize(
    "undo",
    [
        lambda ranker: ranker.dismiss("fan@example.com", "category=c2"),
        lambda ranker: ranker.forget("fan@example.com"),
    ],
)
def test_a_dismissed_or_forgotten_interest_does_not_come_back(shop, undo):
    ranker = shop.ranker(**SETTINGS)
    assert ranker.interests("fan@example.com") == {"category=c2": 0.75}
    undo(ranker)
    assert ids(top(shop, user_id="fan@example.com")) == ids(top(shop))
    shop.update(history(), settings=SETTINGS)
    assert shop.ranker(**SETTINGS).interests("fan@example.com") == {}
    assert shop.ranker(**SETTINGS).interests("user-s0") != {}


def test_forgetting_deletes_the_profile_itself(shop):
    assert "0.75}" in shop.side_text()
    shop.ranker().forget("fan@example.com")
    assert "0.75}" not in shop.side_text()


def test_profiles_expire_and_none_is_built_by_default(shop, new_shop):
    shop.update(history(), settings=SETTINGS, now="2026-12-01")
    assert shop.ranker().interests("fan@example.com") == {}
    default = new_shop(shoes(12))
    default.update(history(), settings={"category_field": "category"})
    assert "category=" not in default.side_text()


def test_another_key_cannot_silently_miss_a_person(shop, monkeypatch):
    shop.ranker().forget("user-s0")
    monkeypatch.setenv("ES_RANK_USER_KEY", "another")
    for job in (
        lambda: shop.ranker().forget("fan@example.com"),
        lambda: shop.update(history(), settings=SETTINGS),
    ):
        with pytest.raises(RefusedError, match="ES_RANK_USER_KEY"):
            job()
    assert len(top(shop, user_id="fan@example.com")) == 10


@pytest.mark.parametrize(
    "recent", [None, 7, [None, "", "not-a-number", 3.5, 1, 4], iter([1])], ids=["none", "number", "mixed", "iterator"]
)
def test_one_callers_odd_input_affects_no_other_search(new_shop, recent):
    shop = new_shop({key: source | {"sku": int(key[1:])} for key, source in shoes(12).items()})
    settings = SETTINGS | {"id_field": "sku"}
    shop.update([row | {"doc_id": row["doc_id"][1:]} for row in history()], settings=settings)
    ranker = shop.ranker(**settings | PLAIN_PAGE)
    page = ranker.search(SHOES, query="shoes", recent=recent)
    assert page.ranked
    assert (categories(page.hits) == {"c1"}) == (recent is not None)
    assert ranker.search(SHOES, query="that shoe").ranked


def test_uninstall_keeps_only_who_was_forgotten_and_says_so(shop):
    shop.ranker().forget("fan@example.com")
    shop.ranker().dismiss("user-s0", "category=c0")
    assert "forgotten (1)" in es_rank.uninstall(shop.client, shop.name).notes[-1]
    assert "category" not in shop.side_text()
    assert shop.ranker().search(SHOES).reason == "no_model"
    shop.update(history(), settings=SETTINGS)
    assert shop.ranker().interests("fan@example.com") == {} != shop.ranker().interests("user-s2")


def test_an_update_says_when_its_logs_build_no_profile(shop, tmp_path):
    es_rank.rollup(shop.log(history()), tmp_path / "rolled.parquet")
    assert any(
        "nobody a profile" in note for note in es_rank.update(shop.client, shop.name, tmp_path / "rolled.parquet").notes
    )
    es_rank.update(shop.client, shop.name, [tmp_path / "rolled.parquet", shop.log(history())])
    assert shop.ranker().interests("fan@example.com") == {"category=c2": 0.75}
