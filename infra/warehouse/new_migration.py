"""For developers: write the migration from the newest format to the present table definitions.

    python -m promdif.infra.warehouse.new_migration "Add the anchor table" [URL]

URL is an empty scratch database. Without it SQLite is used.
"""

import subprocess
import sys
import tempfile

from alembic import command

from promdif.infra.warehouse.database import Database
from promdif.infra.warehouse.migrate import MIGRATIONS, build_alembic_config, list_known_formats


def write_migration(message: str, url: str | None = None) -> None:
    """Autogenerate the next revision, using the empty database at `url`."""
    revision = f"r{len(list_known_formats()) + 1:04}"
    with (
        tempfile.TemporaryDirectory() as directory,
        Database(url or f"sqlite:///{directory}/scratch.db").connect() as connection,
    ):
        config = build_alembic_config(connection)
        command.upgrade(config, "head")
        command.revision(config, message, autogenerate=True, rev_id=revision)
    subprocess.run([sys.executable, "-m", "ruff", "format", MIGRATIONS], check=True)


if __name__ == "__main__":
    write_migration(*sys.argv[1:])
