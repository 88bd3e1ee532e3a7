"""Rare queries lean on known ones, and on those that people tried next. Every click here is simulated."""

import math
import unicodedata
from collections import Counter

import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import es_rank
from es_rank import Config
from es_rank.offline.ranking import Match
from es_rank.scoring.spellings import Spellings
from tests.support.logs import event, write_csv, write_jsonl
from tests.support.shop import ids
from tests.support.visits import as_counts, date_at, learned_from, visits, written

SHAPES = pytest.mark.parametrize(
    "shape",
    [lambda table: table, as_counts, lambda table: table.filter(pc.field("action") == "click")],
    ids=["events", "counts", "clicks alone"],
)


def favouring(doc_id, query, searches=100):
    return visits({"d0": 0.05, "d9": 0.05, doc_id: 0.6}, [1], searches, query=query, examined=1)


def best(learned, query, **settings):
    return learned.lists(Config(**settings), query, [Match(f"d{n}", 1) for n in range(20)]).organic[0]


def matches(learned, query):
    return [match.key for match in learned.boost(Config(), query).learned]


@given(st.lists(st.text("abcé字 1", min_size=1, max_size=8), max_size=15), st.text("abcé字 1x", max_size=8))
def test_likeness_is_the_cosine_of_tf_idf(texts, typed):
    def runs(text):
        padded = "^" + unicodedata.normalize("NFC", text).replace("é", "e").replace(" ", "") + "^"
        return {padded[at : at + size] for size in (2, 3) for at in range(len(padded) - size + 1)} - {"^^"}

    frequencies = Counter(run for text in texts for run in runs(text))

    def square(some):
        return sum((1 + math.log((1 + len(texts)) / (1 + frequencies[run]))) ** 2 for run in some)

    expected = {
        place: square(shared) / math.sqrt(square(runs(text)) * square(runs(typed)))
        for place, text in enumerate(texts)
        if (shared := runs(text) & runs(typed))
    }
    assert dict(Spellings(texts).nearest(typed, 0)) == pytest.approx(expected, abs=2e-5)


@SHAPES
def test_a_first_seen_query_leans_on_the_one_most_like_it_in_any_language(tmp_path, shape):
    known = {"battlefield 3": "d1", "苹果手机壳": "d2", "tênis de corrida": "d3", "наушники": "d4"}
    learned = learned_from(written(tmp_path, *(shape(favouring(doc_id, query)) for query, doc_id in known.items())))
    typed = {"battle field3": "d1", "batlefeild": "d1", "平果手机壳": "d2", "tenis corida": "d3", "наушнки": "d4"}
    assert {query: best(learned, query).key for query in typed} == typed
    assert {query: matches(learned, query)[0] for query in typed} == typed
    assert (learned.boost(Config(), "quilt").pairs.weights, matches(learned, "quilt")) == ({}, [])
    for w_query in (0, 1, 7):
        assert best(learned, "batlefeild", w_query=w_query).parts["query"] <= (1 + w_query) * (1 + 1e-9)


@SHAPES
@pytest.mark.parametrize(
    ("busy", "quiet"),
    [("iphone 14", "iphone 15"), ("women's shoes", "men's shoes"), ("女士跑步鞋", "男士跑步鞋"), ("case", "cases")],
)
@pytest.mark.sampled(4)
def test_a_querys_own_clicks_take_over(tmp_path, shape, busy, quiet):
    learned = learned_from(written(tmp_path, shape(favouring("d1", busy, 5000)), shape(favouring("d2", quiet, 25))))
    assert (best(learned, busy).key, best(learned, quiet).key) == ("d1", "d2")
    assert "d1" not in matches(learned, quiet)
    assert "d2" not in matches(learned, busy)


def test_another_number_or_known_word_is_no_misspelling(tmp_path):
    known = {"iphone 14": "d1", "women's trail shoes": "d2", "men's belt": "d3"}
    learned = learned_from(written(tmp_path, *(favouring(doc_id, query) for query, doc_id in known.items())))
    assert matches(learned, "iphone 16") == []
    assert "d2" not in matches(learned, "men's trail shoes")
    assert (matches(learned, "iphone14 pro")[0], matches(learned, "womens trial shoes")[0]) == ("d1", "d2")


