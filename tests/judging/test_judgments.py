import csv
import json
import re

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

import es_rank
from es_rank import Config, ConfigError, LogError
from es_rank.cli.printing import as_text
from es_rank.judging import similarity
from tests.support.logs import count, searches, write_csv, write_jsonl
from tests.support.tuning import BODY, tuning_log

# "b" is the best, and is shown lower. "c" looks like it. "never" is in the index and was never shown.
ROWS = [
    count("a", 1000, 200),
    count("b", 1000, 100, position=5),
    count("c", 1000, 10, position=2),
    count("d", 1000, 2, position=3),
]
TEXTS = {
    "a": "shoes red leather",
    "b": "shoes trail running",
    "c": "shoes trail running",
    "d": "shoes polish tin",
    "never": "shoes",
}


def judged(tmp_path, rows=ROWS, **options):
    result = es_rank.judgments(write_csv(tmp_path / "log.csv", rows), tmp_path / "out", **options)
    with (tmp_path / "out").open(newline="") as file:
        return result, list(csv.DictReader(file))


def relevance(rows):
    return {row["doc_id"]: float(row["relevance"]) for row in rows}


@pytest.mark.parametrize(
    ("estimator", "expected", "within"),
    [
        ("naive", [0.2, 0.1, 0.01, 0.002], 0),
        ("ips", [0.2, 0.5, 0.02, 0.006], 0),
        ("dr", [0.2, 0.5, 0.02, 0.006], 0.025),
    ],
)
def test_estimates_match_a_calculation_by_hand(tmp_path, estimator, expected, within):
    _, rows = judged(tmp_path, estimator=estimator)
    assert relevance(rows) == pytest.approx(dict(zip("abcd", expected, strict=True)), abs=within + 1e-9)
    assert list(rows[0])[:3] == ["query", "doc_id", "relevance"]


def test_an_impression_with_no_position_counts_as_the_average_one(tmp_path):
    rows = [count("a", 100, 20, position=1), count("b", 100, 10, position=2), count("c", 100, 15, position=None)]
    assert relevance(judged(tmp_path, rows, estimator="ips")[1]) == {"a": 0.2, "b": 0.2, "c": 0.2}
    weights = judged(tmp_path, rows, form="weights")[1]
    assert {row["propensity"] for row in weights if row["doc_id"] == "c"} == {"0.75"}


def test_a_few_lucky_clicks_are_uncertain_and_no_winner(tmp_path):
    _, rows = judged(tmp_path, [*ROWS, count("e", 3, 3, position=9)])
    assert relevance(rows)["e"] < relevance(rows)["b"]
    assert float(rows[-1]["standard_error"]) > 10 * float(rows[1]["standard_error"])


def test_mips_pools_look_alikes_from_a_file_or_the_index(tmp_path, new_shop, client):
    vectors = {"a": [1, 0], "b": [0, 1], "c": [0, 1], "d": [5, 5]}
    shop = new_shop({key: {"title": text, "embedding": vectors.get(key)} for key, text in TEXTS.items()})
    file = write_jsonl(tmp_path / "vectors.jsonl", [{"doc_id": key, "vector": each} for key, each in vectors.items()])
    in_index = {"client": client, "index": shop.name}
    for source in ({"vectors": file}, in_index, in_index | {"field": "embedding"}):
        found = relevance(judged(tmp_path, estimator="mips", **source)[1])
        assert found == pytest.approx({"a": 0.2, "b": 110 / 700, "c": 110 / 700, "d": 0.006}, abs=1e-5)
    with pytest.raises(ConfigError, match="--vectors"):
        judged(tmp_path, estimator="ipssim")


@pytest.mark.parametrize(
    ("metric", "near", "far"), [("cosine", 1, 0.6), ("euclidean", 1 / 4, 1 / 5), ("manhattan", 1 / 4, 1 / 5)]
)
def test_similarity_to_the_top_clicked(metric, near, far):
    vectors = np.array([[3, 0], [6, 0], [3, 4], [np.nan] * 2])
    found = similarity.to_top_clicked(vectors, np.zeros(4), np.array([5, 0, 0, 1]), np.arange(4), metric)
    assert found == pytest.approx([np.nan, near, far, np.nan], nan_ok=True)


