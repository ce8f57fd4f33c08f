"""Make a read-only PostgreSQL login, for a dashboard or an analyst.

It can read every view and the table of runs, but no exact or person-level value. Its password comes
from PROMDIF_READER_PASSWORD. Repeat the command to change the password.
"""

import argparse
import os

from promdif.flows.options import (
    add_warehouse_options,
    open_warehouse,
)
from promdif.schemas.errors import PromdifError

PASSWORD_VARIABLE = "PROMDIF_READER_PASSWORD"
MIN_PASSWORD_LENGTH = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("name", metavar="NAME", help="the login's name")
    add_warehouse_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.infra.warehouse.migrate import get_readable_names
    from promdif.infra.warehouse.readers import add_reader

    if len(password := os.environ.get(PASSWORD_VARIABLE, "")) < MIN_PASSWORD_LENGTH:
        raise PromdifError(
            f"Set {PASSWORD_VARIABLE} to a password of at least {MIN_PASSWORD_LENGTH} characters."
        )
    database = open_warehouse(args).database
    add_reader(database, args.name, password, get_readable_names())
    print(f"{args.name} can read the views of {database.name}.")
    return 0
