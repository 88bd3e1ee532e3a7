"""A scratch DuckDB database that spills to disk instead of outgrowing its memory.

Each table's name is made up when it is created. So SQL gets at a table through the handle that it is given, and no
stage can replace another's.
"""

import itertools
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from es_rank.errors import LogError
from es_rank.rendering import render
from es_rank.tables.scratch import scratch_folder

MEMORY_PER_THREAD_MB = 200
MIN_MEMORY_MB = 1350


def statement(template: str, /, **values: Any) -> str:
    return render(f"sql/{template}.sql.j2", **values)


@dataclass(frozen=True)
class Table:
    """A handle on one table or view. In SQL it prints as its name."""

    database: Database
    name: str

    def __str__(self) -> str:
        return self.name

    def count(self) -> int:
        return int(self.database.value(f"SELECT count(*) FROM {self}"))

    def arrow(self) -> pa.Table:
        return self.database.arrow(f"FROM {self}")


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder, self._numbers = folder, itertools.count(1)
        self._made: dict[Table, str] = {}  # with the kind of each: "TABLE", "VIEW" or "DATA"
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

    def create(self, label: str, selection: str, *parameters: Any) -> Table:
        """A new table. `label` only helps to tell it in an error or a profile."""
        table = self._new(label, "TABLE")
        self.execute(f"CREATE TABLE {table} AS {selection}", *parameters)
        return table

    def derive(self, template: str, /, **values: Any) -> Table:
        """A new table from the SELECT in a template, such as "signals/pairs"."""
        return self.create(Path(template).name, statement(template, **values))

    def derive_view(self, template: str, /, **values: Any) -> Table:
        return self.view(Path(template).name, statement(template, **values))

    def empty(self, label: str, columns: str) -> Table:
        table = self._new(label, "TABLE")
        self.execute(f"CREATE TABLE {table} ({columns})")
        return table

    def append(self, table: Table, selection: str) -> int:
        """For the stage that is making `table`. Columns are matched by name. Returns the number of rows added."""
        return int(self.value(f"INSERT INTO {table} BY NAME {selection}"))

    def reserve(self, label: str) -> Table:
        """A name for a table that DuckDB makes itself, such as that of a CSV's rejected lines."""
        return self._new(label, "TABLE")

    def view(self, label: str, selection: str) -> Table:
        table = self._new(label, "VIEW")
        self.execute(f"CREATE VIEW {table} AS {selection}")
        return table

    def put(self, label: str, data: pa.Table | dict[str, Any]) -> Table:
        """Python data, readable as a table."""
        table = self._new(label, "DATA")
        self._connection.register(table.name, pa.table(data))
        return table

    def drop(self, *tables: Table) -> None:
        """To free their memory."""
        for table in tables:
            if (kind := self._made.pop(table)) == "DATA":
                self._connection.unregister(table.name)
            else:
                self.execute(f"DROP {kind} IF EXISTS {table}")

    @contextmanager
    def dropping_new_tables(self) -> Iterator[set[Table]]:
        """For work whose tables must not pile up. Add any that should outlast it to the set that this yields."""
        kept = set(self._made)
        try:
            yield kept
        finally:
            self.drop(*(table for table in reversed(self._made) if table not in kept))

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

    def interrupt(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()

    def _new(self, label: str, kind: str) -> Table:
        table = Table(self, f"{label}_{next(self._numbers)}")
        self._made[table] = kind
        return table


@contextmanager
def scratch_database() -> Iterator[Database]:
    with scratch_folder() as folder:
        database = Database(folder)
        try:
            with _stopping_at_once(database):
                yield database
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            cause = str(error).splitlines()[0]
            raise LogError(f"{cause}. Point TMPDIR at a larger disk, or roll the logs up by day.") from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # which is how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
        finally:
            database.close()


@contextmanager
def _stopping_at_once(database: Database) -> Iterator[None]:
    """After Ctrl-C, DuckDB waits for its other threads to finish their work, unless it is told to stop them."""

    def stop(*_: object) -> None:
        database.interrupt()
        raise KeyboardInterrupt

    in_reach = signal.valid_signals() if threading.current_thread() is threading.main_thread() else ()
    stops = [each for each in in_reach if signal.getsignal(each) is signal.default_int_handler]
    for each in stops:
        signal.signal(each, stop)
    try:
        yield
    finally:
        for each in stops:
            signal.signal(each, signal.default_int_handler)
