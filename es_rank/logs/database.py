"""A scratch DuckDB database that spills to disk instead of outgrowing its memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from es_rank.errors import LogError
from es_rank.logs.scratch import scratch_folder
from es_rank.rendering import render

MEMORY_PER_THREAD_MB = 200
MIN_MEMORY_MB = 1100


def statement(template: str, /, **values: Any) -> str:
    return render(f"sql/{template}.sql.j2", **values)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._connection = duckdb.connect(
            config={
                "temp_directory": str(folder / "spill"),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
            }
        )
        memory = max(MIN_MEMORY_MB, MEMORY_PER_THREAD_MB * self.value("SELECT current_setting('threads')"))
        self.execute(f"SET memory_limit = '{memory}MB'; SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def execute(self, sql: str, *parameters: Any) -> duckdb.DuckDBPyConnection:
        return self._connection.execute(sql, parameters)

    def run(self, template: str, /, **values: Any) -> duckdb.DuckDBPyConnection:
        return self.execute(statement(template, **values))

    def derive(self, table: str, /, **values: Any) -> None:
        """Create a table from the SELECT in the template of the same name."""
        self.execute(f"CREATE OR REPLACE TABLE {table} AS {statement(table, **values)}")

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.execute(sql, *parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        return self.rows(sql, *parameters)[0][0]

    def arrow(self, sql: str) -> pa.Table:
        return self._connection.sql(sql).to_arrow_table()

    def batches(self, sql: str) -> pa.RecordBatchReader:
        return self._connection.sql(sql).to_arrow_reader(100_000)

    def stream(self, sql: str, *parameters: Any) -> Iterator[Any]:
        """Rows of a large result. Run nothing else until they are all read."""
        result = self.execute(sql, *parameters)
        while rows := result.fetchmany(10_000):
            yield from rows

    def arrays(self, sql: str, *parameters: Any) -> dict[str, np.ndarray]:
        return {name: np.asarray(column) for name, column in self.execute(sql, *parameters).fetchnumpy().items()}

    def put(self, name: str, table: pa.Table | dict[str, Any]) -> None:
        """Make Python data readable as a table."""
        self._connection.register(name, pa.table(table))

    def close(self) -> None:
        self._connection.close()


@contextmanager
def scratch_database() -> Iterator[Database]:
    with scratch_folder() as folder:
        database = Database(folder)
        try:
            yield database
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            cause = str(error).splitlines()[0]
            raise LogError(f"{cause}. Point TMPDIR at a larger disk, or roll the logs up by day.") from error
        finally:
            database.close()
