"""The connection options that commands share. Each is also a PROMDIF_* environment variable."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlalchemy import Row

    from promdif.infra.settings import Settings
    from promdif.infra.warehouse import Warehouse


def parse_positive_integer(text: str) -> int:
    """Parse an option's value as an integer from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add STUDY, --version and --run, which select a run."""
    parser.add_argument(
        "study", metavar="STUDY", nargs="?", help="a study's name (default the last to publish)"
    )
    exclusive = parser.add_mutually_exclusive_group()
    exclusive.add_argument(
        "--version", metavar="N", type=parse_positive_integer, help="default the newest"
    )
    exclusive.add_argument(
        "--run",
        metavar="ID",
        type=parse_positive_integer,
        help="a run_id from `promdif runs`, even if refused",
    )


def add_warehouse_options(parser: argparse.ArgumentParser) -> None:
    """Add --out and --warehouse."""
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="directory for warehouse.db and reports/ (PROMDIF_OUT; default promdif-out)",
    )
    parser.add_argument(
        "--warehouse",
        metavar="URL",
        help="a PostgreSQL or SQLite URL, in place of warehouse.db (PROMDIF_WAREHOUSE)",
    )


def add_exact_option(parser: argparse.ArgumentParser) -> None:
    """Add --exact."""
    parser.add_argument(
        "--exact",
        action="store_true",
        help="exact values, without disclosure control; for the warehouse's owner only",
    )


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    """Add --scheduler and --workers."""
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="a running Dask scheduler, in place of a local cluster (PROMDIF_SCHEDULER)",
    )
    parser.add_argument(
        "--workers",
        metavar="N",
        type=parse_positive_integer,
        help="processes of the local cluster (PROMDIF_WORKERS; default one for each core)",
    )


def read_settings(args: argparse.Namespace) -> "Settings":
    """Combine the parsed options with the environment."""
    from promdif.infra.settings import load_settings

    return load_settings(**vars(args))


def open_warehouse(args: argparse.Namespace, is_exact: bool = False) -> "Warehouse":
    """Open the existing warehouse that the options or the environment name."""
    from promdif.infra.warehouse import Warehouse

    return Warehouse.open(read_settings(args).warehouse_url, is_exact=is_exact)


def find_selected_run(warehouse: "Warehouse", args: argparse.Namespace) -> "Row[Any]":
    """Return the run that the options of `add_run_options` select."""
    return warehouse.get_run(args.run) if args.run else warehouse.find_run(args.study, args.version)
