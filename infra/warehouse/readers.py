"""Read-only access to a PostgreSQL warehouse: the views, the reader tables and `runs`."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from promdif.infra.warehouse.database import Database
from promdif.infra.warehouse.tables import list_owner_tables
from promdif.schemas.errors import PromdifError

MAX_NAME_BYTES = 63
GROUP_PREFIX = "promdif_readers_"


def _get_readers_role(connection: sa.Connection) -> str:
    """The group that holds the grants. Roles span a server, so each database has its own."""
    return f"{GROUP_PREFIX}{connection.scalar(sa.text('SELECT current_database()'))}"


def grant_to_readers(connection: sa.Connection, names: Iterable[str]) -> None:
    """Grants go with a dropped view, so each migration makes them again."""
    if connection.dialect.name == "postgresql" and _has_role(
        connection, _get_readers_role(connection)
    ):
        group = _quote_identifier(connection, _get_readers_role(connection))
        # The first format granted the exact tables.
        connection.exec_driver_sql(f"REVOKE ALL ON {', '.join(list_owner_tables())} FROM {group}")
        connection.exec_driver_sql(f"GRANT SELECT ON {', '.join(names)} TO {group}")


def add_reader(database: Database, name: str, password: str, readable: Iterable[str]) -> None:
    """Make a login that can only read, or give such a login a new password."""
    database.require_postgres()
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise PromdifError(f"A login's name has 1 to {MAX_NAME_BYTES} characters.")
    with database.begin_write() as connection:
        group, login = _make_group(connection), _quote_identifier(connection, name)
        grant_to_readers(connection, readable)
        if not _has_role(connection, name):
            connection.exec_driver_sql(f"CREATE ROLE {login} LOGIN")
        elif not _is_reader_only(connection, name):
            raise PromdifError(f"The role {name} exists and is not one of promdif's readers.")
        connection.exec_driver_sql(f"GRANT {group} TO {login}")
        # Hashed here, so that the password cannot reach the server's log.
        driver: Any = connection.connection.driver_connection
        hashed = driver.pgconn.encrypt_password(password.encode(), name.encode(), b"scram-sha-256")
        connection.exec_driver_sql(f"ALTER ROLE {login} PASSWORD '{hashed.decode()}'")
        connection.exec_driver_sql(f"ALTER ROLE {login} SET default_transaction_read_only = on")
        for table in list_owner_tables():
            if connection.scalar(
                sa.select(sa.func.has_any_column_privilege(name, table, "SELECT"))
            ):
                raise PromdifError(
                    f"{name} could read {table}, through a grant to it or to PUBLIC. "
                    "Revoke that first; nothing was changed."
                )


def _make_group(connection: sa.Connection) -> str:
    group = _quote_identifier(connection, _get_readers_role(connection))
    if not _has_role(connection, _get_readers_role(connection)):
        connection.exec_driver_sql(f"CREATE ROLE {group} NOLOGIN")
    location = connection.execute(sa.text("SELECT current_database(), current_schema()")).one()
    database, schema = (_quote_identifier(connection, name) for name in location)
    connection.exec_driver_sql(f"GRANT CONNECT ON DATABASE {database} TO {group}")
    connection.exec_driver_sql(f"GRANT USAGE ON SCHEMA {schema} TO {group}")
    return group


def _has_role(connection: sa.Connection, role: str) -> bool:
    query = sa.text("SELECT 1 FROM pg_roles WHERE rolname = CAST(:role AS name)")
    return connection.scalar(query, {"role": role}) is not None


def _is_reader_only(connection: sa.Connection, role: str) -> bool:
    """Of this warehouse, or of others on its server."""
    query = sa.text(
        "SELECT bool_and(starts_with(pg_get_userbyid(roleid), :prefix)) "
        "FROM pg_auth_members WHERE pg_get_userbyid(member) = :role"
    )
    return bool(connection.scalar(query, {"prefix": GROUP_PREFIX, "role": role}))


def _quote_identifier(connection: sa.Connection, name: str) -> str:
    return connection.dialect.identifier_preparer.quote_identifier(name)
