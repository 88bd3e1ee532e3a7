"""`judgments`: logs as training and evaluation data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from es_rank.catalogue.contents import read_logged
from es_rank.catalogue.target import Target
from es_rank.checking import findings
from es_rank.choices import ESTIMATORS, FORMS, SIMILARITIES
from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.errors import ConfigError, LogError
from es_rank.judging import judgment_files as files
from es_rank.judging import vector_sources
from es_rank.judging.judging import judge
from es_rank.logs.rollups import load
from es_rank.logs.sources import File, Logs, weigh_as_of
from es_rank.publish.settings import settings_for
from es_rank.stored.days import When
from es_rank.tables.database import Database, scratch_database, statement


@dataclass(frozen=True)
class JudgmentsResult:
    output: str
    queries: int
    pairs: int
    estimator: str
    alpha: float | None
    notes: list[str]
    withheld: int  # queries that fewer than `min_people` used


def judgments(
    logs: Logs,
    output: File,
    *,
    estimator: str = ESTIMATORS[0],
    form: str = FORMS[0],
    similarity: str = SIMILARITIES[0],
    vectors: File | None = None,
    field: str | None = None,
    client: Any = None,
    index: str | None = None,
    body: Any = None,
    config: Config | None = None,
    now: When = None,
) -> JudgmentsResult:
    """Judge every result that was shown. One never shown is left out, not marked irrelevant.

    A query that fewer than `min_people` used informs the estimates, and is not written.
    Similarity comes from a `vectors` file (doc_id, and vector or text), or from a `field` of the index.
    """
    config, path = settings_for(config, client, index), Path(output)
    for name, value, allowed in (
        ("estimator", estimator, ESTIMATORS),
        ("form", form, FORMS),
        ("similarity", similarity, SIMILARITIES),
    ):
        if value not in allowed:
            raise ConfigError(f"{name} is '{value}', and must be one of {', '.join(allowed)}.")
    target = Target.of(client, index, config.replace(category_field=None)) if client and index else None
    if not target and (form == "rank-eval" or field or (estimator in ("mips", "ipssim") and not vectors)):
        raise ConfigError("This needs the documents. Give --url and --index, or for similarity a file with --vectors.")
    needs_ids = form == "workbench" and config.id_field not in (None, "_id")
    if needs_ids and not target:
        raise ConfigError(f"Workbench compares `_id`, and the logs hold `{config.id_field}`. Give --url and --index.")

    with scratch_database() as database:
        loaded = load(database, logs, config, client and Engine(client))
        if path.exists() and any(path.samefile(each.name) for each in loaded.reading.files if Path(each.name).exists()):
            raise ConfigError(f"The output, {path}, is one of the logs. Choose another.")
        weighing = weigh_as_of(database, config, now)

        def vectors_of(ids: list[str]) -> np.ndarray:
            contents = (
                vector_sources.from_index(target, field, sorted(set(ids)))
                if target and not vectors
                else vector_sources.from_file(database, str(vectors))
            )
            return vector_sources.as_vectors(contents, ids)

        table, alpha = judge(database, config, estimator, similarity, vectors_of)
        table, withheld = _of_common_queries(database, table, config)
        notes = [str(each) for each in (*findings.in_logs(loaded), *findings.in_signal(weighing))]
        if form == "csv":
            files.write_csv(path, table.column_names, (tuple(row.values()) for row in files.rows_of(table)))
        elif form == "quepid":
            fits = [files.fits_quepid(row["query"], row["doc_id"]) for row in files.rows_of(table)]
            table = table.filter(fits)
            files.write_quepid(path, table)
            if not all(fits):
                notes.append(
                    "Results with commas and quotation marks that Quepid cannot import, left out: "
                    f"{fits.count(False):,}. The csv form has them."
                )
        elif form == "weights":
            files.write_csv(
                path,
                ("date", "query", "doc_id", "position", "clicked", "propensity", "weight"),
                database.stream(statement("impression_weights")),
            )
        elif form == "workbench":
            places = _places(database, target) if target and needs_ids else None
            if places is not None:
                table = table.filter([key in places for key in table["doc_id"].to_pylist()])
            files.write_workbench(path, table, places)
        elif form == "svmlight":
            files.write_svmlight(path, table, vectors_of(table["doc_id"].to_pylist()) if vectors or field else None)
        elif target:
            files.write_rank_eval(path, table, body, _places(database, target))
    return JudgmentsResult(str(path), len(table["query"].unique()), len(table), estimator, alpha, notes, withheld)


def _of_common_queries(database: Database, table: pa.Table, config: Config) -> tuple[pa.Table, int]:
    """The rows that may be passed on, and how many queries may not. Leaves the table `common_queries`."""
    database.derive("common_queries", min_people=config.min_people)
    common = {query for (query,) in database.rows("FROM common_queries")}
    queries = table["query"].to_pylist()
    if common.isdisjoint(queries):
        raise LogError(
            f"Every query is withheld, because fewer than {config.min_people} people used it. "
            "Give more logs, or lower min_people."
        )
    return table.filter([query in common for query in queries]), len(set(queries) - common)


def _places(database: Database, target: Target) -> files.Places:
    read_logged(database, target)
    return dict(
        database.rows("SELECT doc_id, list({_index: _index, _id: _id} ORDER BY _index, _id) FROM held GROUP BY ALL")
    )
