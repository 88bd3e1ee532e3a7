import os
import random
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

import es_rank
from es_rank import Config
from es_rank.reporting.statistics import gini, share_happened
from tests.support.logs import count, event, write_csv
from tests.support.shop import shoes
from tests.support.traffic import scoped
from tests.support.tuning import BODY, HOSTILE, tuning_log


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=20).filter(any), st.integers(0, 20))
def test_gini_is_half_the_relative_mean_difference(values, unseen):
    everyone = np.array(values + [0] * unseen)
    expected = np.abs(everyone[:, None] - everyone).mean() / 2 / everyone.mean()
    assert gini(np.array(values), len(everyone)) == pytest.approx(expected)


def test_those_still_waiting_are_counted():
    assert share_happened(np.array([0, 1, 1, 2]), np.array([1, 0, 1, 0])) == pytest.approx([0.25, 0.5, 0.5])


def pages(appeal, explore, top=lambda day: range(9)):
    """Simulated: nine fixed hits, and a tenth that explores the first 100 documents or stays fixed too."""
    rng, rows = random.Random(0), []
    for n in range(3000):
        day = n // 500
        documents = [*top(day), rng.randrange(20, 100) if explore else 19]
        for position, d in enumerate(documents, 1):
            shown = event(n, f"d{d}", position=position, time=f"2026-03-{10 + day}T10:00:00Z")
            shown["slot"] = "explore" if explore and position == 10 else "organic"
            rows += [shown | {"action": action} for action in ("impression", "click")[: 1 + (rng.random() < appeal(d))]]
    return rows


@pytest.fixture(scope="module")
def shop(module_shop):
    born = {f"d{n}": "2026-03-11" if n in (19, 150) else "2026-01-01" for n in range(200)}
    return module_shop({key: source | {"created_at": born[key]} for key, source in shoes(200).items()})


def report_on(shop, rows, **options):
    return es_rank.report(shop.client, shop.name, shop.log(rows), config=Config(examination=[1] * 10), **options)


def test_the_figures_match_a_count_by_hand(shop):
    found = report_on(
        shop,
        pages(lambda d: 0.2, explore=False, top=lambda day: range(9) if day < 3 else range(2, 11)),
        min_coverage=0.5,
    )
    assert found.coverage == 12 / 200
    assert found.gini == pytest.approx(gini(np.array([1500] * 4 + [3000] * 8), 200))
    assert found.whole.top_percent_share == 0.2
    assert [each.churn for each in found.periods] == pytest.approx([None, 0, 0, 0.2, 0, 0])
    assert found.periods[0].median_age == 68
    assert (found.newcomers.count, found.newcomers.still_waiting, found.newcomers.reached_page_one) == (
        2,
        1,
        0.5,
    )
    assert "too little exploration" in found.verdict[1].text
    assert found.failed == ["Coverage is 6.0%, below 50.0%."]
    assert len(report_on(shop, pages(lambda d: 0.2, explore=False), by="week").periods) == 1


def test_concentration_is_flagged_only_where_relevance_does_not_explain_it(shop):
    deserved = report_on(shop, pages(lambda d: 0.5 if d < 10 else 0.02, explore=True), budget=0.2)
    arbitrary = report_on(shop, pages(lambda d: 0.2, explore=True), strict=True)
    assert deserved.gini == arbitrary.gini
    assert (deserved.verdict[0].tone, arbitrary.verdict[0].tone) == ("good", "bad")
    assert "more concentrated" in arbitrary.failed[0]
    assert (deserved.whole.explore_cost, arbitrary.whole.explore_cost) == pytest.approx((0.096, 0), abs=0.012)


@pytest.mark.slow
def test_the_pages_work_offline_in_a_browser_and_text_stays_text(shop, tmp_path):
    rows = scoped(pages(lambda d: 0.2, explore=True), HOSTILE)
    log = write_csv(tmp_path / "<script><img src=x>.csv", [*rows, rows[0] | {"position": "none of them"}])
    es_rank.report(shop.client, shop.name, log, tmp_path / "report.html", config=Config(examination=[1] * 10))
    es_rank.tune(
        shop.client,
        shop.name,
        shop.log(scoped(tuning_log(), HOSTILE)),
        scope=HOSTILE,
        body=BODY,
        config=Config(w_query=0),
        output=tmp_path / "tune.html",
    )
    found = os.environ.get("ES_RANK_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not found and not os.environ.get("CI"):
        pytest.skip("no chromium on the PATH; name a browser in ES_RANK_BROWSER")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as browser:
        for name, charts in (("report", 9), ("tune", 1)):
            page, requests = browser.new_page(offline=True, viewport={"width": 400, "height": 800}), []
            page.on("request", lambda request, seen=requests: seen.append(request.url))
            page.goto((tmp_path / f"{name}.html").as_uri())
            assert len(requests) == 1
            assert [chart.bounding_box()["height"] > 100 for chart in page.locator("svg").all()] == [True] * charts
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
            assert max(row.bounding_box()["height"] for row in page.locator(".figures tr").all()) < 150
            assert page.locator("script, img").count() == 0
            assert HOSTILE in page.inner_text("h1" if name == "tune" else "main")
            assert "<script>" in page.inner_text("section:last-of-type >> nth=-1")


def test_an_impression_with_no_position_counts_as_the_average_one(shop):
    placed = [count("d1", 100, 20, position=1), count("d2", 100, 10, position=2)]
    log = shop.log([*placed, count("d3", 100, 15, position=None)])
    (band,) = es_rank.report(shop.client, shop.name, log, config=Config(examination=[1, 0.5])).bands
    assert band.clicks_per_examination == pytest.approx(45 / (100 + 50 + 75))
