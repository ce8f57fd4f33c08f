import gzip
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS

from promdif.infra.warehouse import Warehouse
from promdif.infra.warehouse.migrate import FORMAT_TABLE
from promdif.infra.warehouse.tables import get_metadata, is_migrated
from promdif.schemas.catalogue import get_catalogue
from promdif.schemas.errors import PromdifError

FIRST_FORMAT = Path(__file__).with_name("first_format.sql.gz")


def differences(warehouse):
    with warehouse.database.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": FORMAT_TABLE, "include_name": is_migrated}
        )
        return compare_metadata(context, get_metadata())


def test_the_migrated_schema_equals_the_definitions(warehouse_url):
    warehouse = Warehouse.open(warehouse_url, create=True)
    assert differences(warehouse) == []
    with warehouse.database.begin_write() as connection:
        views = sa.inspect(connection).get_view_names()
        connection.exec_driver_sql("ALTER TABLE runs ADD COLUMN stray TEXT")
    assert {f"latest_{name}" for name in get_catalogue()} <= set(views)
    assert len(differences(warehouse)) == 1


def test_names_need_no_quoting_and_fit_beside_the_views_own_columns():
    for table in get_metadata().tables.values():
        names = {table.name, *table.columns.keys()}
        assert not names & RESERVED_WORDS
        assert all(name.islower() and name.isidentifier() for name in names)
        assert table.name == "runs" or not names & {"study", "version"}


def test_meanings_become_comments_in_postgresql(postgres_url):
    with Warehouse.open(postgres_url, create=True).database.connect() as connection:
        for name in ("analysis_status", "latest_analysis_status"):
            comments = {c["name"]: c["comment"] for c in sa.inspect(connection).get_columns(name)}
            assert comments["n_used"] == "People whom the result rests on."


def test_sqlite_is_in_wal_mode(tmp_path):
    with Warehouse.open(f"sqlite:///{tmp_path}/w.db", create=True).database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_several_commands_may_create_one_warehouse_at_once(warehouse_url):
    with ThreadPoolExecutor(3) as threads:
        opened = list(threads.map(lambda _: Warehouse.open(warehouse_url, create=True), range(3)))
    assert differences(opened[0]) == []


def test_a_newer_releases_warehouse_is_refused_untouched(warehouse_url):
    database = Warehouse.open(warehouse_url, create=True).database
    with database.begin_write() as connection:
        connection.exec_driver_sql(f"UPDATE {FORMAT_TABLE} SET version_num = 'r9999'")
        connection.exec_driver_sql("DROP VIEW latest_sample_flow")
    before = database.path and database.path.read_bytes()
    with pytest.raises(PromdifError, match="newer release"):
        Warehouse.open(warehouse_url, create=True)
    assert before == (database.path and database.path.read_bytes())
    with database.connect() as connection:
        assert "latest_sample_flow" not in sa.inspect(connection).get_view_names()


def test_a_warehouse_of_the_first_format_opens_whole(tmp_path):
    path = tmp_path / "first.db"
    with closing(sqlite3.connect(path)) as old:
        old.executescript(gzip.decompress(FIRST_FORMAT.read_bytes()).decode())
        queries = {}
        for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            if table not in (FORMAT_TABLE, "sqlite_sequence"):
                columns = ", ".join(row[1] for row in old.execute(f"PRAGMA table_info({table})"))
                queries[table] = f"SELECT {columns} FROM {table} ORDER BY rowid"
        before = {table: old.execute(query).fetchall() for table, query in queries.items()}
    assert before["dif_effects"] and before["tree_nodes"]

    warehouse = Warehouse.open(f"sqlite:///{path}")

    assert differences(warehouse) == []
    with closing(sqlite3.connect(path)) as new:
        assert {table: new.execute(query).fetchall() for table, query in queries.items()} == before
        assert new.execute("SELECT count(*) FROM latest_dif_effects").fetchone()[0] > 0
    assert not warehouse.read_frames(warehouse.find_run("synthetic-cardiac").run_id)[
        "findings"
    ].empty
    with warehouse.begin_run("synthetic-cardiac", "hash") as run:
        assert run.record_outcome("complete") == 2
