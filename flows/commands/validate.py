"""Check a study and its extract, without analysing or publishing anything."""

import argparse
import json
from pathlib import Path

from promdif.schemas.errors import Refused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("study", type=Path, help="the study file")
    parser.add_argument(
        "--source",
        action="append",
        default=[],
        help="read this instead of the study's source; repeat it for joined sources",
    )
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.flows.launch import check_extract
    from promdif.schemas.study import load_study

    study = load_study(args.study, args.source)
    result = check_extract(study)
    print(json.dumps(result.details) if args.json else result.summary)
    if reason := result.details["refused"]:
        raise Refused(reason)
    return 0
