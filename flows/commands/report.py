"""Rebuild a run's HTML report from the warehouse.

Every run writes its report to reports/ in the output directory. This makes the same file again, or
one for a single scale or stratum, and prints its path.
"""

import argparse

from promdif.flows.options import (
    add_run_options,
    add_warehouse_options,
    find_selected_run,
    read_settings,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add_run_options(parser)
    parser.add_argument("--scale", metavar="NAME", help="report on this scale only")
    parser.add_argument("--stratum", metavar="NAME", help="report on this stratum only")
    add_warehouse_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.infra.warehouse import Warehouse
    from promdif.tasks.report import write_report

    settings = read_settings(args)
    warehouse = Warehouse.open(settings.warehouse_url)
    run = find_selected_run(warehouse, args)
    directory = settings.reports
    print(write_report(warehouse, run.run_id, directory, scale=args.scale, stratum=args.stratum))
    return 0
