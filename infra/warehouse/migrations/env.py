"""Alembic runs this, on the connection and inside the transaction that `migrate` opened."""

from alembic import context

from promdif.infra.warehouse.migrate import FORMAT_TABLE
from promdif.infra.warehouse.tables import get_metadata, is_migrated

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=get_metadata(),
    include_name=is_migrated,
    version_table=FORMAT_TABLE,
    # SQLite alters a column by copying its table.
    render_as_batch=True,
)
context.run_migrations()
