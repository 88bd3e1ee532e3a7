"""A broken feed is noticed. Every click here is simulated."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import es_rank
from tests.support.shop import shoes
from tests.support.visits import as_counts, date_at, learned_from, visits, written

pytestmark = pytest.mark.sampled(2)

PAGE = {f"d{n}": 0.5 - 0.04 * n for n in range(10)}
OTHER_PAGE = {f"d{n}": 0.3 for n in range(20, 30)}
HEALTHY = visits(PAGE, range(8, 18), 200)
SHAPES = pytest.mark.parametrize("shape", [lambda table: table, as_counts], ids=["events", "counts"])


def notes(paths, **options):
    found = map(str, es_rank.check(paths, **options).findings)
    return [each for each in found if "position bias" not in each]


@SHAPES
@pytest.mark.parametrize("share_of_clicks", [0, 0.05])
def test_days_whose_clicks_collapse_are_left_out_and_named(tmp_path, shape, share_of_clicks):
    broken = visits({key: chance * share_of_clicks for key, chance in OTHER_PAGE.items()}, range(1, 8), 200)
    healthy, outage = written(tmp_path, shape(HEALTHY), shape(broken))
    assert f"hardly any clicks: 7 ({date_at(7)} to {date_at(1)})" in notes([healthy, outage])[0]
    learned = learned_from([healthy, outage])
    if shape is as_counts or not share_of_clicks:
        assert learned == learned_from([healthy])
        assert "8 days old" in notes([healthy, outage])[1]
    else:  # the few visits that kept a click still count
        assert sum(learned.documents[key].lift for key in OTHER_PAGE) / 10 == pytest.approx(1, abs=0.25)


@SHAPES
@pytest.mark.parametrize("searches_kept", [0, 25])
def test_days_whose_impressions_collapse_are_left_out_and_named(tmp_path, shape, searches_kept):
    day = visits(OTHER_PAGE, [2], 200)
    is_kept = pc.field("search_id").isin(day["search_id"].unique()[:searches_kept])
    broken = day.filter((pc.field("action") == "click") | is_kept)
    healthy, outage = written(tmp_path, shape(pa.concat_tables([HEALTHY, visits(PAGE, [1], 200)])), shape(broken))
    assert learned_from([healthy, outage]) == learned_from([healthy])
    assert any(f"hardly any impressions: 1 ({date_at(2)})" in each for each in notes([healthy, outage]))


@SHAPES
def test_a_quiet_day_a_sale_and_the_first_hour_of_today_are_no_fault(tmp_path, shape):
    days = [visits(PAGE, [age], searches) for age, searches in ((3, 10), (2, 4000), (0, 3))]
    assert notes(written(tmp_path, shape(pa.concat_tables([HEALTHY, *days])))) == []


def test_old_logs_publish_with_their_age(new_shop, client, tmp_path):
    logs = written(tmp_path, visits(PAGE, range(35, 40), 200))
    result = es_rank.update(client, new_shop(shoes(10)).name, logs)
    assert result.published
    assert any(f"35 days old: their last usable clicks are from {date_at(35)}" in note for note in result.notes)
    assert notes(logs, now=date_at(34)) == []


@SHAPES
def test_a_stray_date_does_not_age_the_rest(tmp_path, shape):
    old, stray = written(tmp_path, shape(visits(PAGE, range(400, 410), 200)), shape(visits({"d9": 1}, [1], 1)))
    assert learned_from([old, stray]) == learned_from([old])
    assert f"long after all the others: 1 ({date_at(1)})" in notes([old, stray])[0]


def test_counts_from_before_the_event_log_make_no_result_look_like_a_sudden_hit(tmp_path):
    rarely = {key: chance / 10 for key, chance in PAGE.items()}
    earlier, later = visits(rarely, range(3, 20), 2000), visits(rarely, [1, 2], 2000, seed=1)
    mixed = learned_from(written(tmp_path, as_counts(earlier), later)).evidence["shoes", None]
    events = learned_from(written(tmp_path, earlier, later)).evidence["shoes", None]
    assert mixed.ids == events.ids
    assert mixed.clicks == pytest.approx(events.clicks, rel=0.1)
    assert mixed.examinations == pytest.approx(events.examinations, rel=0.1)


def test_a_crawler_does_not_get_the_first_hour_of_today_left_out(tmp_path):
    honest = written(tmp_path, HEALTHY, visits(PAGE | {"d7": 5}, [0], 30))
    crawl = written(tmp_path, visits(dict.fromkeys(OTHER_PAGE, 0), [0], 2000, query="other"))
    assert learned_from(honest + crawl).evidence["shoes", None] == learned_from(honest).evidence["shoes", None]


@pytest.mark.parametrize("query", ["shoes", "other"])
def test_impressions_for_a_tenth_of_the_traffic_erase_no_clicks(tmp_path, query):
    clicks = visits(PAGE, range(1, 11), 900).filter(pc.field("action") == "click")
    learned = learned_from(written(tmp_path, clicks, visits(PAGE, range(1, 11), 100, query=query)))
    weights = learned.boost(es_rank.Config(), "shoes").pairs.weights
    assert weights["d0"] > 1.5 * weights["d5"] > weights.get("d9", 1)


def test_logs_of_sorted_pages_alone_say_so(tmp_path):
    assert any("sorted by a field" in each for each in notes(written(tmp_path, visits(PAGE, [1], 50, slot="sorted"))))


@pytest.mark.parametrize("damage", ["no positions", "all first", "most impressions lost"])
def test_one_damaged_day_does_not_pass_for_a_jump(tmp_path, damage):
    page = dict(zip((f"d{n}" for n in range(10)), (0.2, 0.4, 0.35, 0.3, 0.1, 0.1, 0.08, 0.05, 0.05, 0.05), strict=True))
    day = visits(page, [1], 334, seed=5)
    if damage == "most impressions lost":
        day = day.filter((np.array(day["action"]) == "click") | (np.random.default_rng(0).random(len(day)) < 0.3))
    else:
        positions = pa.array([1 if damage == "all first" else None] * len(day), pa.int64())
        day = day.set_column(day.column_names.index("position"), "position", positions)
    logs = written(tmp_path, visits(page, range(2, 31), 334), day)
    lifts = learned_from(logs).boost(es_rank.Config(), "shoes").pairs.lifts
    assert sorted(lifts, key=lifts.get, reverse=True)[:4] == ["d1", "d2", "d3", "d0"]
    assert any(
        "no position" in each.problem or "no impression" in each.problem for each in es_rank.check(logs).findings
    )


def test_logs_that_have_lost_their_query_column_are_refused(new_shop, client, tmp_path):
    shop, log = new_shop(shoes(10)), visits({"d1": 0.5, "d2": 0.2}, [1, 2], 100)
    es_rank.update(client, shop.name, written(tmp_path, log))
    with pytest.raises(es_rank.RefusedError, match=r"set query under \[columns\]"):
        es_rank.update(client, shop.name, written(tmp_path, log.rename_columns({"query": "wording"})))
