import numpy as np
import pytest
from scipy import stats

from promdif.estimators.inference.fit_indices import ApproximateFit


@pytest.mark.parametrize(
    ("p_value", "df", "published"),
    [(0.02, 3, (0.009, -0.005, 0.040)), (0.03, 2, (0.007, -0.004, 0.035))],
)
def test_ecvi_differences_are_those_published_by_verdam_et_al(p_value, df, published):
    test = ApproximateFit(stats.chi2.isf(p_value, df), df, 437)
    found = (test.ecvi_difference, *test.ecvi_difference_interval)
    assert tuple(round(value, 3) for value in found) == published


@pytest.mark.parametrize("statistic", [80.0, 4e3, 9e5, 2e6])
def test_the_intervals_put_the_statistic_at_the_95th_and_5th_percentiles(statistic):
    test = ApproximateFit(statistic, 27, 1001)
    by_rmsea = np.square(test.rmsea_interval) * 27 * 1000
    by_ecvi = np.array(test.compute_ecvi(9)[1:]) * 1000 - 27 - 2 * 9
    assert stats.ncx2.cdf(statistic, 27, by_rmsea) == pytest.approx([0.95, 0.05], abs=2e-4)
    assert by_ecvi == pytest.approx(by_rmsea)


def test_a_saturated_model_has_no_indices():
    test, baseline = ApproximateFit(0.0, 0, 500), ApproximateFit(300.0, 3, 500)
    indices = [
        test.rmsea,
        *test.rmsea_interval,
        test.compute_cfi(baseline),
        test.compute_tli(baseline),
    ]
    assert np.isnan(indices).all()
