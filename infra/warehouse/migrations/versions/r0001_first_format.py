"""First format."""

from alembic import op

from promdif.infra.warehouse.tables import metadata

revision = "r0001"
down_revision = None


def upgrade() -> None:
    metadata().create_all(op.get_bind(), checkfirst=False)