def test_nor_is_it_in_chinese_or_where_numbers_repeat(tmp_path):
    known = {"女士运动鞋": "d1", "男士皮鞋": "d2", "2 tb ssd ps4": "d3", "cable 1.5m": "d4"}
    learned = learned_from(written(tmp_path, *(favouring(doc_id, query) for query, doc_id in known.items())))
    assert "d1" not in matches(learned, "男士运动鞋")
    assert matches(learned, "4 tb ssd ps4") == matches(learned, "cable 5m") == []
    assert [matches(learned, each)[0] for each in ("女土运动鞋", "女士 运动鞋子", "cable 1,5 m")] == ["d1", "d1", "d4"]


def at(second, age=1):
    return f"{date_at(age)}T10:{second // 60:02}:{second % 60:02}Z"


def retried(person, first, then, doc_id, *, after=20, shown=None):
    """A search that is empty, or shows `shown` in vain, and then one with a click."""
    failed = event(f"{person}-1", shown, "impression" if shown else "search", user=person, query=first, time=at(0))
    found = event(f"{person}-2", doc_id, user=person, query=then, time=at(after))
    return [failed, found, found | {"action": "click", "timestamp": at(after + 5)}]


@pytest.mark.parametrize("shown", [None, "d0"], ids=["empty", "clickless"])
@pytest.mark.parametrize(("people", "after", "expected"), [(5, 20, ["d7"]), (2, 20, []), (5, 1800, [])])
@pytest.mark.sampled(3)
def test_several_people_who_soon_try_again_make_a_chain(tmp_path, shown, people, after, expected):
    rows = [
        row
        for n in range(people)
        for row in retried(f"p{n}", "mw3", "modern warfare 3", "d7", after=after, shown=shown)
    ]
    logs = [write_csv(tmp_path / "log.csv", rows), *written(tmp_path, favouring("d7", "modern warfare 3"))]
    learned = learned_from(logs)
    assert matches(learned, "mw3")[:1] == matches(learned, "MW 3")[:1] == expected
    es_rank.rollup(logs, tmp_path / "rollup.parquet")
    for again in ([tmp_path / "rollup.parquet"], [tmp_path / "rollup.parquet", *logs]):
        assert learned_from(again).lenders.offers("mw3") == learned.lenders.offers("mw3")


def test_a_chain_that_narrows_a_query_lends_nothing_to_another_narrowing(tmp_path):
    rows = [row for n in range(5) for row in retried(f"p{n}", "iphone", "iphone 14", "d7", shown="d0")]
    learned = learned_from([write_csv(tmp_path / "log.csv", rows), *written(tmp_path, favouring("d7", "iphone 14"))])
    assert (matches(learned, "iphone")[0], matches(learned, "iphone 15")) == ("d7", [])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("grand theft", 0, False), ("mw3", 600, False), ("grand theft", 630, True)], ["d7"]),
        ([("mw3", 0, False), ("grand theft", 30, True), ("mw3", 900, False)], ["d7"]),
        ([("mw3", 0, False), ("grand theft", 30, False), ("grand theft", 3000, True)], []),
    ],
)
def test_a_chain_is_timed_by_its_own_two_searches(tmp_path, steps, expected):
    rows = [
        event(f"{n}-{second}", "d7", action, user=f"p{n}", query=query, time=at(second))
        for n in range(6)
        for query, second, clicked in steps
        for action in ("impression", "click")[: 1 + clicked]
    ]
    learned = learned_from([write_csv(tmp_path / "log.csv", rows)])
    assert [key for offer in learned.lenders.offers("mw3") for key in offer.loan.ids] == expected


