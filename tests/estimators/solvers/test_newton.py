import numpy as np
import pytest

from promdif.estimators import NotConverged
from promdif.estimators.solvers.newton import invert_information, maximise_newton


def evaluate_rosenbrock(point):
    x, y = point
    gradient = np.array([400 * x * (y - x * x) + 2 * (1 - x), -200 * (y - x * x)])
    information = np.array([[1200 * x * x - 400 * y + 2, -400 * x], [-400 * x, 200]])
    return -(100 * (y - x * x) ** 2 + (1 - x) ** 2), gradient, information


@pytest.mark.parametrize("start", [(-1.2, 1.0), (0.0, 5.0), (5.0, -5.0)])
def test_finds_the_maximum_where_plain_newton_would_not(start):
    optimum = maximise_newton(evaluate_rosenbrock, np.array(start))
    assert optimum.converged
    assert optimum.parameters == pytest.approx([1, 1], abs=1e-4)


def test_needs_no_second_derivatives():
    optimum = maximise_newton(
        lambda point: (*evaluate_rosenbrock(point)[:2], None), np.array([-1.2, 1.0])
    )
    assert optimum.parameters == pytest.approx([1, 1], abs=1e-3)


def test_an_unbounded_objective_is_not_converged():
    optimum = maximise_newton(lambda point: (point[0], np.ones(1), np.zeros((1, 1))), np.zeros(1))
    with pytest.raises(NotConverged, match="the line"):
        optimum.require_convergence("the line")


def test_covariance_is_none_without_identification():
    assert invert_information(np.ones((2, 2))) is None
    assert invert_information(np.diag([1e-8, 1e8])) == pytest.approx(np.diag([1e8, 1e-8]))


def test_exact_information_as_warm_start_solves_a_quadratic_in_one_step():
    information = np.array([[50.0, 7], [7, 1]])

    def evaluate_quadratic(point):
        return -point @ information @ point / 2, -information @ point, None

    assert maximise_newton(evaluate_quadratic, np.ones(2), information=information).iterations == 1
    assert maximise_newton(evaluate_quadratic, np.ones(2)).iterations > 1
