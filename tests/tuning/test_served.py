"""`tune` measures against whatever served the logs."""

import pytest

import es_rank
from es_rank import Config
from es_rank.cli.printing import as_text
from tests.support.logs import count, event
from tests.support.shop import shoes
from tests.support.tuning import BODY, tuning_log

pytestmark = pytest.mark.sampled(2)


@pytest.fixture
def shop(new_shop):
    return new_shop(shoes(60))


def tuned(shop, logs, **settings):
    return es_rank.tune(shop.client, shop.name, logs, body=BODY, config=Config(**settings))


def test_before_launch_the_gain_is_over_plain_search(shop):
    advice = tuned(shop, shop.log(tuning_log()))
    # Plain search shows d0 to d9, so ten of the twelve queries have one good result on it. Ranked, all five lead.
    seen = [1 / position for position in range(1, 11)]
    plain = 0.02 * sum(seen) + 0.38 * sum(seen) / 12
    ranked = 0.02 * sum(seen) + 0.38 * sum(seen[:5])
    assert advice.best.gain == pytest.approx(ranked / plain - 1, rel=0.01)
    assert (advice.current.setting["w"], advice.current.setting["w_query"], advice.launched) == (0, 0, False)
    assert advice.verdict.startswith("Launch with w = 0.3, w_query = 7 and half_life_days = 30.")
    assert "plain search" in advice.verdict
    assert not advice.changes


def test_launching_is_not_advised_where_it_gains_nothing(shop):
    advice = tuned(shop, shop.log([row | {"clicks": 10} for row in tuning_log()]))
    assert "do not show that launching" in advice.verdict
    assert not advice.changes


@pytest.mark.needs("painless")
def test_after_launch_the_gain_is_over_the_published_settings(shop):
    logs = versioned_log(shop, w_query=0)
    advice = tuned(shop, logs)
    assert (advice.current.setting["w_query"], advice.best.setting["w_query"], advice.launched) == (0, 7, True)
    assert advice.best.low > 1
    assert "es-rank update" in advice.verdict
    assert not advice.changes

    # A later update has published the edit, and the logs still name the model before it.
    shop.update(tuning_log())
    assert tuned(shop, logs).current.setting["w_query"] == 0


@pytest.mark.needs("painless")
def test_an_edit_that_loses_is_advised_against(shop):
    logs = versioned_log(shop)
    advice = tuned(shop, logs, w_query=0, k=0.5)
    assert advice.changes == {"w_query": 7, "k": None}
    assert advice.configured.high < -0.5
    assert "Keep the settings that served the logs" in advice.verdict
    assert "# remove k" in as_text("tune", advice)
    assert "Keep what you have" in es_rank.tune(shop.client, shop.name, logs, body=BODY).verdict


def versioned_log(shop, **settings):
    """Simulated searches of five queries, each served by a model with these settings."""
    version = shop.update(tuning_log(), settings=settings).version
    rows = [
        event(f"{day}-{q}-{n}", f"d{d}", query=f"query {q}", time=f"2026-03-{day}T10:00Z")
        | {"model_version": version, "clicked": int(d % 12 == q + 6 or d == n)}
        for day in range(17, 21)
        for q in range(5)
        for n in range(12)
        for d in range(60)
    ]
    return shop.log([{name: value for name, value in row.items() if name != "action"} for row in rows])


@pytest.mark.parametrize(("best_clicks", "other_clicks", "is_advised"), [(600, 10, True), (6, 1, False)])
def test_results_never_shown_bar_a_launch_only_if_its_gain_rests_on_them(shop, best_clicks, other_clicks, is_advised):
    """Plain search showed ten of sixty equal matches. Ranked, the poor ones give way to others that nobody has seen."""
    rows = [
        count(f"d{d}", 1000, best_clicks if d == 9 else other_clicks, query=f"query {q}", age=age)
        for age in range(6)
        for q in range(4)
        for d in range(10)
    ]
    advice = tuned(shop, shop.log(rows))
    assert advice.configured.unsupported > 0.5
    assert advice.configured.low > 0
    assert (advice.recommended and advice.best == advice.configured) == is_advised
