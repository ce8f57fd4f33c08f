"""The survey design for an analysis that can also run without it."""

from collections.abc import Callable
from typing import TypeVar

import pandas as pd

from promdif.estimators.errors import TooFewClusters

ResultT = TypeVar("ResultT")


def fit_with_survey(
    fit: Callable[..., ResultT], survey: pd.DataFrame | None
) -> tuple[ResultT, list[str]]:
    """Call `fit(survey=survey)`; with too few clusters, call it without, and return a note."""
    try:
        return fit(survey=survey), []
    except TooFewClusters as error:
        return fit(survey=None), [f"the survey design is not used, because {error}"]
