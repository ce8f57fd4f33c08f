"""Writing and reading `person_scores`, whose millions of rows are never all in memory."""

import stat
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa

from promdif.infra.warehouse.database import Database
from promdif.infra.warehouse.tables import get_person_table

BATCH_SIZE = 50_000


class Batch(Protocol):
    """Rows that have the same columns. A write that is retried iterates them again."""

    @property
    def columns(self) -> Sequence[str]: ...

    def __iter__(self) -> Iterator[tuple[Any, ...]]: ...


def write_people(connection: sa.Connection, run_id: int, batch: Batch) -> None:
    """Within the connection's transaction."""
    target = f"{get_person_table().name} (run_id, {', '.join(batch.columns)})"
    rows = ((run_id, *row) for row in batch)
    if connection.dialect.name == "postgresql":
        _copy_rows(connection, f"COPY {target} FROM STDIN", rows)
        return
    _restrict_permissions(connection.engine.url.database)
    insert = f"INSERT INTO {target} VALUES (?{', ?' * len(batch.columns)})"
    while chunk := list(islice(rows, BATCH_SIZE)):
        connection.exec_driver_sql(insert, chunk)


def count_people(database: Database, run_id: int) -> int:
    """Count the rows of `person_scores` for `run_id`."""
    query = sa.select(sa.func.count()).where(get_person_table().c.run_id == run_id)
    with database.connect() as connection:
        return connection.execute(query).scalar_one()


def read_people(database: Database, run_id: int) -> Iterator[sa.Row[Any]]:
    """A run's rows, without `run_id`."""
    run_column, *columns = get_person_table().columns
    with database.connect() as connection:
        streaming = connection.execution_options(yield_per=BATCH_SIZE)
        yield from streaming.execute(sa.select(*columns).where(run_column == run_id))


def _restrict_permissions(database: str | None) -> None:
    """A SQLite file's permissions are all that guards it."""
    for suffix in ("", "-wal"):
        path = Path(f"{Path(database or '').resolve()}{suffix}")
        if path.exists() and (mode := path.stat().st_mode) & stat.S_IRWXO:
            path.chmod(mode & ~stat.S_IRWXO)


def _copy_rows(connection: sa.Connection, statement: str, rows: Iterator[tuple[Any, ...]]) -> None:
    import psycopg

    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor().copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        # As SQLAlchemy would raise it, so that a lost connection is translated and retried.
        raise sa.exc.DBAPIError.instance(statement, None, error, psycopg.Error) from None
