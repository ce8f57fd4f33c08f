import numpy as np
import pytest
from scipy import stats

from promdif.estimators.inference.rao_scott import correct_test
from promdif.estimators.solvers.chi_square import ChiSquareTest


def test_one_parameter_gives_the_design_based_t_test():
    test = correct_test(ChiSquareTest(3 * 2.5**2, 1), np.array([[3.0]]), 20)
    assert test.p_value == pytest.approx(2 * stats.t.sf(2.5, 20), rel=0.01)


@pytest.mark.parametrize(("parameter_count", "design_df"), [(3, 15), (30, 15), (30, 500)])
def test_the_size_is_nominal_even_with_fewer_clusters_than_parameters(parameter_count, design_df):
    rng, sds, rejections = np.random.default_rng(0), np.linspace(1, 3, parameter_count), []
    for _ in range(3000):
        estimate, *clusters = sds * rng.normal(size=(1 + design_df, parameter_count))
        design_effects = np.transpose(clusters) @ clusters / design_df
        test = ChiSquareTest(estimate @ estimate, parameter_count)
        rejections.append(correct_test(test, design_effects, design_df).p_value < 0.05)
    assert np.mean(rejections) == pytest.approx(0.05, abs=0.015)
