"""Write a version's tables as CSV, Parquet or Excel.

CSV and Parquet give a directory with a file for each table, and Excel one workbook. Person-level
scores are left out; --person-level writes them alone, to a file of their own.
"""

import argparse
from pathlib import Path

from promdif.flows.options import (
    add_exact_option,
    add_run_options,
    add_warehouse_options,
    find_selected_run,
    open_warehouse,
    read_settings,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add_run_options(parser)
    parser.add_argument(
        "--format", choices=("csv", "parquet", "xlsx"), default="csv", help="default csv"
    )
    parser.add_argument("--to", metavar="DIR", type=Path, help="default exports/ in --out")
    exclusive = parser.add_mutually_exclusive_group()
    exclusive.add_argument(
        "--table",
        metavar="NAME",
        action="append",
        default=[],
        help="just this table; may be repeated",
    )
    exclusive.add_argument("--person-level", action="store_true", help="just each person's scores")
    add_exact_option(parser)
    add_warehouse_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.infra.warehouse.tables import is_owner_only, require_result_table
    from promdif.tasks.export.version import export_people, export_results

    for name in args.table:
        require_result_table(name)
    warehouse = open_warehouse(args, args.exact or is_owner_only(args.table))
    run = find_selected_run(warehouse, args)
    directory = args.to or read_settings(args).out / "exports"
    if args.person_level:
        path = export_people(warehouse, run, args.format, directory)
    else:
        path = export_results(warehouse, run, args.table, args.format, directory)
    print(path)
    return 0