@pytest.mark.parametrize("informative", [True, False])
def test_ipssim_uses_similarity_only_where_held_out_logs_support_it(tmp_path, informative):
    rng, rows, vectors = np.random.default_rng(0), [], []
    for query in range(40):
        for n in range(12):
            good = n % 2 == 0
            vectors.append(
                {
                    "doc_id": f"{query}-{n}",
                    "vector": ([1, 0] if good else [0, 1]) if informative else rng.random(2).tolist(),
                }
            )
            shown = 3 if informative else 5000
            rows += [
                count(f"{query}-{n}", shown, rng.binomial(shown, 0.3 * good), query=f"q{query}", age=age)
                for age in range(4)
            ]
    result, _ = judged(tmp_path, rows, estimator="ipssim", vectors=write_jsonl(tmp_path / "vectors.jsonl", vectors))
    assert (result.alpha > 0) == informative


@pytest.mark.needs("rank-eval")
def test_rank_eval_takes_the_output(tmp_path, new_shop, client):
    shop = new_shop({key: {"title": text} for key, text in TEXTS.items()})
    body = {
        "query": {"match": {"title": "{{query}}"}},
        "aggs": {"kinds": {"terms": {"field": "category"}}},
        "highlight": {"fields": {"title": {}}},
        "suggest": {"spelling": {"text": "{{query}}", "term": {"field": "title"}}},
        "explain": True,
        "profile": True,
    }
    es_rank.judgments(
        write_csv(tmp_path / "log.csv", ROWS),
        tmp_path / "out",
        form="rank-eval",
        client=client,
        index=shop.name,
        body=body,
    )
    reply = client.rank_eval(index=shop.name, body=json.loads((tmp_path / "out").read_text()))
    # The engine's order is never, a, b, c, d, and the grades are a = 1 and b = 3.
    assert reply["metric_score"] == pytest.approx((1 / np.log2(3) + 7 / 2) / (7 + 1 / np.log2(3)))
    assert [each["_id"] for each in reply["details"]["shoes"]["unrated_docs"]] == ["never"]


def test_the_other_forms(tmp_path):
    assert judged(tmp_path, form="quepid")[1][1] == {"query": "shoes", "docid": "b", "rating": "3"}
    judged(
        tmp_path,
        form="svmlight",
        vectors=write_csv(tmp_path / "v.csv", [{"doc_id": key, "vector": "[1, 2]"} for key in "abcd"]),
    )
    features, grades, queries = load_svmlight_file(str(tmp_path / "out"), query_id=True)
    assert (features.shape, grades.tolist(), set(queries)) == ((4, 2), [1, 3, 0, 0], {1})
    judged(tmp_path, form="workbench", estimator="ips")
    assert json.loads((tmp_path / "out").read_text())["judgmentRatings"][0]["ratings"][1] == {
        "docId": "b",
        "rating": "0.500",
    }
    _, weights = judged(tmp_path, searches(), form="weights")
    assert (len(weights), sum(int(row["clicked"]) for row in weights)) == (120, 30)
    assert {(row["position"], round(float(row["weight"]))) for row in weights} == {
        ("1", 1),
        ("2", 2),
        ("3", 3),
    }


@pytest.mark.parametrize("form", ["csv", "quepid", "weights"])
def test_no_query_becomes_a_formula(tmp_path, form):
    _, rows = judged(tmp_path, [count("=1+1", 9, 3, query=f"{sign}cmd|x") for sign in "=+-@"], form=form)
    assert {row["query"] for row in rows} == {f"'{sign}cmd|x" for sign in "=+-@"}
    assert all("'=1+1" in row.values() for row in rows)


@pytest.mark.parametrize("form", ["csv", "quepid", "weights"])
def test_no_formula_follows_a_semicolon_or_a_tab(tmp_path, form):
    judged(tmp_path, [count("a\t=1+1", 9, 3, query="b;=1+1;"), count("c;@x", 9, 3, query='d;"=1')], form=form)
    cells = re.split(r"[;\t\n]", (tmp_path / "out").read_text())
    assert not [cell for cell in cells if cell.lstrip('"').startswith(("=", "@"))]


