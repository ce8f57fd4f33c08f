import numpy as np
import pandas as pd
import pytest

from promdif.estimators import NotEstimable, polychoric


def test_matches_lavaan_with_answers_missing(mimic_reference):
    expected = np.array(mimic_reference.results["stage"]["pairwise"])
    assert polychoric(mimic_reference.gaps).to_numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rho", [-0.95, 0.0, 0.5, 0.99])
def test_recovers_a_known_correlation(rho):
    latent = np.random.default_rng(1).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 100_000)
    items = pd.DataFrame(np.digitize(latent, [-0.5, 0.7, 1.8]))
    assert polychoric(items).iloc[0, 1] == pytest.approx(rho, abs=0.012 * (1.1 - rho**2))


def test_counts_and_empty_categories_change_nothing(mimic_reference):
    items = mimic_reference.complete
    counted = items.value_counts().reset_index()
    spaced = 2 * counted[items.columns] + 1
    pd.testing.assert_frame_equal(polychoric(spaced, counts=counted["count"]), polychoric(items))


def test_an_empty_cell_of_four_does_not_mean_a_perfect_correlation():
    items = pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 1]})
    assert 0.5 < polychoric(items, counts=[50, 30, 20]).iloc[0, 1] < 0.9


def test_a_pair_never_answered_together_has_no_correlation():
    items = pd.DataFrame({"a": [0, 1, None, None], "b": [None, None, 0, 1]})
    assert np.isnan(polychoric(items).iloc[0, 1])


def test_a_constant_item_is_named():
    with pytest.raises(NotEstimable, match="item b"):
        polychoric(pd.DataFrame({"a": [0, 1, 1], "b": [2, 2, 2]}))
