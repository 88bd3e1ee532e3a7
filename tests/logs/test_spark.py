import sys

import pyarrow.parquet as pq
import pytest
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

import es_rank
from es_rank import LogError
from es_rank.choices import OPENSEARCH_VERSIONS
from es_rank.local.install import installed
from tests.logs.test_counting import ATTACKS
from tests.logs.test_reading import CLICKS, ROWS, UBI, plugin_records, ubi_event
from tests.logs.test_visits import RESORTED, SCOPED, SWAPPED, as_table
from tests.signals.test_borrowing import retried
from tests.support.logs import counted, event, searches, write_csv, write_jsonl
from tests.support.nodes import QUICK_JVM

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_HOME", str(installed(OPENSEARCH_VERSIONS[0]) / "lib/jvm"))
        patch.setenv("JAVA_TOOL_OPTIONS", QUICK_JVM)
        patch.setenv("SPARK_HOME", _find_spark_home())
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.ui.enabled": False,
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.adaptive.enabled": False,
            "spark.worker.cleanup.enabled": True,
        }
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def test_two_executors_give_the_counts_that_one_machine_does(spark, tmp_path):
    rows = searches(300, "2026-03-18") + ATTACKS["one document, many queries"]
    rows += [
        event(
            f"again{n}",
            "7",
            "click",
            user="user-2026-03-18-2",
            query=" RED shoes",
            time="2026-03-18T23:00:00Z",
        )
        for n in range(3)
    ]
    rows += [event(None, "7", "purchase", user=f"user-2026-03-18-{n}", time="2026-03-19T01:00:00Z") for n in range(9)]
    rows += SWAPPED + [row | {"search_id": "reused", "user_id": "r"} for row in SCOPED]
    rows += [row for n in range(3) for row in retried(f"p{n}", "mw3", "modern warfare 3", "7")]
    rows = as_table(rows + [row | {"search_id": None, "user_id": "n"} for row in RESORTED])
    logs = tmp_path / "logs"
    logs.mkdir()
    write_csv(logs / "a.csv", rows[::2] + rows[:50])
    write_csv(logs / "b.csv", rows[1::2])
    write_csv(logs / "c.csv", [event(f"in{user}", "7", user=user) | {"session_id": "guest"} for user in ("", "ann")])
    write_jsonl(logs / "queries.jsonl", UBI["query_response_hit_ids"][:40])
    write_jsonl(logs / "events.jsonl", UBI["query_response_hit_ids"][40:])

    here, there = (
        es_rank.rollup(logs, tmp_path / name, spark=where)
        for name, where in (("here.parquet", None), ("there.parquet", spark))
    )
    assert counted(there.output) == counted(there.output, here.output) == counted(there.output, logs) == counted(logs)
    searched = [
        sorted(
            map(
                str,
                pq.read_table(
                    each.output, filters=[[("searched", "=", True)], [("events", ">", 0)], [("searches", ">", 0)]]
                ).to_pylist(),
            )
        )
        for each in (here, there)
    ]
    assert searched[0] == searched[1]
    assert "'next_query': 'modern warfare 3'" in str(searched[1])
    assert (there.rows, there.first_day, there.last_day) == (here.rows, here.first_day, here.last_day)
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3  # with the driver


def test_a_bad_file_gives_the_usual_message(spark, tmp_path):
    (tmp_path / "log.csv").write_text("sku,clicked\na,1\n")
    with pytest.raises(LogError, match="no column 'doc_id'"):
        es_rank.rollup(tmp_path / "log.csv", tmp_path / "out.parquet", spark=spark)


@pytest.mark.sampled(0)
def test_skipped_rows_and_hit_lists_without_ids_are_noted(spark, tmp_path):
    # The first search has impression events, in another task's file, so its hit list is not missed.
    queries = write_jsonl(tmp_path / "queries", plugin_records(None, ["7", "12", "-1"]))
    events = write_jsonl(tmp_path / "events", [ubi_event(row, row["position"]) for row in (CLICKS + ROWS[:3]) * 4])
    events.write_text(events.read_text() + "{broken\n")
    here = es_rank.rollup([queries, events], tmp_path / "here.parquet")
    malformed, without_ids = es_rank.rollup([queries, events], tmp_path / "there.parquet", spark=spark).notes
    assert here.notes[0].startswith(malformed)
    assert without_ids == here.notes[1]
    assert "impressions: 39." in without_ids
