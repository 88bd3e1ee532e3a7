"""The report on logs that have scopes."""

import json

import pytest

import es_rank
from es_rank import Config, ConfigError
from es_rank.cli.printing import as_json
from tests.support.logs import count, event
from tests.support.shop import shoes
from tests.support.traffic import scoped, visits


@pytest.fixture(scope="module")
def shop(module_shop):
    return module_shop(shoes(100))


def report_on(shop, *logs, **options):
    config = Config(examination=[1] * 10)
    return es_rank.report(shop.client, shop.name, list(map(shop.log, logs)), config=config, **options)


def page(first, shown, **about):
    return [count(f"d{first + n}", shown, shown // 10, position=n + 1, **about) for n in range(10)]


def test_the_table_of_scopes_names_none_that_few_people_used(shop):
    alone = [row | {"user_id": "jane"} for row in visits("own", 1, {"d1": 1}, scope="jane ltd", days=range(15, 20))]
    rows = scoped(page(0, 100) + page(5, 100, age=1), "us") + scoped(page(50, 30), "ca") + scoped(page(0, 10), None)
    found = report_on(shop, rows, alone)
    assert json.loads(as_json(found))["scopes"] == [
        {"name": "us", "impressions": 2000, "clicks": 200, "coverage": 0.15},
        {"name": "ca", "impressions": 300, "clicks": 30, "coverage": 0.1},
        {"name": None, "impressions": 100, "clicks": 10, "coverage": 0.1},
    ]
    assert (found.coverage, found.whole.impressions) == (0.25, 2405)
    assert report_on(shop, page(0, 100)).scopes == []


@pytest.mark.sampled(1)
def test_one_scope_can_be_asked_for(shop):
    rows = scoped(page(0, 100), "us") + scoped(page(50, 30), "ca")
    found = report_on(shop, rows, scope="ca")
    assert (found.scope, found.coverage, found.whole.impressions) == ("ca", 0.1, 300)
    with pytest.raises(ConfigError, match="They have: us, ca"):
        report_on(shop, rows, scope="uk")


def test_a_shift_of_traffic_between_scopes_is_not_churn(shop):
    us, ca = page(0, 100, age=1) + page(0, 10), page(50, 10, age=1) + page(50, 100)
    assert [each.churn for each in report_on(shop, scoped(us, "us") + scoped(ca, "ca")).periods] == [None, 0]


def test_each_scope_merits_its_own_page(shop):
    found = report_on(shop, scoped(page(0, 9000), "us") + scoped(page(50, 1000), "ca"))
    assert found.whole.relevance_gini == pytest.approx(found.gini)


def shown(scope, doc_id, slot, day, clicks):
    """Twenty searches, of which the first few click."""
    rows = [event(f"{scope}{day}{doc_id}-{n}", doc_id, position=8, time=f"2026-03-{day}T10:00Z") for n in range(20)]
    return [row | {"scope": scope, "slot": slot} for row in rows + [row | {"action": "click"} for row in rows[:clicks]]]


def test_promotion_is_measured_within_its_scope(shop):
    rows = [
        *shown("ca", "d1", "explore", 19, clicks=2),
        *shown("ca", "d2", "organic", 19, clicks=2),
        *shown("us", "d3", "organic", 19, clicks=18),
        *shown("us", "d1", "organic", 20, clicks=10),
    ]
    found = report_on(shop, rows)
    lost = 20 * (2 + 0.5) / 21 - 2  # at ca's rate, shrunk by one examination to that of all
    assert found.whole.explore_cost == pytest.approx(lost / (32 + lost))
    assert found.discovered == 0
    assert report_on(shop, rows + shown("ca", "d1", "organic", 20, clicks=4)).discovered_clicks == 4
