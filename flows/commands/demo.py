"""Make two synthetic registries with known DIF, and run them."""

import argparse
import textwrap

from promdif.flows.options import (
    add_cluster_options,
    add_warehouse_options,
    read_settings,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add_warehouse_options(parser)
    add_cluster_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.flows.launch import launch_study_files
    from promdif.flows.summary import WIDTH
    from promdif.infra.files import make_directory
    from promdif.tasks.demo import PLANTED, write_demo

    directory = make_directory(read_settings(args).out / "demo")
    study_files = write_demo(directory)
    print(f"These data are synthetic. They and their study files are in {directory}.", flush=True)
    launch_study_files(study_files, read_settings(args), force=True)
    print("\nWhat was planted in the synthetic data:")
    for sentence in PLANTED:
        print(textwrap.fill(sentence, WIDTH, initial_indent="  ", subsequent_indent="    "))
    return 0
