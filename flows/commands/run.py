"""Run a study and publish its results.

Reads and validates the extract, merges sparse categories, runs the analyses on a Dask cluster and
publishes a new version to the warehouse. The Prefect server is the one at PREFECT_API_URL, or
else an embedded one.
"""

import argparse
from pathlib import Path

from promdif.flows.options import (
    add_cluster_options,
    add_warehouse_options,
    read_settings,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("study", metavar="STUDY", type=Path, help="the study file")
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        help="a path or URL in place of the study's; once for each of its sources",
    )
    parser.add_argument("--force", action="store_true", help="recompute even if nothing changed")
    parser.add_argument(
        "--only",
        metavar="ANALYSIS",
        action="extend",
        type=lambda names: names.split(","),
        default=[],
        help="recompute just these analyses, separated by commas, and reuse the others",
    )
    add_warehouse_options(parser)
    add_cluster_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.flows.launch import launch_study_files

    launch_study_files([args.study], read_settings(args), args.force, args.only, args.source)
    return 0
