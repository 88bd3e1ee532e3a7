"""`rollup`: logs as daily counts, on this machine or on Spark."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_rank.checking import findings
from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.errors import ConfigError
from es_rank.logs import files, rollups
from es_rank.logs.sources import File, Logs, Period, count, names_in
from es_rank.publish.settings import settings_for
from es_rank.tables.database import scratch_database


@dataclass(frozen=True)
class RollupResult:
    output: str
    rows: int
    first_day: str | None
    last_day: str | None
    notes: list[str]


def rollup(
    logs: Logs,
    output: File,
    *,
    client: Any = None,
    index: str | None = None,
    config: Config | None = None,
    spark: Any = None,
) -> RollupResult:
    """Reduce logs to daily counts in Parquet, which every job reads as it would the logs.

    With no `config`, it has the settings that were published for `index`.
    With `spark`, a SparkSession or a master URL, the work runs there and `output` is a new folder.
    """
    config, path = settings_for(config, client, index), Path(output)
    if path.suffix.lower() != ".parquet":
        raise ConfigError(f"The output is {path}. Give a name that ends in .parquet.")
    if spark:
        return _on_spark(spark, logs, path, config)
    rollups.check_replaceable(path)
    with scratch_database() as database:
        counts = count(database, logs, config, client and Engine(client), for_rollup=True)
        rollups.write(counts.daily, counts.dead_ends, counts.spans, path)
        notes = [str(finding) for finding in findings.in_logs(counts)]
        return RollupResult(str(path), counts.daily.count(), *counts.period(), notes)


def _on_spark(spark: Any, logs: Logs, path: Path, config: Config) -> RollupResult:
    if path.exists():
        raise ConfigError(f"{path} exists, and Spark writes a new folder. Remove it, or choose another output.")
    from es_rank.logs.spark import write_rollup  # Spark is an optional extra

    notes = write_rollup(spark, files.find(names_in(logs)), config, path)
    with scratch_database() as database:
        days = rollups.days_in_folder(database, path)
        return RollupResult(str(path), days.count(), *Period.of(days), notes)
