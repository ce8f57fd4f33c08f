"""The study file: what to read, how it is coded, and what to run."""

from promdif.schemas.study.load import load_study
from promdif.schemas.study.model import Study

__all__ = ["Study", "load_study"]
