"""`judgments`: logs as training and evaluation data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from es_rank.choices import ESTIMATORS, FORMS, SIMILARITIES
from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.client import Engine
from es_rank.errors import ConfigError, LogError
from es_rank.jobs import findings
from es_rank.jobs import judgment_files as files
from es_rank.jobs.held import Target, lookups, read_logged
from es_rank.jobs.sources import File, Logs, When, load, weigh_as_of
from es_rank.logs import judged
from es_rank.logs.database import Database, scratch_database
from es_rank.page.hit import first
from es_rank.scoring.body import listed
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
    config, path = config or Config(), Path(output)
    for name, value, allowed in (
        ("estimator", estimator, ESTIMATORS),
        ("form", form, FORMS),
        ("similarity", similarity, SIMILARITIES),
    ):
        if value not in allowed:
            raise ConfigError(f"{name} is '{value}', and must be one of {', '.join(allowed)}.")
    target = Target.of(client, index, config.replace(category_field=None)) if client and index else None
    if not target and (form == "rank-eval" or field or (estimator in ("mips", "ipssim") and not vectors)):
        raise ConfigError(
            "This needs the documents. Give --url and --index, or for similarity a file with --vectors."
        )

    with scratch_database() as database:
        loaded = load(database, logs, config, client and Engine(client))
        if path.exists() and any(
            path.samefile(each.name) for each in loaded.reading.files if Path(each.name).exists()
        ):
            raise ConfigError(f"The output, {path}, is one of the logs. Choose another.")
        weighing = weigh_as_of(database, config, now)

        def vectors_of(ids: list[str]) -> np.ndarray:
            contents = (
                _from_index(target, field, sorted(set(ids)))
                if target and not vectors
                else _from_file(database, str(vectors))
            )
            return _as_vectors(contents, ids)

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
                database.stream(_WEIGHTS),
            )
        elif form == "workbench":
            files.write_workbench(path, table)
        elif form == "svmlight":
            files.write_svmlight(
                path, table, vectors_of(table["doc_id"].to_pylist()) if vectors or field else None
            )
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


_WEIGHTS = """SELECT (DATE '1970-01-01' + day)::VARCHAR, query, doc_id, position, (unnest(range(impressions)) < clicks)::INTEGER,
  coalesce(examined, 1) AS propensity, round(1 / propensity, 5) FROM usable LEFT JOIN curve USING (position) WHERE query IS NOT NULL"""


def _from_file(database: Database, file: str) -> dict[str, Any]:
    rows = judged.records(database, file)
    key, content = (
        judged.column(rows, file, "doc_id", "_id", "id"),
        judged.column(rows, file, "vector", "embedding", "text", "title"),
    )
    return {str(row[key]).strip(): row[content] for row in rows}


def _from_index(target: Target, field: str | None, ids: list[str]) -> dict[str, Any]:
    """A vector field's values, or else the documents' text."""
    texts = sorted(
        {
            name
            for index in target.indices
            for name, spec in index.fields.items()
            if spec.get("type") == "text"
        }
    )
    wanted, contents = [field] if field else texts, {}
    for named in lookups(target, ids):
        body = {"query": named, "_source": wanted, "docvalue_fields": listed(target.id_field)}
        for hits in scan.pages(target.engine, target.name, body, min(500, target.max_window)):
            for hit in hits:
                values = [value for name in wanted for value in _values_at(hit.get("_source", {}), name)]
                is_text = any(isinstance(value, str) for value in values)
                contents[str(first(hit.get("fields", {}), target.id_field, hit["_id"]))] = (
                    " ".join(map(str, values)) if is_text else values
                )
    return contents


def _values_at(source: Any, name: str) -> list[Any]:
    head, _, rest = name.partition(".")
    if not isinstance(source, dict) or name in source or not rest:
        return listed(source.get(name)) if isinstance(source, dict) else []
    return [value for part in listed(source.get(head)) for value in _values_at(part, rest)]


def _as_vectors(contents: dict[str, Any], ids: list[str]) -> np.ndarray:
    known = {key: contents[key] for key in dict.fromkeys(ids) if contents.get(key)}
    if not known:
        raise LogError("No logged document has a vector or any text. Check --vectors, --field and id_field.")
    try:
        # A CSV holds a vector as text.
        rows = np.array(
            [
                each.strip("[] ").replace(",", " ").split() if isinstance(each, str) else each
                for each in known.values()
            ],
            float,
        )
    except ValueError:
        if not all(isinstance(each, str) for each in known.values()):
            raise LogError("The vectors are not all lists of numbers of one length.") from None
        from es_rank.signals.similarity import text_vectors

        rows = text_vectors(list(known.values()))
    places = {key: place for place, key in enumerate(known)}
    return np.asarray(
        np.vstack([rows, np.full(rows.shape[1], np.nan)]).astype(np.float32)[
            [places.get(key, -1) for key in ids]
        ]
    )
