"""`[[ignore]]` gives what logs without that evidence would have. Clicks are simulated."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import es_rank
from es_rank import Config, ConfigError
from tests.support.visits import date_at, learned_from, visits, written

pytestmark = pytest.mark.sampled(2)
PAGE = {"d1": 0.5, "d2": 0.3, "d3": 0.2}
DAYS = range(2, 8)
LOGS = pa.concat_tables(
    [
        visits(PAGE, DAYS, 40, users="u"),
        visits({"d4": 0.5, "d2": 0.6}, DAYS, 40, seed=1, query="Men's Boots", users="u"),
    ]
)
ON_DAY = pc.starts_with(pc.field("timestamp"), date_at(4))


@pytest.mark.parametrize(
    ("rule", "covered"),
    [
        ({"days": date_at(4)}, ON_DAY),
        ({"query": "men's  BOOTS"}, pc.field("query") == "Men's Boots"),
        ({"query": "shoes", "days": [date_at(4)]}, ON_DAY & (pc.field("query") == "shoes")),
        ({"user_id": ["u1", "u2"]}, pc.field("user_id").isin(["u1", "u2"])),
        (
            {"user_id": "u1", "query": "shoes", "days": [date_at(4)]},
            ON_DAY & (pc.field("query") == "shoes") & (pc.field("user_id") == "u1"),
        ),
    ],
)
def test_it_is_as_if_never_logged(tmp_path, rule, covered):
    expected = learned_from(written(tmp_path, LOGS.filter(~covered)))
    assert learned_from(written(tmp_path, LOGS), ignore=[rule]) == expected != learned_from(written(tmp_path, LOGS))


def test_a_product_is_taken_back_from_one_query_or_from_all(tmp_path):
    def queries_with_d2(rule):
        evidence = learned_from(written(tmp_path, LOGS), ignore=[rule]).evidence
        return [query for (query, _), each in evidence.items() if "d2" in each.ids]

    assert queries_with_d2({"doc_id": "d2", "query": "shoes"}) == ["men's boots"]
    assert queries_with_d2({"doc_id": "d2"}) == []


def test_a_rollup_keeps_all_but_ignored_people(tmp_path):
    logs, person, day = written(tmp_path, LOGS), {"user_id": "u1"}, {"days": [date_at(4)]}
    es_rank.rollup(logs, tmp_path / "rollup.parquet", config=Config(ignore=[person, day]))
    for rules in ([], [day]):
        assert learned_from([tmp_path / "rollup.parquet"], ignore=rules) == learned_from(logs, ignore=[person, *rules])


def test_a_rule_that_covers_nothing_is_named(tmp_path):
    config = Config(ignore=[{"query": "shoes"}, {"query": "shoos"}, {"user_id": "u1"}, {"user_id": 404}])
    (note,) = [
        str(each) for each in es_rank.check(written(tmp_path, LOGS), config=config).findings if "ignore" in str(each)
    ]
    assert "number 2; number 4." in note


def test_a_file_may_give_dates_and_numbers_bare(tmp_path):
    (tmp_path / "settings").write_text("[[ignore]]\ndays = [2026-03-20]\ndoc_id = 7")
    config = Config.load(tmp_path / "settings")
    assert (
        config == Config(ignore=[{"days": "2026-03-20", "doc_id": ["7"]}]) == Config(**config.model_dump(mode="json"))
    )


@pytest.mark.parametrize("rule", [{}, {"day": "2026-03-20"}, {"days": "20/03/2026"}, {"query": " "}])
def test_a_rule_that_says_nothing_clear_is_refused(rule):
    with pytest.raises(ConfigError, match="ignore"):
        Config(ignore=[rule])
