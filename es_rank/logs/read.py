"""Load log files of any layout into the tables of templates/sql/schema.sql.j2."""

import lzma
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import duckdb

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs import dates, layout, rollups
from es_rank.logs.files import LogFile
from es_rank.logs.layout import Layout
from es_rank.stored.model import SLOTS
from es_rank.tables.database import Database

MAX_LINE_BYTES = 2_000_000
MAX_POSITION = 10_000
# Past this share of malformed rows, a file is more likely misread than damaged.
MAX_MALFORMED = 0.01

_BITS = {"ignore": 0, "impression": 1, "click": 2, "add_to_cart": 4, "purchase": 8}
_ACTIONS = {name: name for name in _BITS} | {"item_click": "click", "cart": "add_to_cart"}


@dataclass
class FileSummary:
    name: str
    format: str
    rows: int = 0
    malformed: int = 0
    example: str = ""
    position_bases: list[int] = field(default_factory=list)


@dataclass
class FilesRead:
    """What was found in the files, before any counting."""

    files: list[FileSummary] = field(default_factory=list)
    not_logs: list[str] = field(default_factory=list)
    other_actions: Counter[str] = field(default_factory=Counter)
    id_fields: Counter[str] = field(default_factory=Counter)
    searches_without_ids: int = 0  # that list their hits by something else, and have no other record of them


def read(database: Database, files: Iterable[LogFile], config: Config, *, allow_nothing: bool = False) -> FilesRead:
    database.run("logs/schema")
    reading = FilesRead()
    for file in files:
        try:
            _read_file(database, file.unpacked(database.folder), config, reading)
        except duckdb.OutOfMemoryException:
            raise
        except (LogError, OSError, EOFError, UnicodeError, lzma.LZMAError, duckdb.Error) as error:
            if not (file.optional and isinstance(error, layout.NotALogError | UnicodeError)):
                raise LogError(f"Cannot read {file.name}: {_cause(error)}.") from error
            reading.not_logs.append(file.name)
    if not reading.files and not allow_nothing:
        raise LogError("None of the files holds a log. Give CSV, TSV, JSON Lines or Parquet files with rows.")
    for table in ("events", "tallies"):
        _take_remarks(database, table, reading)
        _count_positions_from_one(database, table, reading)
    reading.searches_without_ids = database.value(
        """SELECT count(DISTINCT search) FROM rankings ANTI JOIN (
             SELECT search FROM events WHERE kinds & 1 > 0
             UNION ALL SELECT search FROM rankings WHERE doc_id IS NOT NULL
           ) USING (search) WHERE lacks_ids"""
    )
    for summary in reading.files:
        if summary.malformed > MAX_MALFORMED * summary.rows:
            raise LogError(
                f"Cannot read {summary.name}: {summary.malformed:,} of its {summary.rows:,} rows are "
                f"malformed. For one, {summary.example}. Correct or remove them."
            )
    return reading


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text. Save it as UTF-8 CSV, TSV or JSON Lines, or as Parquet"
    return str(error).splitlines()[0].rstrip(".")


def _read_file(database: Database, file: LogFile, config: Config, reading: FilesRead) -> None:
    head = file.head()
    if head.startswith(b"PAR1"):
        described = database.rows("DESCRIBE FROM read_parquet(?, hive_partitioning = false)", file.pattern)
        found: Layout | None = layout.of_parquet({row[0]: row[1] for row in described}, config)
    else:
        found = layout.of_text(head, config)
    if found is None:
        return
    reading.files.append(FileSummary(file.name, f"{found.shape} ({found.container})"))
    if found.shape == "rollup":
        reading.files[-1].rows = rollups.load(database, file, len(reading.files) - 1)
        return
    try:
        _load(database, file, found, config, reading)
    except duckdb.InvalidInputException as error:
        # Files joined from two systems mix their line endings, which DuckDB's strict mode cannot read.
        if "state machine" not in str(error):
            raise
        _load(database, file.with_one_line_ending(database.folder), found, config, reading)


