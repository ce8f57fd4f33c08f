"""The tables of analysis plugins. They have no migrations: what is missing is added on opening."""

import sqlalchemy as sa

from promdif.infra.warehouse.database import Database
from promdif.infra.warehouse.tables import get_metadata, get_runs_table
from promdif.schemas.catalogue import list_plugin_tables
from promdif.schemas.errors import PromdifError


def lacks_plugin_columns(database: Database) -> bool:
    """Return whether an installed plugin declares a table or column that is not stored."""
    if not (names := list_plugin_tables()):
        return False
    with database.connect() as connection:
        return any(_list_missing_columns(connection, get_metadata().tables[name]) for name in names)


def add_plugin_columns(connection: sa.Connection) -> None:
    """Create the plugins' missing tables and columns. Nothing is ever dropped or altered."""
    copies = sa.MetaData()
    get_runs_table().to_metadata(copies)
    for name in list_plugin_tables():
        table = get_metadata().tables[name].to_metadata(copies)
        for constraint in table.foreign_key_constraints:
            # So that `prune` can delete runs after the plugin is uninstalled.
            constraint.ondelete = "CASCADE"
        table.create(connection, checkfirst=True)
        for column in _list_missing_columns(connection, table):
            if column is table.c.run_id:
                raise PromdifError(f"A plugin declares the table {name}, which is not promdif's.")
            definition = sa.schema.CreateColumn(column).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE {name} ADD COLUMN {definition}")


def _list_missing_columns(connection: sa.Connection, table: sa.Table) -> list[sa.Column[object]]:
    inspector = sa.inspect(connection)
    stored = inspector.get_columns(table.name) if inspector.has_table(table.name) else []
    stored_names = {column["name"] for column in stored}
    return [column for column in table.columns if column.name not in stored_names]
