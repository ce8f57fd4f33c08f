import numpy as np
import pandas as pd
import pytest

from promdif.estimators.data.listwise import CaseSelection


def select_cases(missing_rows, required=()):
    """100 rows; `missing_rows` maps each covariate to the slice of rows that lack it."""
    covariates = pd.DataFrame({name: np.arange(100.0) for name in missing_rows})
    for name, rows in missing_rows.items():
        covariates.loc[covariates.index[rows], name] = np.nan
    selection = CaseSelection(covariates, np.ones(100), np.ones(100, dtype=bool))
    selection.exclude_incomplete_rows(required)
    return selection


@pytest.mark.parametrize(
    ("missing_rows", "required", "left_out", "kept_count"),
    [
        ({"bmi": slice(90), "sex": slice(0)}, (), ["bmi"], 100),
        ({"bmi": slice(90), "sex": slice(0)}, ["bmi"], [], 10),
        ({"bmi": slice(90)}, (), [], 10),
        ({"bmi": slice(60), "age": slice(60)}, (), [], 40),
        ({"sex": slice(0), "bmi": slice(25), "age": slice(80, None)}, (), ["bmi"], 80),
    ],
)
def test_a_covariate_is_dropped_only_if_that_retains_many_people(
    missing_rows, required, left_out, kept_count
):
    selection = select_cases(missing_rows, required)
    assert (list(selection.left_out), selection.kept.sum()) == (left_out, kept_count)
    assert selection.covariates[selection.kept].notna().all(axis=None)


def test_each_exclusion_names_its_covariate():
    selection = select_cases({"sex": slice(0), "bmi": slice(10)})
    assert selection.exclusions == ["no value of bmi"]