def test_quepid_lines_quote_only_the_cell_with_a_comma(tmp_path):
    pairs = [("boots, tall", "a"), ("boots, tall", "b,c"), ("boots", "b,c"), ('heels, 3"', "a"), ("shoes", "a")]
    result, _ = judged(tmp_path, [count(key, 10, 5, query=query) for query, key in pairs], form="quepid")
    assert (tmp_path / "out").read_bytes() == b'query,docid,rating\nboots,"b,c",3\n"boots, tall",a,3\nshoes,a,3\n'
    assert (result.queries, result.pairs) == (3, 3)
    assert "Quepid cannot import, left out: 2." in result.notes[-1]


def test_workbench_gets_the_ids_that_it_compares(tmp_path, new_shop, client):
    skus = {"1": "a", "2": "b", "3": "b", "4": "unlogged"}
    shop = new_shop({key: {"title": "shoes", "family": sku} for key, sku in skus.items()})
    options = {"form": "workbench", "estimator": "ips", "config": Config(id_field="family")}
    with pytest.raises(ConfigError, match="--index"):
        judged(tmp_path, **options)
    judged(tmp_path, client=client, index=shop.name, **options)
    (only,) = json.loads((tmp_path / "out").read_text())["judgmentRatings"]
    assert {each["docId"]: each["rating"] for each in only["ratings"]} == {"1": "0.200", "2": "0.500", "3": "0.500"}


def test_tune_reads_workbench_ids_back(tmp_path, new_shop, client):
    shop = new_shop({f"id-{n}": {"title": "shoes", "family": f"d{n}"} for n in range(60)})
    log, out = shop.log(tuning_log()), tmp_path / "list.json"
    config = Config(id_field="family", w_query=0)
    es_rank.judgments(log, out, form="workbench", client=client, index=shop.name, config=config)
    assert '"id-7"' in out.read_text()
    assert es_rank.tune(client, shop.name, log, body=BODY, judgments=out, config=config).changes.keys() == {"w_query"}


@pytest.mark.parametrize("form", ["csv", "quepid", "workbench", "svmlight"])
def test_thin_pairs_are_left_unjudged_and_counted(tmp_path, form):
    thin = [count("unseen", 2, 0), count("lucky", 2, 2), count("deep", 40, 0, position=10)]
    log = write_csv(tmp_path / "log.csv", [*ROWS, *thin, count("proven", 9, 4, position=9)])
    result = es_rank.judgments(log, tmp_path / "out", form=form)
    assert re.findall("unseen|lucky|deep|proven", (tmp_path / "out").read_text()) == ["proven"]
    assert (result.pairs, result.unjudged) == (5, 3)
    assert "too little evidence: 3." in as_text("judgments", result)


def test_logs_with_only_thin_pairs_are_refused_but_still_give_weights(tmp_path):
    rows = [count("a", 3, 1), count("b", 3, 0)]
    with pytest.raises(LogError, match="enough evidence"):
        judged(tmp_path, rows)
    result, weights = judged(tmp_path, rows, form="weights")
    assert (len(weights), result.pairs, result.unjudged) == (6, 2, 0)


def test_a_pair_with_no_click_is_not_graded_on_its_look_alikes(tmp_path):
    vectors = [{"doc_id": key, "vector": [0, 1] if key in "be" else [n, -n]} for n, key in enumerate("abcde", 1)]
    options = {"estimator": "mips", "vectors": write_jsonl(tmp_path / "vectors.jsonl", vectors)}
    _, rows = judged(tmp_path, [*ROWS, count("e", 25, 0)], **options)
    grades = {row["doc_id"]: int(row["grade"]) for row in rows}
    assert (grades["b"], grades["e"]) == (3, 1)
    assert relevance(rows)["e"] < relevance(rows)["b"] / 2


def test_the_mean_position_is_of_known_positions(tmp_path):
    rows = [count("a", 100, 20, position=4), count("a", 300, 20, position=None), count("b", 100, 9, position=None)]
    assert [row["mean_position"] for row in judged(tmp_path, rows)[1]] == ["4.0", ""]
