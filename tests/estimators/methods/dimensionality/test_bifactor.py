import numpy as np
import pandas as pd
import pytest
from scipy import special

from promdif.estimators import check_dimensionality
from promdif.estimators.item_models.synthetic import draw_graded
from promdif.estimators.methods.dimensionality.bifactor import fit_bifactor


def draw_clusters(clusters, correlation, n=2000, differences=(0, 0), seed=0):
    """Graded items, and a group whose mean on each cluster's trait is higher by `differences`."""
    rng, clusters = np.random.default_rng(seed), np.array(clusters)
    group = rng.integers(2, size=n)
    traits = np.sqrt(correlation) * rng.normal(size=(n, 1)) + np.outer(group, differences)
    traits += np.sqrt(1 - correlation) * rng.normal(size=traits.shape)
    slopes = np.linspace(1.2, 2.4, clusters.size)
    items = draw_graded(slopes * traits[:, clusters], np.outer(slopes, (-1, 0, 1)), rng)
    return items, pd.DataFrame({"group": group})


@pytest.mark.parametrize(
    ("sizes", "general_loadings"), [((6, 4), (1, 0.6)), ((4, 4, 4), (0.9, 0.8, 0.7))]
)
def test_indices_equal_those_of_the_generating_model(sizes, general_loadings):
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    loadings = np.resize([0.6, 0.7, 0.8], clusters.size)
    general = loadings * np.take(general_loadings, clusters)
    common = np.where(
        clusters[:, None] == clusters, np.outer(loadings, loadings), np.outer(general, general)
    )
    correlations = common + np.diag(1 - loadings**2)
    model = fit_bifactor(correlations, clusters)
    assert model.ecv == pytest.approx(general @ general / np.trace(common), abs=0.002)
    total = correlations.sum()
    assert model.omega_hierarchical == pytest.approx(general.sum() ** 2 / total, abs=0.002)
    assert model.omega_total == pytest.approx(common.sum() / total, abs=0.002)


def test_correlated_subscales_fail_and_are_named_despite_a_dominant_eigenvalue():
    items, _ = draw_clusters([0, 1] * 5, 0.7)
    result = check_dimensionality(items)
    assert result.components.ratio > 3
    assert not result.unidimensional
    assert result.tables()["item_fit"]["item_cluster"].tolist() == [1, 2] * 5
    assert "(item1, item3, item5, item7, item9) and (item2," in result.headline()
    assert check_dimensionality(items, min_ratio=3).unidimensional


def test_three_clusters_are_recovered():
    result = check_dimensionality(draw_clusters([0, 1, 2] * 3, 0.4, differences=(0, 0, 0))[0])
    assert not result.unidimensional
    assert result.bifactor.clusters.tolist() == [0, 1, 2] * 3


def test_a_significant_but_minor_second_dimension_passes():
    result = check_dimensionality(draw_clusters([0, 1] * 5, 0.9, n=20_000)[0])
    assert result.one_factor.fit.p_value < 1e-6
    assert result.unidimensional


@pytest.mark.parametrize(("differences", "expected"), [((0.4, 0.4), True), ((0.3, -0.3), False)])
def test_small_clusters_fail_only_if_they_change_a_comparison(differences, expected):
    items, covariates = draw_clusters([0, 1] * 3, 0.7, differences=differences)
    result = check_dimensionality(items, covariates=covariates)
    assert result.has_second_dimension
    assert result.unidimensional is expected
    assert ("disagree on group" in result.reason) is not expected


def test_clusters_that_chance_gives_a_small_sample_do_not_fail_it():
    samples = [(draw_clusters([0] * 8, 1, n=60, seed=seed)[0] > 1) * 1 for seed in range(10)]
    results = [check_dimensionality(items, draws=10) for items in samples]
    by_chance = [result for result in results if result.bifactor.ecv < 0.8]
    assert len(by_chance) >= 3
    assert not any(result.has_second_dimension for result in by_chance)


def test_weights_undo_a_selection_that_makes_two_dimensions():
    items, _ = draw_clusters([0] * 8, 1, n=12_000)
    gap = (items.iloc[:, ::2].sum(axis=1) - items.iloc[:, 1::2].sum(axis=1)).abs()
    probability = 0.04 + 0.96 * special.expit(3 * (gap - 3.5))
    sampled = items[np.random.default_rng(1).random(len(items)) < probability]
    assert not check_dimensionality(sampled).unidimensional
    survey = (1 / probability[sampled.index]).to_frame("weight")
    result = check_dimensionality(sampled, survey=survey)
    assert result.unidimensional
    tables = result.tables()
    assert tables["floor_ceiling"]["n"][0] == (sampled.sum(axis=1) == 0).sum()
    assert tables["trait_distribution"]["n"].sum() == len(sampled)
