"""`judgments`: logs as training and evaluation data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from es_rank.choices import ESTIMATORS, FORMS, SIMILARITIES
from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.errors import ConfigError
from es_rank.jobs import findings, vector_sources
from es_rank.jobs import judgment_files as files
from es_rank.jobs.held import read_logged
from es_rank.jobs.settings import settings_for
from es_rank.jobs.sources import File, Logs, When, load, weigh_as_of
from es_rank.jobs.target import Target
from es_rank.logs.database import scratch_database, statement
from es_rank.signals.judging import judge


@dataclass(frozen=True)
class JudgmentsResult:
    output: str
    queries: int
    pairs: int
    estimator: str
    alpha: float | None
    notes: list[str]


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
        if form == "csv":
            files.write_csv(path, table.column_names, (tuple(row.values()) for row in files.rows_of(table)))
        elif form == "quepid":
            files.write_csv(
                path,
                ("query", "docid", "rating"),
                ((row["query"], row["doc_id"], row["grade"]) for row in files.rows_of(table)),
            )
        elif form == "weights":
            files.write_csv(
                path,
                ("date", "query", "doc_id", "position", "clicked", "propensity", "weight"),
                database.stream(statement("impression_weights")),
            )
        elif form == "workbench":
            files.write_workbench(path, table)
        elif form == "svmlight":
            files.write_svmlight(path, table, vectors_of(table["doc_id"].to_pylist()) if vectors or field else None)
        elif target:
            read_logged(database, target)
            files.write_rank_eval(
                path,
                table,
                body,
                dict(database.rows("SELECT doc_id, list({_index: _index, _id: _id}) FROM held GROUP BY ALL")),
            )
    notes = [str(each) for each in (*findings.in_logs(loaded), *findings.in_signal(weighing))]
    return JudgmentsResult(str(path), len(table["query"].unique()), len(table), estimator, alpha, notes)
