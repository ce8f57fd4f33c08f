"""The Python API. Slow imports are inside the functions, so that `promdif --help` stays quick."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import quote

from promdif.flows.results import StudyResult, ValidationResult
from promdif.schemas.errors import Refused

if TYPE_CHECKING:
    import pandas as pd

    from promdif.schemas.study import Study

PathArgument: TypeAlias = str | os.PathLike[str]
StudyArgument: TypeAlias = PathArgument | Mapping[str, Any]
SourceArgument: TypeAlias = "PathArgument | pd.DataFrame | None"


def run_study(
    study: StudyArgument,
    source: SourceArgument = None,
    output_directory: PathArgument | None = None,
) -> StudyResult:
    """Run a study as `promdif run` does, and return the version that is then current.

    Args:
        study: A study file, or a dict with the same keys.
        source: A path, URL or DataFrame that replaces the study's first source.
        output_directory: For the warehouse and the reports; default PROMDIF_OUT or `promdif-out`.

    Raises:
        Refused: The study or the extract cannot be used.
        PromdifError: Something failed. If only analyses did, `read_results` has the others.
    """
    from promdif.flows.child_process import call_in_child_process
    from promdif.infra.settings import load_settings

    loaded_study, frame = _load_inputs(study, source)
    settings = load_settings(out=output_directory)
    arguments = (loaded_study, frame, settings)
    version, report_path = call_in_child_process("promdif.flows.launch:launch_study", *arguments)
    return _read_version(settings.warehouse_url, loaded_study.name, version, report_path)


def validate_study(study: StudyArgument, source: SourceArgument = None) -> ValidationResult:
    """Check a study and its extract as `promdif validate` does. Nothing is fitted or written.

    Args:
        study: A study file, or a dict with the same keys.
        source: A path, URL or DataFrame that replaces the study's first source.

    Raises:
        Refused: The study or the extract cannot be used. A note on it has the row counts.
    """
    from promdif.flows.child_process import call_in_child_process

    result: ValidationResult = call_in_child_process(
        "promdif.flows.launch:check_extract", *_load_inputs(study, source)
    )
    if reason := result.details["refused"]:
        error = Refused(reason)
        error.add_note(result.summary)
        raise error
    return result


def read_results(
    warehouse: PathArgument, study: str, version: int | None = None, *, exact: bool = False
) -> StudyResult:
    """Read a published version.

    Args:
        warehouse: A PostgreSQL or SQLite URL, a SQLite file, or an output directory.
        study: The study's name.
        version: Default the newest.
        exact: Read the exact values, without disclosure control; for the warehouse's owner only.
    """
    if not isinstance(study, str):
        raise TypeError(f"study: expected the study's name, not {type(study).__name__}")
    if "://" not in (url := os.fspath(warehouse)):
        path = Path(url).absolute()
        url = f"sqlite:///{quote(str(path / 'warehouse.db' if path.is_dir() else path))}"
    return _read_version(url, study, version, is_exact=exact)


def _load_inputs(
    study: StudyArgument, source: SourceArgument
) -> "tuple[Study, pd.DataFrame | None]":
    import pandas as pd

    from promdif.schemas.study import load_study

    if not isinstance(study, str | os.PathLike | Mapping):
        raise TypeError(f"study: expected a path or a dict, not {type(study).__name__}")
    document = study if isinstance(study, Mapping) else Path(study)
    if source is None or isinstance(source, pd.DataFrame):
        return load_study(document), source
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"source: expected a path or a DataFrame, not {type(source).__name__}")
    return load_study(document, [os.fspath(source)]), None


def _read_version(
    url: str,
    study: str,
    version: int | None,
    report_path: Path | None = None,
    is_exact: bool = False,
) -> StudyResult:
    from promdif.flows.summary import format_summary, get_report_path
    from promdif.infra.warehouse import Warehouse

    warehouse = Warehouse.open(url, is_exact=is_exact)
    run = warehouse.find_run(study, version)
    if report_path is None and warehouse.database.path:
        path = get_report_path(warehouse.database.path.with_name("reports"), study, run.version)
        report_path = path if path.exists() else None
    summary, tables = format_summary(warehouse, run), warehouse.read_frames(run.run_id)
    return StudyResult(study, run.version, run.status, report_path, summary, tables)
