"""Draft a study file from an extract's columns, labels and codes."""

import argparse
import os
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("extract", help="a file, glob or URL")
    parser.add_argument("-o", "--out", type=Path, help="the file to write; printed if left out")
    parser.add_argument("--sheet", help="the sheet to read in a workbook")
    parser.add_argument("--member", help="the file to read in a zip archive")
    parser.add_argument("--encoding", help="such as cp1250; detected if left out")


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.schemas.errors import Refused
    from promdif.schemas.study.source import Source
    from promdif.schemas.yaml_file import parse_yaml
    from promdif.tasks.draft.study_file import draft_study

    options = {key: getattr(args, key) for key in ("sheet", "member", "encoding")}
    source = parse_yaml(Source, {"path": args.extract, **options}, "the extract")
    location = args.extract
    if "://" not in location:
        # A printed draft may be saved anywhere.
        location = str(Path(location).absolute())
        location = os.path.relpath(location, args.out.parent) if args.out else location
    draft = draft_study(source, location)
    if args.out is None:
        print(draft, end="")
        return 0
    try:
        with args.out.open("x", encoding="utf-8") as file:
            file.write(draft)
    except OSError as error:
        raise Refused(f"{args.out} was not written: {error.strerror}") from None
    print(f"Wrote {args.out}. Check its guesses, then run: promdif validate {args.out}")
    return 0
