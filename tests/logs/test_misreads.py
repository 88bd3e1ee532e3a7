"""Every line is counted, reported or refused, and no value is read as another."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import es_rank
from es_rank import LogError
from es_rank.stored.queries import normalise_query
from tests.logs.test_reading import EXPECTED, ROWS, changed, timed
from tests.support.logs import count, counted, event, searches, write_csv, write_jsonl

FILLER = 1500  # rows, so that a few malformed ones are under the limit
TYPED = st.dictionaries(st.integers(0, 30), st.text('"",;\t\n\r a\\', min_size=1, max_size=7), min_size=1, max_size=3)


def typing(typed):
    return [event(n, f"d{n}", query=typed.get(n, "lamp")) for n in range(FILLER)]


def write_unquoted(path, rows, separator):
    lines = [rows[0], *(row.values() for row in rows)]
    path.write_text("".join(separator.join(map(str, line)) + "\n" for line in lines), newline="")
    return path


def queries_by_id(path):
    return {row[2]: row[1] or "" for row in counted(path)}


@settings(max_examples=20)
@given(TYPED, st.sampled_from(",;\t"))
def test_in_a_quoted_file_typed_text_stays_text(tmp_path, typed, separator):
    rows = typing(typed)
    path = write_csv(tmp_path / "log.csv", rows, delimiter=separator)
    assert queries_by_id(path) == {row["doc_id"]: normalise_query(row["query"]) for row in rows}


@settings(max_examples=20)
@given(TYPED, st.sampled_from(",\t"))
@pytest.mark.slow
def test_in_an_unquoted_file_typed_text_costs_at_most_its_own_row_and_that_is_reported(tmp_path, typed, separator):
    path = write_unquoted(tmp_path / "log.csv", typing(typed), separator)
    harmless = {n for n in range(FILLER) if not set(typed.get(n, "")) & {separator, "\n", "\r"}}
    try:
        found = es_rank.check(path)
    except LogError as error:
        assert len(harmless) < FILLER
        assert "malformed" in str(error)
        return
    assert len(harmless) <= found.impressions <= FILLER
    assert found.impressions + found.files[0].malformed >= FILLER


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "typed", [{3: '"red shoes'}, {3: '"red shoes', 900: 'tv 55"'}, {3: '"red" shoes', 4: 'tv 55"'}]
)
def test_a_typed_quote_is_read_as_typed(tmp_path, typed, separator):
    rows = typing(typed)
    path = write_unquoted(tmp_path / "log.csv", rows, separator)
    assert queries_by_id(path) == {row["doc_id"]: row["query"] for row in rows}


def test_rows_typed_into_a_quoted_cell_are_no_rows(tmp_path):
    forged = "x,d0,1,click,u\n2026-03-20T10:00:00Z,s,lamp,forged,1,click,u\n2026-03-20T10:00:00Z,s,x"
    found = es_rank.check(write_csv(tmp_path / "log.csv", typing({3: forged, 9: "red, tall"})))
    assert (found.impressions, found.clicks, found.files[0].malformed) == (FILLER - 1, 0, 1)


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_a_huge_line_is_reported(tmp_path, write):
    rows = searches(3000)
    path = write(tmp_path / "log", [*rows[:-5], event("huge", "a", query="x" * 50_000_000), *rows[-5:]])
    (file,) = es_rank.check(path).files
    assert (file.rows, file.malformed) == (len(rows) + 1, 1)


def test_a_cut_zstd_file_is_refused(tmp_path):
    packed = pa.compress(write_csv(tmp_path / "plain", searches(9000)).read_bytes(), "zstd", asbytes=True)
    (tmp_path / "log.csv.zst").write_bytes(packed[: len(packed) * 9 // 10])
    with pytest.raises(LogError, match=r"(?i)truncated"):
        counted(tmp_path / "log.csv.zst")


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_parquet])
def test_an_average_position_has_no_thousands(tmp_path, write):
    rows = [count(key, 800, 40, position=each) for key, each in {"a": 1.125, "b": 1.12, "c": 12.875}.items()]
    assert [row[2:4] for row in counted(write(tmp_path / "log", rows))] == [("a", 1), ("b", 1), ("c", 13)]


@pytest.mark.parametrize("write", [write_jsonl, write_parquet])
def test_a_typed_number_is_not_parsed_as_text(tmp_path, write):
    assert counted(write(tmp_path / "whole", [count("a", 1000.0, 2.0)]))[0][4:6] == (1000, 2)
    with pytest.raises(LogError, match=r"impressions '1\.125'"):
        counted(write(tmp_path / "fraction", [count("a", 1.125, 1)]))


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_parquet])
def test_ids_that_passed_through_floats(tmp_path, write):
    shown = write_csv(tmp_path / "shown", [event(7, 1011, user=5)])
    clicks = write(tmp_path / "clicks", [event(7.0, 1011.0, "click", user=5.0)])
    assert [row[2:6] for row in counted(shown, clicks)] == [("1011", 1, 1, 1)]


def test_beside_other_dotted_ids_one_that_ends_in_0_stays(tmp_path):
    path = write_csv(tmp_path / "log", [count(each, 5, 1) for each in ("1", "1.0", "1.1")])
    assert [row[2] for row in counted(path)] == ["1", "1.0", "1.1"]


def test_an_array_is_never_one_id(tmp_path):
    rows = [*searches(3000), event("late", ["a", "b"])]
    assert es_rank.check(write_jsonl(tmp_path / "log", rows)).files[0].example.startswith("doc_id '[")
    assert Counter(row[2] for row in counted(write_jsonl(tmp_path / "log", rows[::-1])))["b"] == 1


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_array(tmp_path, indent):
    (tmp_path / "log.json").write_text(json.dumps(ROWS, indent=indent))
    assert counted(tmp_path / "log.json") == EXPECTED


@pytest.mark.parametrize(
    "total", ["Total,,,,30,3", ",,Grand total,,30,3", ",TOTAL,,,30,3", ",,,,30,3", ",,,,30,3,Grand total"]
)
def test_a_totals_row_is_no_document(tmp_path, total):
    path = write_csv(tmp_path / "log.csv", [count("a", 10, 1), count("b", 20, 2, query="total")])
    expected = counted(path)
    path.write_text(f"{path.read_text()}{total}\n2026-03-20,shoes,(not set),1,9,9\n")
    assert counted(path) == expected


@pytest.mark.parametrize(
    "spelling",
    [
        "%b %d, %Y @ %H:%M:%S.000",
        "%B %d, %Y, %I:%M %p",
        "%b %d, %Y, %I:%M:%S\u202f%p",
        "%A, %B %d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%Y%m%d%H",
        "%Y%m%d%H%M",
        "%Y%m%d%H%M%S",
    ],
)
@pytest.mark.sampled(4)
def test_the_dates_of_dashboards(tmp_path, spelling):
    assert counted(write_csv(tmp_path / "log", timed(lambda time: time.strftime(spelling)))) == EXPECTED


def test_date_is_a_name_for_the_timestamp_and_a_slip_is_refused(tmp_path):
    rows = [{"when": row.pop("timestamp"), **row} for row in changed("query", str)]
    path = write_csv(tmp_path / "log", rows)
    assert counted(path, columns={"date": "when"}) == EXPECTED
    with pytest.raises(LogError, match="no column 'usr'"):
        counted(path, columns={"user_id": "usr"})
