"""What one person typed stays out of everything that is meant to be passed on."""

import json
from dataclasses import asdict

import pytest

import es_rank
from es_rank import Config, LogError
from es_rank.choices import FORMS
from tests.support.logs import event, searches, write_csv, write_jsonl
from tests.support.shop import shoes
from tests.support.tuning import BODY, tuning_log

pytestmark = pytest.mark.sampled(2)

PRIVATE = "jane.doe@example.com 4111111111111111"


@pytest.fixture(scope="module")
def shop(module_shop):
    return module_shop(shoes(60) | {"7": {"title": "shoes"}})


def by_one_person():
    return [
        event(f"own-{day}", "7", action, user="jane", query=PRIVATE, time=f"2026-03-{day}T10:00Z")
        for day in range(10, 20)
        for action in ("impression", "click")
    ]


@pytest.mark.parametrize("form", FORMS)
def test_judgments_withhold_a_query_that_too_few_people_used(shop, tmp_path, form):
    log, out = shop.log(searches() + by_one_person()), tmp_path / "out"
    options = {"form": form, "client": shop.client, "index": shop.name}
    result = es_rank.judgments(log, out, **options)
    assert "jane" not in out.read_text()
    assert "red shoes" in out.read_text()
    assert (result.queries, result.withheld) == (2, 1)
    assert es_rank.judgments(log, out, config=Config(min_people=1), **options).withheld == 0
    assert PRIVATE in out.read_text()


def test_judgments_say_when_every_query_is_withheld(shop, tmp_path):
    with pytest.raises(LogError, match="min_people"):
        es_rank.judgments(shop.log(by_one_person()), tmp_path / "out")


def test_tune_names_a_rare_query_only_from_the_users_own_judgments(shop, tmp_path):
    # One person, who comes back every day for the documents that rank last.
    own = [
        event(day, f"d{d}", action, user="jane", query=PRIVATE, time=f"2026-03-{day}T10:00Z")
        for day in range(15, 21)
        for d in range(50, 60)
        for action in ("impression", "click")
    ]
    common = [row for row in tuning_log() if row["query"] in {f"query {n}" for n in range(9)}]
    # A change of w moves the page of any query, whoever typed it.
    popular = [row | {"clicks": 100 if int(row["doc_id"][1:]) >= 50 else 2} for row in common]
    logs, page = [shop.log(popular), shop.log(own)], tmp_path / "tune.html"
    options = {"body": BODY, "config": Config(w=0, w_query=0), "output": page}
    advice = es_rank.tune(shop.client, shop.name, logs, **options)
    assert len(advice.changed_queries) == 9
    assert "jane" not in str(advice) + page.read_text()

    queries = [PRIVATE, *(f"unlogged {n}" for n in range(9))]
    grades = [{"query": query, "doc_id": f"d{d}", "grade": int(d >= 50)} for query in queries for d in range(60)]
    advice = es_rank.tune(shop.client, shop.name, logs, judgments=write_csv(tmp_path / "g.csv", grades), **options)
    assert PRIVATE in dict(advice.changed_queries)


@pytest.mark.parametrize("column", ["action", "timestamp", "position", None])
def test_the_report_quotes_nothing_from_a_log(shop, tmp_path, column):
    rows = searches()
    log = write_jsonl(tmp_path / "log", rows + [rows[0] | {column: PRIVATE}] * bool(column))
    log.write_text(log.read_text() + f'{{"query": "{PRIVATE}\n' * (not column))
    found = es_rank.report(shop.client, shop.name, log, tmp_path / "report.html")
    assert "jane" not in json.dumps(asdict(found), default=str) + (tmp_path / "report.html").read_text()
    assert "es-rank check" in found.notes[0]
    assert "jane" in str(es_rank.check(log).findings[0])
