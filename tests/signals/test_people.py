"""Evidence needs people. Every click here is simulated."""

import csv

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import es_rank
from es_rank import Config
from es_rank.logs.sources import count
from es_rank.offline.ranking import Match
from es_rank.signals.weigh import weigh
from es_rank.tables.database import scratch_database
from tests.support.shop import PLAIN_PAGE, SHOES, ids
from tests.support.visits import as_counts, date_at, learned_from, visits, written

pytestmark = pytest.mark.sampled(2)

MONTH = range(2, 32)
# The most relevant, d0 to d9, are a quarter ahead of these.
PAGE = dict(
    zip((f"d{n}" for n in range(60, 70)), (0.4, 0.3, 0.22, 0.15, 0.1, 0.1, 0.08, 0.05, 0.05, 0.05), strict=True)
)
BEST = list(PAGE)[:3]
BUYING = ("click", "add_to_cart", "purchase")
HONEST = visits(PAGE, MONTH, 334)
OTHERS = pa.concat_tables(
    visits({f"d{n + 100}": 0.02 + n % 5 * 0.07 for n in range(k, k + 10)}, MONTH[::3], 10, seed=k, query=f"other {k}")
    for k in range(0, 200, 10)
)


@pytest.fixture(scope="module")
def shop(module_shop):
    return module_shop(
        {f"d{n}": {"title": "shoes" + " x" * (n // 10)} for n in range(300)} | {"lamp": {"title": "lamp"}}
    )


@pytest.fixture
def order(shop, client, tmp_path):
    def after(*tables, honest=HONEST, **options):
        es_rank.update(client, shop.name, written(tmp_path, honest, OTHERS, *tables), force=True)
        return ids(shop.ranker(**PLAIN_PAGE).search(SHOES | {"size": 300}, query="shoes", **options).hits)

    return after


def attack(doc_id, people, ages=(1,), position=1, **about):
    return visits({doc_id: 1}, ages, people, first=position, examined=1, users="attacker", **about)


@pytest.mark.parametrize("ages", [[1], range(1, 4), range(1, 31)], ids=["once", "three days", "daily"])
@pytest.mark.parametrize(("doc_id", "position"), [("d0", 1), ("d0", 100), ("d63", 4), ("d69", 30), ("d62", 100)])
@pytest.mark.sampled(3)
def test_ten_ids_that_click_cart_and_buy_displace_none_of_the_best_three(order, doc_id, position, ages):
    assert order(attack(doc_id, 10, ages, position, actions=BUYING))[:3] == BEST


@pytest.mark.parametrize(
    "flood",
    [
        attack("lamp", 30, position=100),
        attack("d95", 20_000, position=100),
        attack("d95", 500, MONTH),
        visits(dict.fromkeys(PAGE, 0) | {"d69": 1}, [1], 10_000, examined=1),
        visits(dict.fromkeys(PAGE, 0) | {"d69": 1}, MONTH, 500, examined=1),
        attack("d95", 20_000).filter(pc.field("action") == "click"),
    ],
    ids=["no match", "deep", "the same ids daily", "on the page", "on the page daily", "with no impressions"],
)
@pytest.mark.sampled(2)
def test_however_many_clicks_one_result_gets_the_best_three_of_the_others_keep_their_order(order, flood):
    assert [each for each in order(flood) if each not in ("d95", "d69")][:3] == BEST


@settings(max_examples=8)
@given(
    pages=st.lists(
        st.tuples(
            st.lists(st.sampled_from([*PAGE, "d0", "d100"]), min_size=1, unique=True),
            st.lists(st.integers(0, 40), min_size=1, max_size=20, unique=True),
            st.sampled_from([1, 10, 500]),
            st.sampled_from([None, "crawler"]),
            st.sampled_from(["shoes", "other 0", "new"]),
        ),
        min_size=1,
        max_size=3,
    )
)
@pytest.mark.slow
def test_clickless_traffic_of_any_kind_changes_no_multiplier(tmp_path, pages):
    honest = written(tmp_path, visits(PAGE, MONTH, 10), OTHERS)
    crawls = [
        visits(dict.fromkeys(shown, 0), ages, loads, users=users, query=query)
        for shown, ages, loads, users, query in pages
    ]

    def multipliers(learned):
        boosts = [learned.boost(es_rank.Config(), query) for query in ("shoes", "other 0", "new")]
        lifts = {f"d{n}": learned.values(Match(f"d{n}", 1)).lift for n in range(300)}
        return [{key: boost.parts([key], lift) for key, lift in lifts.items()} for boost in boosts]

    assert multipliers(learned_from(honest + written(tmp_path, *crawls))) == multipliers(learned_from(honest))


@pytest.mark.parametrize("ages", [[2], MONTH], ids=["one day", "daily"])
def test_a_crawler_in_a_file_of_counts_leaves_the_best_three(order, ages):
    crawled = pa.concat_tables([HONEST, visits(dict.fromkeys(PAGE, 0), ages, 10_000 // len(ages) * 3)])
    assert order(honest=as_counts(crawled))[:3] == BEST


@pytest.mark.parametrize("is_shown_again", [True, False])
@pytest.mark.parametrize(("doc_id", "position"), [("d0", 1), ("d0", 100), ("d69", 10)])
@pytest.mark.sampled(1)
def test_what_thirty_ids_achieve_one_honest_day_undoes_and_the_burst_is_named(
    order, shop, client, tmp_path, doc_id, position, is_shown_again
):
    burst, before = attack(doc_id, 30, position=position, actions=BUYING), order()
    page = order(burst)[:10] if is_shown_again else PAGE
    honest_day = visits({each: PAGE.get(each, 0.02) for each in page}, [0], 334)
    after = order(burst, honest_day)
    assert after[:3] == BEST
    assert after.index(doc_id) >= min(before.index(doc_id), 9)

    logs = written(tmp_path, HONEST, OTHERS, burst, honest_day)
    name = f"30 on '{doc_id}' for 'shoes' on {date_at(1)}"
    for notes in (es_rank.check(logs).findings, es_rank.report(client, shop.name, logs).notes):
        assert [name in str(each) for each in notes if "burst" in str(each)] == [True]


def test_honest_logs_have_no_burst(tmp_path):
    assert not [each for each in es_rank.check(written(tmp_path, HONEST, OTHERS)).findings if "burst" in str(each)]


@pytest.mark.parametrize("shape", [lambda table: table, as_counts], ids=["events", "counts"])
@pytest.mark.slow
def test_a_jump_is_believed_within_the_hour_and_kept_while_it_lasts(order, shape):
    hour = visits(PAGE | {"d67": 5}, [1], 100)
    assert order(honest=shape(HONEST)).index("d67") > 5
    assert order(shape(hour), honest=shape(HONEST))[0] == "d67"
    next_day = visits({"d67": 0.8} | PAGE | {"d67": 0.8}, [0], 334)
    assert order(shape(hour), shape(next_day), honest=shape(HONEST))[:4] == ["d67", *BEST]


def test_purchases_by_many_people_still_count(order):
    buyers = visits(dict.fromkeys(PAGE, 0) | {"d63": 0.1}, MONTH, 334, actions=BUYING)
    assert order(buyers)[0] == "d63"


@pytest.mark.slow
def test_a_small_scope_leans_on_all_scopes_until_it_has_its_own_evidence(order):
    large = visits(PAGE, MONTH, 334, scope="us")

    def in_canada(searches_a_day):
        page = dict.fromkeys(PAGE, 0.03) | {"d67": 0.9}
        return visits(page, MONTH, searches_a_day, scope=" CA")

    assert order(in_canada(1), honest=large, scope="ca")[:3] == BEST
    assert order(attack("d0", 10, position=100, scope="ca"), honest=large, scope="ca")[:3] == BEST
    firsts = {scope: order(in_canada(20), honest=large, scope=scope)[0] for scope in ("Ca", "us", "new", None)}
    assert firsts == {"Ca": "d67", "us": "d60", "new": "d60", None: "d60"}


def test_ids_that_claim_many_scopes_are_still_a_few_people(order):
    assert order(*(attack("d0", 10, position=100, scope=f"region {n}") for n in range(8)))[:3] == BEST


SELDOM = {key: chance / 3 for key, chance in PAGE.items()}
FILTERED = {key: SELDOM[key] for key in ("d63", "d66", "d69")}
RARELY = {key: chance / 10 for key, chance in PAGE.items()}
RARELY_CLICKED = visits(RARELY, MONTH, 334)


def test_ten_ids_take_no_place_where_few_searches_click(order):
    assert order(attack("d0", 10, position=100), honest=RARELY_CLICKED)[:3] == order(honest=RARELY_CLICKED)[:3] == BEST


def test_thirty_ids_spread_over_a_week_are_undone_too(order):
    trickle = visits({"d0": 1}, range(1, 6), 6, first=100, examined=1)
    page = order(trickle, honest=RARELY_CLICKED)[:10]
    assert "d0" in page
    honest_day = visits({each: RARELY.get(each, 0.002) for each in page}, [0], 334)
    assert order(trickle, honest_day, honest=RARELY_CLICKED)[:3] == BEST


def test_ten_ids_do_not_set_the_position_curve(tmp_path):
    curve = learned_from(written(tmp_path, HONEST, attack("d69", 10, [2]))).curve.points
    assert curve == pytest.approx([1 / position for position in range(1, 11)], rel=0.001)


def test_a_filters_short_page_leaves_the_best_three_and_bends_no_position(order, tmp_path):
    honest = visits(SELDOM, MONTH, 300)
    poor = visits(dict.fromkeys(["d70", "d71", "d72"], 0.02), MONTH, 50)
    moved_up = visits(FILTERED, MONTH, 35, seed=1)
    assert order(poor, moved_up, honest=honest)[:3] == BEST
    assert learned_from(written(tmp_path, honest, moved_up)).curve.points[9] == pytest.approx(0.1, rel=0.5)


def rates_in(folder, *tables):
    with scratch_database() as database:
        sums = weigh(count(database, written(folder, *tables), Config()), Config()).pairs.sums
        return dict(database.rows(f"SELECT doc_id, round(people / examinations, 9) FROM {sums}"))


@pytest.mark.parametrize(
    "narrowed",
    [
        [visits(FILTERED, MONTH, 35, seed=1)],
        [visits(FILTERED, MONTH, 900, seed=1)],
        [visits(FILTERED, [2], 3000, seed=1)],
        [visits(FILTERED, MONTH, 35, seed=1), visits(dict.fromkeys(FILTERED, 0), MONTH, 300)],
    ],
    ids=["quiet", "busy", "a campaign", "crawled"],
)
def test_a_filters_short_page_flatters_no_result(tmp_path, narrowed):
    honest = visits(SELDOM, MONTH, 300)
    assert rates_in(tmp_path, honest, *narrowed) == rates_in(tmp_path, honest)


def test_a_page_made_for_one_person_bends_no_position(tmp_path):
    theirs = visits({"d67": 0.6} | PAGE | {"d67": 0.6}, MONTH, 60, seed=3)
    rates = rates_in(tmp_path, HONEST, theirs)
    assert sorted(rates, key=rates.get, reverse=True)[:3] == BEST


@pytest.mark.parametrize("people", [10, 40])
def test_ids_that_outnumber_a_querys_clicks_cannot_make_a_low_position_the_usual_one(tmp_path, people):
    page = dict.fromkeys((f"d{n}" for n in range(9)), 0) | {"d0": 1, "d60": 0}
    rates = rates_in(tmp_path, RARELY_CLICKED, visits(page, MONTH, people, examined=1, users="attacker"))
    assert max(PAGE, key=rates.get) == "d60"


def test_a_result_that_really_moves_up_is_judged_there(tmp_path):
    moved = visits({"d67": 0.8} | PAGE | {"d67": 0.8}, [0, 1], 334, seed=3)
    stale_servers = visits(PAGE, [0, 1], 30, seed=4)
    rates = rates_in(tmp_path, HONEST, moved, stale_servers)
    assert max(rates, key=rates.get) == "d67"


def test_a_leader_that_sells_out_makes_no_burst(tmp_path):
    others = {f"d{n}": 0.05 for n in range(1, 10)}
    logs = written(tmp_path, visits({"d0": 0.7} | others, range(4, 20), 1000), visits(others, range(1, 4), 1000))
    assert not [each for each in es_rank.check(logs).findings if "burst" in str(each)]


@pytest.mark.parametrize("shape", [lambda table: table, as_counts], ids=["events", "counts"])
def test_a_later_page_that_few_load_is_not_flattered(order, shape):
    """One visit in eleven loads it, so that each position is examined by 1/position of all visits."""
    later, examined = {f"d{n}": 0.05 for n in range(70, 80)}, [11 / position for position in range(11, 21)]
    first = pa.concat_tables(visits(PAGE, [age], 330, seed=age, users=f"{age}-") for age in MONTH)
    second = pa.concat_tables(
        visits(later, [age], 30, seed=100 + age, first=11, examined=examined, users=f"{age}-") for age in MONTH
    )
    found = order(shape(second), honest=shape(first))
    assert found[:3] == BEST
    assert later.keys().isdisjoint(found[:10])


@pytest.mark.parametrize(
    "flood", [attack("d63", 10, position=4, scope="ca"), attack("d69", 10, MONTH, 100, scope="ca")]
)
def test_ten_ids_take_no_place_in_a_small_scope(order, flood):
    honest = pa.concat_tables([visits(PAGE, MONTH, 334, scope="us"), visits(PAGE, MONTH, 2, seed=2, scope="ca")])
    assert order(flood, honest=honest, scope="ca")[:3] == BEST


@pytest.mark.parametrize(
    "flood",
    [attack("d0", 30, range(1, 8), 100), attack("d0", 30, position=100, scope="made up")],
    ids=["daily", "scope"],
)
def test_ids_that_come_daily_or_under_a_new_scope_are_named(tmp_path, flood):
    findings = es_rank.check(written(tmp_path, HONEST, OTHERS, flood, visits(PAGE, [0], 334, scope="new"))).findings
    (named,) = [each.problem for each in findings if "burst" in each.problem]
    assert f"30 on 'd0' for 'shoes' on {date_at(1)}." in named


@pytest.mark.parametrize(
    "flood", [attack("d0", 10, position=100), attack("d69", 10, MONTH, 10), attack("d0", 30, [5], 100)]
)
def test_a_few_ids_do_not_rewrite_judgments(tmp_path, flood):
    es_rank.judgments(written(tmp_path, HONEST, flood), tmp_path / "out")
    with (tmp_path / "out").open(newline="") as file:
        relevance = {row["doc_id"]: float(row["relevance"]) for row in csv.DictReader(file)}
    assert sorted(relevance, key=relevance.get, reverse=True)[:3] == BEST
