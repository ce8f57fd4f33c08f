import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special

from promdif.estimators import NotConverged, NotEstimable, fit_grm
from promdif.estimators.item_models.cumulative import CumulativeItems
from promdif.estimators.item_models.synthetic import draw_graded
from promdif.estimators.methods.grm import search

REFERENCE_DIRECTORY = Path(__file__).parents[3] / "reference"


def draw_items(row_count, slopes, category_count=4, seed=0):
    rng = np.random.default_rng(seed)
    steps = np.linspace(-1, 1, category_count + 1)[1:-1] + rng.normal(0, 0.4, (len(slopes), 1))
    thresholds = np.abs(slopes)[:, None] * steps
    return draw_graded(rng.normal(size=(row_count, 1)) * slopes, thresholds, rng)


def get_table(fit):
    return fit.tables()["item_parameters"].set_index(["item", "parameter"])


def get_slopes(fit):
    return get_table(fit).xs("a", level="parameter")


def integrate_loglik(items, fit):
    """The log-likelihood at the estimates, from logarithms on a very fine grid."""
    nodes = np.linspace(-10, 10, 2001)
    logs = np.tile(-(nodes**2) / 2 - special.logsumexp(-(nodes**2) / 2), (len(items), 1))
    estimates = get_table(fit)["estimate"]
    for name, column in items.items():
        values = estimates[name].to_numpy()
        curves = CumulativeItems(values[:1], values[None, 1:]).compute_probabilities(nodes)[0]
        logs += np.log(np.maximum(curves, 1e-300))[column]
    return special.logsumexp(logs, axis=1).sum()


@pytest.mark.parametrize("scale", ["mixed", "binary", "steep"])
def test_fit_matches_mirt(scale):
    expected = json.loads((REFERENCE_DIRECTORY / "grm.json").read_text())[scale]
    fit = fit_grm(pd.read_csv(REFERENCE_DIRECTORY / "grm.csv.gz").filter(like=scale))
    table = get_table(fit).dropna()
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-3)
    np.testing.assert_allclose(table["estimate"], expected["estimate"], atol=5e-4)
    np.testing.assert_allclose(table["se"], expected["se"], rtol=5e-4)


@pytest.mark.parametrize(
    ("item_count", "slope", "category_count"), [(3, 3.0, 5), (40, 6.0, 7), (200, 2.5, 2)]
)
def test_quadrature_is_accurate(item_count, slope, category_count):
    items = draw_items(1000, np.full(item_count, slope), category_count)
    fit = fit_grm(items)
    assert fit.loglik == pytest.approx(integrate_loglik(items, fit), abs=1e-3)
    assert get_slopes(fit)["estimate"].median() == pytest.approx(slope, rel=0.15)


def test_a_large_sample_recovers_the_slopes_in_any_row_order():
    slopes = np.linspace(0.6, 2.5, 12) * np.tile([-1, 1, 1], 4)
    items = draw_items(30_000, slopes)
    # A category of one person, which the sample for the approximate information can miss.
    items.loc[items.index[items["item2"] == 3][0], "item2"] = 4
    fit = fit_grm(items)
    estimated = get_slopes(fit)
    assert (np.abs(estimated["estimate"] - slopes) < 3.5 * estimated["se"]).all()
    assert np.isfinite(get_table(fit).loc["item2", "d4"]).all()
    assert fit_grm(items.iloc[::-1]) == fit
    assert "Negative slope: item1, item4, item7, item10." in fit.headline()


def test_booklets_without_complete_rows_recover_the_slopes():
    slopes = np.tile([1.5, -1.0, 2.0], 4)
    items = draw_items(6000, slopes)
    booklets = np.arange(len(items))[:, None] % 3
    estimated = get_slopes(fit_grm(items.where(np.isin(np.arange(12) // 3 - booklets, [0, 1]))))
    assert (np.abs(estimated["estimate"] - slopes) < 3.5 * estimated["se"]).all()


def test_empty_categories_keep_the_original_codes_in_parameter_names():
    items = draw_items(500, np.full(4, 1.5), 3).astype(float)
    items.loc[:20, "item1"] = np.nan
    expected = fit_grm(items)
    fit = fit_grm(items.assign(item1=items["item1"].map({0: 1, 1: 2, 2: 4})))
    table = get_table(fit).loc["item1"]
    assert list(table.index) == ["a", "d1", "d2", "d3", "d4"]
    assert table.loc[["d1", "d3"]].isna().all(axis=None)
    np.testing.assert_allclose(table.loc[["a", "d2", "d4"]], get_table(expected).loc["item1"])
    assert fit.loglik == pytest.approx(expected.loglik)


def test_items_without_variation_have_no_estimates():
    items = draw_items(500, np.full(4, 1.5))
    fit = fit_grm(items.assign(constant=1, unanswered=np.nan))
    pd.testing.assert_frame_equal(get_table(fit).dropna(), get_table(fit_grm(items)))
    assert get_slopes(fit).loc[["constant", "unanswered"]].isna().all(axis=None)
    assert "do not vary: constant, unanswered." in fit.headline()


@pytest.mark.parametrize("count", [1e-4, 1e6])
def test_a_common_count_scales_only_the_errors_and_loglik(count):
    items = draw_items(500, np.full(5, 1.5))
    fit, expected = fit_grm(items, counts=np.full(500, count)), fit_grm(items)
    np.testing.assert_allclose(get_table(fit) * [1, np.sqrt(count)], get_table(expected), 1e-6)
    assert fit.loglik == pytest.approx(count * expected.loglik)


@pytest.mark.parametrize(("row_count", "item_count"), [(100, 2), (100, 0), (0, 4), (1, 4)])
def test_too_few_varying_items_are_not_estimable(row_count, item_count):
    items = draw_items(100, np.ones(4)).iloc[:row_count, :item_count]
    with pytest.raises(NotEstimable, match="items must have at least 3 columns"):
        fit_grm(items)


def test_a_duplicated_item_does_not_converge():
    items = draw_items(500, np.full(4, 1.5))
    with pytest.raises(NotConverged, match=r"slope of (item1|copy)"):
        fit_grm(items.assign(copy=items["item1"]))


def test_an_item_never_answered_with_another_is_not_identified():
    items = draw_items(900, np.full(5, 1.5), 2).astype(float)
    items.iloc[:300, :4] = items.iloc[300:, 4] = np.nan
    with pytest.raises(NotConverged, match="not identified"):
        fit_grm(items)


@pytest.mark.parametrize("seed", range(8))
def test_separate_pairs_of_binary_items_are_not_identified(seed):
    items = draw_items(2000, np.full(4, 1.5), 2, seed).astype(float)
    items.iloc[:1000, :2] = items.iloc[1000:, 2:] = np.nan
    with pytest.raises(NotConverged, match="not identified"):
        fit_grm(items)


def test_the_iteration_limit_raises(monkeypatch):
    monkeypatch.setattr(search, "_ROUND_ITERATIONS", 0)
    with pytest.raises(NotConverged, match="rounds of up to 0 iterations"):
        fit_grm(draw_items(500, np.full(4, 1.5)))


def test_the_result_is_frozen():
    fit = fit_grm(draw_items(200, np.full(4, 1.5)))
    assert list(fit.tables()["item_parameters"]) == ["item", "parameter", "estimate", "se"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.loglik = 0.0
