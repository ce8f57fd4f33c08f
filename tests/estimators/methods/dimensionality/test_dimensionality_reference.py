"""Against lavaan, psych, TAM and mirt: see tests/reference/dimensionality.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import check_dimensionality

REFERENCE = Path(__file__).parents[3] / "reference"
STORED = json.loads((REFERENCE / "dimensionality.json").read_text())


@pytest.fixture(scope="module")
def items():
    return pd.read_csv(REFERENCE / "dimensionality.csv.gz")


@pytest.fixture(scope="module")
def tables(items):
    return check_dimensionality(items, draws=100).tables()


@pytest.mark.parametrize(("n_factors", "name"), [(1, "one_factor"), (2, "two_factors")])
def test_fit_indices_are_lavaans(tables, n_factors, name):
    row = tables["factor_models"].set_index("n_factors").loc[n_factors]
    assert row[list(STORED[name])].to_dict() == pytest.approx(STORED[name], rel=1e-4, abs=1e-6)


def test_loadings_are_lavaans(tables):
    one, two = (rows for _, rows in tables["factor_loadings"].groupby("n_factors"))
    assert one["loading"].tolist() == pytest.approx(STORED["one_factor_loadings"], abs=1e-5)
    assert one["se"].tolist() == pytest.approx(STORED["one_factor_se"], abs=1e-5)
    rotated = two.pivot(index="item", columns="factor", values="loading").to_numpy()
    np.testing.assert_allclose(rotated, STORED["geomin_loadings"], atol=1e-4)
    correlation = tables["factor_correlations"]["correlation"].item()
    assert correlation == pytest.approx(STORED["geomin_correlation"], abs=1e-4)


def test_parallel_analysis_and_alpha_are_psychs(tables):
    scree, summary = tables["eigenvalues"], tables["dimensionality"].iloc[0]
    assert scree["eigenvalue"].tolist() == pytest.approx(STORED["eigenvalues"], abs=1e-5)
    # Both sides are means of 100 draws.
    assert scree["chance_mean"].tolist() == pytest.approx(STORED["chance_eigenvalues"], abs=0.015)
    assert summary["n_factors"] == STORED["n_components"]
    assert summary["alpha"] == pytest.approx(STORED["alpha"])


def test_item_fit_is_tams_and_q3_is_mirts_with_missing_answers(items):
    gaps = np.arange(items.size).reshape(items.shape, order="F") % 7 == 0
    tables = check_dimensionality(items.mask(gaps)).tables()
    assert tables["item_fit"]["infit"].tolist() == pytest.approx(STORED["infit"], abs=1e-4)
    assert tables["item_fit"]["outfit"].tolist() == pytest.approx(STORED["outfit"], abs=1e-4)
    reliability = tables["dimensionality"]["reliability"].item()
    assert reliability == pytest.approx(STORED["reliability"], abs=1e-4)
    q3 = np.array(STORED["q3"])[np.triu_indices(8, 1)]
    np.testing.assert_allclose(tables["item_pairs"]["q3"], q3, atol=1e-4)


def test_nhanes_gives_lavaans_values(real_data):
    answers = pd.read_csv(real_data / "nhanes_phq9.csv").filter(like="DPQ0")
    tables = check_dimensionality(answers.where(answers < 4).dropna()).tables()
    row = tables["dimensionality"].iloc[0]
    assert (row["chisq"], row["df"]) == (pytest.approx(4283.2, abs=0.05), 27)
    indices = row[["rmsea", "cfi", "srmr"]].tolist()
    assert indices == pytest.approx([0.0615, 0.9804, 0.0403], abs=5e-5)
    first = tables["eigenvalues"]["eigenvalue"].head(3).tolist()
    assert first == pytest.approx([5.6558, 0.7220, 0.5182], abs=5e-5)
    assert row["unidimensional"]


def test_the_four_positive_cesd_items_are_named_until_they_are_reversed(real_data):
    items = pd.read_csv(real_data / "help_cesd_sf36_long.csv").query("month == 0").filter(like="F1")
    positive = ["F1D", "F1H", "F1L", "F1P"]
    assert check_dimensionality(items).reason.endswith(", ".join(positive))
    items[positive] = 3 - items[positive]
    assert check_dimensionality(items).unidimensional
