"""`rollup`: logs as daily counts, on this machine or on Spark."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from es_rank.checking import findings
from es_rank.commands.check import period
from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.errors import ConfigError
from es_rank.logs import files, rollups
from es_rank.logs.rollups import load
from es_rank.logs.sources import File, Logs, names_in
from es_rank.rendering import sql_text
from es_rank.tables.database import scratch_database


@dataclass(frozen=True)
class RollupResult:
    output: str
    rows: int
    first_day: str | None
    last_day: str | None
    notes: list[str]


def rollup(
    logs: Logs, output: File, *, client: Any = None, config: Config | None = None, spark: Any = None
) -> RollupResult:
    """Reduce logs to daily counts in Parquet, which every job reads as it would the logs.

    With `spark`, a SparkSession or a master URL, the work runs there and `output` is a new folder.
    """
    config, target = config or Config(), Path(output)
    if target.suffix.lower() != ".parquet":
        raise ConfigError(f"The output is {target}. Give a name that ends in .parquet.")
    if spark and target.exists():
        raise ConfigError(f"{target} exists, and Spark writes a new folder. Remove it, or choose another output.")
    rollups.check_replaceable(target)
    with scratch_database() as database:
        if spark:
            notes = _on_spark(spark, logs, config, target)
            written = f"read_parquet({sql_text(glob.escape(str(target)) + '/*.parquet')})"
            database.execute(f"CREATE VIEW counts AS SELECT date - DATE '1970-01-01' AS day FROM {written}")
        else:
            notes = [str(each) for each in findings.in_logs(load(database, logs, config, client and Engine(client)))]
            rollups.check_dated(database)
            target.parent.mkdir(parents=True, exist_ok=True)
            rollups.write(database, target)
        return RollupResult(str(target), database.value("SELECT count(*) FROM counts"), *period(database), notes)


def _on_spark(spark: Any, logs: Logs, config: Config, target: Path) -> list[str]:
    from pyspark.sql import SparkSession

    from es_rank.logs.spark import write_rollup

    found = files.find(names_in(logs))
    session = SparkSession.builder.master(spark).appName("es-rank").getOrCreate() if isinstance(spark, str) else spark
    return write_rollup(session, found, config, target)
