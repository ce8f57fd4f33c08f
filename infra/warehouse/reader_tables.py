"""The `reader_*` tables: each result table's rows after the disclosure layer.

They are derived data, like the views, so they have no migrations. Each migration drops them and
fills them again from the exact tables, with the same noise.
"""

import hmac
import secrets
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from promdif.infra.warehouse.disclosure import Policy, protect_records
from promdif.infra.warehouse.results import Records
from promdif.infra.warehouse.tables import (
    get_disclosure_table,
    get_key_table,
    get_reader_tables,
    get_result_tables,
    get_runs_table,
)

# The default of the release that stored the legacy runs; a refused run has no settings.
LEGACY_MIN_CELL_SIZE = "5"


def read_study_secret(connection: sa.Connection, study: str) -> bytes:
    """Derive the study's key from the warehouse's, which only the owner can read."""
    secret = connection.execute(sa.select(get_key_table().c.secret)).scalar_one()
    return hmac.digest(bytes.fromhex(secret), study.encode(), "sha256")


def select_rows(connection: sa.Connection, table: sa.Table, run_id: int) -> Sequence[sa.Row[Any]]:
    """Select a run's rows, without `run_id`, in insertion order."""
    # PostgreSQL puts a row wherever there is room, but numbers a transaction's statements.
    is_sqlite = connection.dialect.name == "sqlite"
    insertion_order = sa.text("rowid" if is_sqlite else "cmin::text::bigint, ctid")
    run_column, *columns = table.columns
    query = sa.select(*columns).where(run_column == run_id).order_by(insertion_order)
    return connection.execute(query).all()


def insert_records(
    connection: sa.Connection, tables: dict[str, sa.Table], run_id: int, records: Records
) -> None:
    """Insert a run's rows into the tables of the same keys."""
    for name, rows in records.items():
        if rows:
            connection.execute(tables[name].insert().values(run_id=run_id), rows)


def drop_reader_tables(connection: sa.Connection) -> None:
    """Drop the reader tables that exist."""
    for table in get_reader_tables().values():
        connection.exec_driver_sql(f"DROP TABLE IF EXISTS {table.name}")


def create_reader_tables(connection: sa.Connection) -> None:
    """Create the reader tables, and fill them with every stored run."""
    if connection.scalar(sa.select(get_key_table())) is None:
        connection.execute(get_key_table().insert().values(secret=secrets.token_hex(32)))
    for table in get_reader_tables().values():
        table.create(connection)
    runs, disclosure = get_runs_table(), get_disclosure_table()
    query = sa.select(
        runs, disclosure.c.min_cell_size, disclosure.c.data_digest, disclosure.c.epoch
    )
    query = query.outerjoin_from(runs, disclosure).where(runs.c.status != "unchanged")
    for run in connection.execute(query).all():
        records = {
            name: [row._asdict() for row in select_rows(connection, table, run.run_id)]
            for name, table in get_result_tables().items()
        }
        secret = read_study_secret(connection, run.study)
        if run.min_cell_size is None:
            min_cell_size = _get_min_cell_size(records)
            policy = Policy(min_cell_size, secret, run.input_hash or "", run.version or 0, True)
        else:
            policy = Policy(run.min_cell_size, secret, run.data_digest, run.epoch)
        protected = protect_records(records, policy)
        insert_records(connection, get_reader_tables(), run.run_id, protected)


def _get_min_cell_size(records: Records) -> int:
    settings = {row["name"]: row["value"] for row in records["study_settings"]}
    return int(settings.get("min_cell_size", LEGACY_MIN_CELL_SIZE))
