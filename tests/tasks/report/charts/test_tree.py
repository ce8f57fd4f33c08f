import numpy as np

from promdif.tasks.report.charts.tree import centre_thresholds, compute_region_limits


def test_regions_are_those_of_the_most_likely_answer():
    rng = np.random.default_rng(0)
    for _ in range(200):
        thresholds, trait = rng.normal(size=rng.integers(1, 8)), rng.normal(0, 2, 50)
        logits = np.outer(trait, np.arange(thresholds.size + 1)) - np.r_[0, thresholds.cumsum()]
        regions = (trait[:, None] > compute_region_limits(thresholds)).sum(axis=1)
        np.testing.assert_array_equal(regions, logits.argmax(axis=1))


def test_a_leaf_that_lacks_a_step_is_not_shifted_against_the_others():
    whole = {"a": np.array([-2.0, 0.0, 3.0]), "b": np.array([-1.0, 0.0])}
    without_top = {"a": np.array([-1.25, 0.75]), "b": np.array([-0.25, 0.75])}
    first, second, unfitted = centre_thresholds([whole, without_top, {}])
    np.testing.assert_allclose(first["a"][:2], second["a"])
    np.testing.assert_allclose(first["b"], second["b"])
    assert unfitted == {}
