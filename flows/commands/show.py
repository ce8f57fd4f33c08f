"""Show what a published run found, or one of its tables."""

import argparse

from promdif.flows.options import (
    add_exact_option,
    add_run_options,
    add_warehouse_options,
    find_selected_run,
    open_warehouse,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add_run_options(parser)
    parser.add_argument("--table", metavar="NAME", help="print this table, not the summary")
    add_exact_option(parser)
    add_warehouse_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.flows.summary import format_summary, print_table, wrap_paragraph
    from promdif.infra.warehouse.tables import is_owner_only, require_result_table

    if args.table:
        require_result_table(args.table)
    warehouse = open_warehouse(args, args.exact or is_owner_only([args.table]))
    run = find_selected_run(warehouse, args)
    if args.table:
        if rows := warehouse.read_rows(run.run_id, [args.table])[args.table]:
            print_table(rows[0]._fields, rows)
        else:
            print("This run has no such rows.")
    else:
        print(format_summary(warehouse, run))
        if names := warehouse.list_nonempty_tables(run.run_id):
            print("", *wrap_paragraph("For --table", ", ".join(names)), sep="\n")
    return 0
