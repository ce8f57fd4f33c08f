"""Print the study file's JSON Schema, which gives completion in editors."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no options."""


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.schemas.study.json_schema import build_study_schema

    print(json.dumps(build_study_schema(), indent=2))
    return 0