def test_a_guest_who_logs_in_is_one_person(tmp_path):
    rows = [
        event(f"{session}-{user}", "d7", action, user=user, query="john doe rehab", time=at(0))
        | {"session_id": session}
        for session in "ab"
        for user in ("", "john")
        for action in ("impression", "click")
    ]
    logs = [write_csv(tmp_path / "log.csv", rows), *written(tmp_path, favouring("d1", "shoes"))]
    assert es_rank.check(logs[0]).people == 1
    assert learned_from(logs, min_people=1).lenders.offers("john doe") == []


def test_one_person_who_tries_again_and_again_makes_no_chain(tmp_path):
    rows = [
        row | {"search_id": f"{row['search_id']}-{age}", "timestamp": date_at(age) + row["timestamp"][10:]}
        for age in range(1, 11)
        for row in retried("one", "mw3", "modern warfare 3", "d7")
    ]
    logs = [write_csv(tmp_path / "log.csv", rows), *written(tmp_path, favouring("d7", "modern warfare 3"))]
    assert matches(learned_from(logs), "mw3") == []


def test_those_who_move_on_to_all_sorts_of_things_make_no_chain(tmp_path):
    rows = [row for n in range(40) for row in retried(f"p{n}", "ps5", f"thing {n % 10}", f"d{n % 10}")]
    assert matches(learned_from([write_csv(tmp_path / "log.csv", rows)]), "ps5") == []


@pytest.mark.needs("painless")
@pytest.mark.parametrize("as_ubi", [False, True])
def test_an_empty_page_is_logged_learnt_from_reported_and_then_answered(new_shop, client, tmp_path, as_ubi):
    shop = new_shop({"game": {"title": "modern warfare 3"}, "lamp": {"title": "modern lamp"}})
    ranker, rows = shop.ranker(), []

    def search(text, person, second, **paging):
        page = ranker.search(
            {"query": {"match": {"title": {"query": text, "_name": "es_rank"}}}, **paging}, session_id=person
        )
        rows.extend(each | {"timestamp": at(second)} for each in (page.ubi_events() if as_ubi else page.events))
        return page

    for person in "abcde":
        (empty,) = search("MW3", person, 0).events
        assert (empty["action"], empty["doc_id"], empty["query"]) == ("search", None, "MW3")
        assert search("modern warfare 3", person, 10, **{"from": 10}).events == []
        search("modern warfare 3", person, 10)
        rows.append(rows[-2] | {"action_name" if as_ubi else "action": "click"})
        search("lamp", person, 500)
    search("jane doe's tablets", "jane", 0)
    log = write_jsonl(tmp_path / "log.jsonl", rows)
    assert not any("alformed" in note or "action" in note for note in es_rank.update(client, shop.name, log).notes)
    ranker.refresh()
    page = search("mw3", "z", 0)
    assert (ids(page.hits), page.hits[0]["_es_rank"]["learned_from"]) == (["game"], "modern warfare 3")

    report = es_rank.report(client, shop.name, log, tmp_path / "report.html")
    assert [vars(each) for each in report.empty_queries] == [
        {"query": "mw3", "visits": 5, "failed": 5, "leans_on": ["modern warfare 3"], "matches": ["game"]}
    ]
    assert [(each.query, each.failed, each.matches) for each in report.clickless_queries] == [("lamp", 5, [])]
    assert "jane" not in (tmp_path / "report.html").read_text() + shop.side_text()


@pytest.mark.parametrize("min_people", [1, 3])
def test_only_what_several_have_typed_and_chosen_from_is_stored_as_text(new_shop, client, tmp_path, min_people):
    shop = new_shop({f"d{n}": {"title": "shoes"} for n in range(10)})
    daily = visits({"d1": 1, "d2": 1}, range(1, 20), 1, users="jane", query="jane doe 4111", examined=1)
    looked_at = visits({"d1": 0}, [1], 50, query="seen by many")
    chain = write_csv(tmp_path / "chain.csv", retried("jane", "jane's secret", "shoes", "d1"))
    logs = [chain, *written(tmp_path, daily, looked_at, favouring("d1", "shoes"))]
    es_rank.update(client, shop.name, logs, config=Config(min_people=min_people))
    stored = shop.side_text()
    assert '"texts": ["shoes"]' in stored
    assert "jane" not in stored
    assert "seen by" not in stored
