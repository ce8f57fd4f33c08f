"""Prefect flows, the command line and the Python API."""

from promdif.flows.api import read_results, run_study, validate_study
from promdif.flows.results import StudyResult, ValidationResult
from promdif.schemas.errors import PromdifError, Refused

__all__ = [
    "PromdifError",
    "Refused",
    "StudyResult",
    "ValidationResult",
    "read_results",
    "run_study",
    "validate_study",
]
