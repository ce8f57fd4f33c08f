import numpy as np
import pandas as pd
import pytest

from promdif.estimators import EstimationError, NotEstimable
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.survey import split_into_chunks
from promdif.estimators.data.weighted_rows import build_weighted_rows


@pytest.fixture
def people():
    rng = np.random.default_rng(3)
    columns = {"a": 3, "b": 3, "strata": 6, "cluster": 4, "weight": 3, "count": 3}
    frame = pd.DataFrame({name: rng.integers(1, top + 1, 400) for name, top in columns.items()})
    frame.loc[frame["strata"] == 6, "cluster"] = 1
    return frame


@pytest.mark.parametrize("design", [["strata", "cluster"], ["strata"], []])
def test_the_variance_is_that_between_units_within_strata(people, design):
    responses = Responses.from_frame(people[["a", "b"]], people["count"])
    sample = build_weighted_rows(responses, survey=people[["weight", *design]])
    products = sample.create_score_products(2)
    for rows in split_into_chunks(sample.pattern.size, 7):
        products.add_scores(rows, sample.responses.codes[rows].T - 1.0)

    each = people.loc[people.index.repeat(people["count"])].reset_index(drop=True)
    scores = (each[["a", "b"]] - 2).mul(each["weight"] / each["weight"].mean(), axis=0)
    strata = each["strata"] * ("strata" in design)
    units = scores.groupby([strata, each["cluster"] if "cluster" in design else each.index]).sum()
    expected = sum(
        len(totals) * totals.cov() if len(totals) > 1 else totals.T @ totals
        for _, totals in units.groupby(level=0)
    )
    assert products.compute_variance() == pytest.approx(expected.to_numpy())
    assert sample.df == len(units) - strata.nunique()


def test_rows_outside_the_design_are_left_out(people):
    survey = people[["weight", "strata"]].astype(float)
    survey.loc[0, "weight"], survey.loc[1, "weight"], survey.loc[2, "strata"] = 0, np.nan, np.nan
    sample = build_weighted_rows(Responses.from_frame(people[["a", "b"]]), survey=survey)
    assert sample.responses.n == pytest.approx(len(people) - 3)


def test_unusable_designs_are_refused(people):
    responses = Responses.from_frame(people[["a", "b"]])
    with pytest.raises(NotEstimable, match="more clusters than strata"):
        build_weighted_rows(responses, survey=people[["cluster"]])
    with pytest.raises(EstimationError, match="0 or more"):
        build_weighted_rows(responses, survey=-people[["weight"]])
    with pytest.raises(EstimationError, match="only the columns"):
        build_weighted_rows(responses, survey=people[["count"]])
