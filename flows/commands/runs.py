"""List the runs in the warehouse, newest first."""

import argparse

from promdif.flows.options import (
    add_warehouse_options,
    open_warehouse,
    parse_positive_integer,
)

COLUMNS = ("run_id", "study", "version", "status", "started_at", "finished_at", "reason")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("study", metavar="STUDY", nargs="?", help="a study's name (default all)")
    parser.add_argument(
        "--limit",
        metavar="N",
        type=parse_positive_integer,
        default=20,
        help="how many to list (default 20)",
    )
    add_warehouse_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.flows.summary import print_table

    runs = open_warehouse(args).list_runs(args.study, args.limit + 1)
    rows = [[getattr(row, name) for name in COLUMNS] for row in runs[: args.limit]]
    if rows:
        print_table(COLUMNS, rows)
    else:
        print("No runs.")
    if len(runs) > args.limit:
        print("There are older runs; raise --limit to see them.")
    return 0
