"""Start Apache Superset with promdif's dashboard, on a PostgreSQL warehouse.

The first start installs Superset in the directory, and makes its passwords and a read-only login to
the warehouse. It listens on the loopback interface only, until this command is interrupted.
"""

import argparse
import shutil
import sys
from pathlib import Path

from promdif.flows.options import (
    add_warehouse_options,
    open_warehouse,
)
from promdif.schemas.errors import PromdifError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "--dir",
        type=Path,
        default=Path("promdif-dashboard"),
        help="directory for Superset, its data and its passwords (default promdif-dashboard)",
    )
    parser.add_argument(
        "--python",
        default=sys.executable,
        help="the Python for Superset, which runs on 3.10 to 3.12 (default promdif's own)",
    )
    parser.add_argument(
        "--zip",
        metavar="FILE",
        type=Path,
        help="start nothing, but write the dashboard for import into your own Superset",
    )
    parser.add_argument(
        "--reader",
        metavar="NAME",
        default="promdif_dashboard",
        help="with --zip, the login from `promdif reader` (default promdif_dashboard)",
    )
    add_warehouse_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.infra.files import make_directory
    from promdif.infra.processes import monitor_services, run_until_signal
    from promdif.infra.superset.bundle import ASK_FOR_PASSWORD, build_superset_url, write_bundle
    from promdif.infra.superset.server import ADMIN, start_local_superset

    database = open_warehouse(args).database
    if args.zip:
        database.require_postgres()
        make_directory(args.zip.parent)
        write_bundle(args.zip, build_superset_url(database.url, args.reader, ASK_FOR_PASSWORD))
        print(f"Import {args.zip} under Dashboards; Superset asks for {args.reader}'s password.")
        return 0
    if not (python := shutil.which(args.python)):
        raise PromdifError(f"--python: there is no program {args.python}.")
    with (
        run_until_signal(),
        start_local_superset(args.dir, database, Path(python).absolute()) as superset,
    ):
        print(
            f"Ready at {superset.url}\n"
            f"Log in as {ADMIN}, with the admin_password in {superset.access_file}.",
            flush=True,
        )
        monitor_services(superset.service)
    return 0