def _load(database: Database, file: LogFile, found: Layout, config: Config, reading: FilesRead) -> None:
    number, summary = len(reading.files) - 1, reading.files[-1]
    values = {"file": file, "layout": found, "max_line": MAX_LINE_BYTES, "max_position": MAX_POSITION}
    actions = {re.sub(r"[\s_-]", "", name.lower()): _BITS[to] for name, to in (_ACTIONS | config.actions).items()}
    formats = dates.formats(_day_first(database, file.head(), config, values))
    database.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
    template = "logs/read_searches" if found.shape in ("ubi", "metarank") else "logs/read_native"
    inserted = database.run(
        template,
        **values,
        number_of_file=number,
        actions=actions,
        formats=formats,
        slots=SLOTS,
        personal=config.lambda_max > 0,
    )
    summary.rows = inserted.fetchall()[0][0]
    if template == "logs/read_searches":
        summary.rows += database.value("SELECT count(*) FROM records WHERE hits IS NOT NULL")
        named = "SELECT id_field, count(*) FROM records WHERE kind > 0 AND id_field IS NOT NULL GROUP BY ALL"
        reading.id_fields.update(dict(database.rows(named)))
        database.execute("DROP TABLE records")
    if found.container != "parquet":
        _take_rejects(database, summary)


def _day_first(database: Database, head: bytes, config: Config, values: dict[str, Any]) -> bool | None:
    found = values["layout"]
    in_head = found.container == "parquet" or re.search(rb"(?<![\w/-])\d\d?[/-]\d\d?[/-]\d\d", head)
    is_text = "timestamp" in found.columns and found.types.get("timestamp", "VARCHAR") == "VARCHAR"
    if config.day_first is not None or not (in_head and is_text):
        return config.day_first
    ((first, second, ambiguous),) = database.run("logs/date_order", **values, pattern=dates.UNORDERED).fetchall()
    return None if first is None else dates.is_day_first(first, second, ambiguous)


def _take_rejects(database: Database, summary: FileSummary) -> None:
    """Lines that DuckDB could not split into columns. One with only spaces and separators is blank."""
    ((count, example),) = database.rows(
        r"""SELECT count(DISTINCT line), arg_min('line ' || line || ' fails with: ' || rtrim(error_message, '.'), line)
            FROM reject_errors WHERE NOT regexp_full_match(csv_line, '[\s,;|]*')"""
    )
    summary.rows += count
    summary.malformed += count
    summary.example = (example or "").split("\n")[0]


def _take_remarks(database: Database, table: str, reading: FilesRead) -> None:
    remarks = database.rows(
        f"""SELECT file, min(remark), count(*) FROM {table} WHERE remark IS NOT NULL
            GROUP BY file, CASE WHEN remark LIKE '?%' THEN remark END"""
    )
    for number, remark, count in remarks:
        if remark.startswith("!"):
            reading.files[number].malformed += count
            reading.files[number].example = remark[1:]
        elif remark != "?":
            reading.other_actions[remark[1:]] += count
    if remarks:
        database.execute(f"DELETE FROM {table} WHERE remark IS NOT NULL")


def _count_positions_from_one(database: Database, table: str, reading: FilesRead) -> None:
    # A few zeros among many ones are a placeholder, not the top of the page.
    database.execute(
        f"""CREATE OR REPLACE TABLE bases AS
            SELECT file, application, count(*) FILTER (position = 0) AS zeros,
                   zeros * 5 > count(*) FILTER (position = 1) AS from_zero
            FROM {table} WHERE position IS NOT NULL GROUP BY file, application"""
    )
    for number, from_zero in database.rows("SELECT DISTINCT file, from_zero FROM bases ORDER BY from_zero DESC"):
        reading.files[number].position_bases.append(0 if from_zero else 1)
    if database.value("SELECT sum(zeros) FROM bases"):
        database.execute(
            f"""UPDATE {table} t SET position = CASE WHEN from_zero THEN position + 1 END FROM bases b
                WHERE t.file = b.file AND t.application = b.application AND (from_zero OR position = 0)"""
        )
